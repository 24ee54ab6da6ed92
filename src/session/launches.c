/* Each launch of the program: whether it is to be examined, and what became of it. */
#include <string.h>

#include "session/state.h"

struct arrival {
    struct launch *launch;
    struct known_kernel *kernel;
    const char *refusal;
    bool is_attended;
};

static void meet_kernel(struct known_kernel *kernel) {
    if (!session.device.architecture) {
        session.backend->describe(&session.device);
        session_note("backend", session.backend->name);
        session_note("device", session.device.name);
        session_note("toolkit", session.device.software);
    }
    if (kernel->seen_by == session.journal.ordinal + 1)
        return;
    kernel->seen_by = session.journal.ordinal + 1;
    kernel->is_named = options_name_kernel(&session.options, kernel->name, kernel->symbol);
    catalog_glance(&session.pool, kernel, session.device.architecture);
    journal_say(&session.journal, ENTRY_KERNEL, kernel->problem != NULL, kernel->number, "%s",
                kernel->name);
}

static struct reasons find_reasons(const struct launch *launch, const struct known_kernel *kernel) {
    const struct options *options = &session.options;
    const struct errand *errand = session.errand;
    if (!session.is_active || errand)
        return (struct reasons){.errand = session.is_active &&
                                          launch->number >= errand->first_launch &&
                                          launch->number < errand->end_launch};
    struct reasons reasons = {.assertions =
                                  kernel->has_assertions && !kernel->has_failed_assertion};
    if (!kernel->is_named || session.named_count++ < options->launch_skip ||
        (options->launch >= 0 && options->launch != launch->number))
        return reasons;
    bool is_singled_out = options->kernel_name || options->launch >= 0,
         is_declared = kernel->has_output || options->tensors.count;
    for (size_t i = 0; i < options->elements.count; i++)
        reasons.elements |= !session.is_met[i] || options->launch == LAUNCH_LAST;
    if (reasons.elements && !is_declared && kernel->problem)
        visit_note_miss(kernel, kernel->problem, MISS_UNUSABLE);
    reasons.elements &= is_declared;
    reasons.block = !options->elements.count &&
                    (!kernel->was_checked || options->launch == LAUNCH_LAST) &&
                    (is_declared || is_singled_out || options->has_block);
    return reasons;
}

/* A kernel with no PTX shows that it wrote a value only by changing it. */
static void note_errand_values(const struct launch *launch) {
    struct failure failure;
    if (!session.backend->settle(session_timeout(), &failure))
        return;
    for (uint32_t i = 0; i < session.errand->value_count; i++) {
        const struct errand_value *value = &session.errand->values[i];
        struct pending_value pending = {ledger_address(value), 0, type_size(value->tensor.type), i};
        if (launch->number >= value->first_launch && launch->number < value->end_launch &&
            pending.address &&
            session.backend->copy((uintptr_t)&pending.bits, pending.address, pending.size,
                                  &failure))
            PUSH(&session.pool, session.pending, pending);
    }
}

static bool arrive(void *context, struct failure *failure) {
    struct arrival *arrival = context;
    struct launch *launch = arrival->launch;
    struct known_kernel *kernel = arrival->kernel;
    (void)failure;
    meet_kernel(kernel);
    struct reasons reasons = find_reasons(launch, kernel);
    bool is_wanted = reasons.elements || reasons.block || reasons.assertions || reasons.errand;
    const struct call_site *call =
        calls_capture(&session.calls, &session.journal, is_wanted || session.options.follow);
    struct launch_entry entry = {.call = call ? call->number : NONE};
    memcpy(entry.grid, launch->shape.grid, sizeof entry.grid);
    memcpy(entry.block, launch->shape.block, sizeof entry.block);
    journal_add(&session.journal, ENTRY_LAUNCH, launch->number, kernel->number, sizeof entry,
                &entry);
    session.pending.count = 0;
    session.pending_part = NONE;
    if (is_wanted) {
        catalog_parse(&session.pool, kernel, session.device.architecture);
        const char *obstacle =
            arrival->refusal  ? arrival->refusal
            : kernel->problem ? kernel->problem
            : launch->arguments
                ? NULL
                : "the driver doesn't say how its arguments are laid out; use CUDA 12.4 or later";
        if (obstacle)
            visit_note_obstacle(launch, kernel, reasons, obstacle);
        else
            visit_launch(launch, kernel, call, reasons);
        if (reasons.errand && session.pending_part == NONE && !arrival->refusal)
            note_errand_values(launch);
    }
    ledger_note_launch(launch, kernel);
    arrival->is_attended = !arrival->refusal && (reasons.errand || session.pending_part != NONE);
    return true;
}

bool session_may_examine(const struct known_kernel *kernel) {
    bool is_wanted = session.errand || !kernel->seen_by || kernel->has_assertions ||
                     (kernel->facts && !session.options.elements.count && !kernel->was_checked);
    for (size_t i = 0; i < session.options.elements.count; i++)
        is_wanted |= !session.is_met[i] && kernel->is_named &&
                     (kernel->has_output || session.options.tensors.count);
    return session.is_active && (is_wanted || session.options.launch == LAUNCH_LAST);
}

bool session_before_launch(struct launch *launch, struct known_kernel *kernel,
                           const char *refusal) {
    struct arrival arrival = {launch, kernel, refusal, false};
    launch->number = session.launch_count++;
    launch->textures = session.textures.items;
    launch->texture_count = session.textures.count;
    if (session.errand && session.is_active && launch->number >= session.errand->end_launch)
        session_end_program(0);
    session_guard(arrive, &arrival);
    return arrival.is_attended;
}

static bool read_pending(void *context, struct failure *failure) {
    const struct launch *launch = context;
    uint64_t *real = NEW(&session.pool, uint64_t, session.pending.count);
    for (size_t i = 0; i < session.pending.count; i++) {
        const struct pending_value *value = &session.pending.items[i];
        if (!session.backend->copy((uintptr_t)&real[i], value->address, value->size, failure))
            return true;
        if (session.pending_part == NONE && real[i] != value->bits)
            journal_add(&session.journal, ENTRY_CHANGED, launch->number, value->errand_value,
                        sizeof *real, &real[i]);
    }
    if (session.pending_part != NONE)
        journal_add(&session.journal, ENTRY_REPRODUCED, launch->number, session.pending_part,
                    (uint32_t)(session.pending.count * sizeof *real), real);
    return true;
}

void session_after_launch(const struct launch *launch, bool was_made) {
    struct failure failure;
    if (was_made && session.backend->settle(session_timeout(), &failure)) {
        session_finished(launch->number, launch->number);
        session_guard(read_pending, (void *)launch);
    }
    if (session.ends_program ||
        (session.errand && launch->number + 1 >= session.errand->end_launch))
        session_end_program(0);
}

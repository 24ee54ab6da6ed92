#include "session/selection.h"

void selection_start(struct pool *pool, struct selection *selection, const struct options *options,
                     const struct rerun *rerun, uint32_t process) {
    bool is_looked_at = !rerun || rerun->process == process;
    *selection =
        (struct selection){.options = options,
                           .rerun = rerun,
                           .is_active = is_looked_at,
                           .final_launch = rerun && is_looked_at ? rerun->final_launch : NONE,
                           .elements = NEW(pool, struct element_outcome, options->elements.count)};
}

bool selection_has_all_elements(const struct selection *selection) {
    for (size_t i = 0; i < selection->options->elements.count; i++)
        if (!selection->elements[i].is_found)
            return false;
    return true;
}

bool selection_wants_elements(const struct selection *selection) {
    const struct options *options = selection->options;
    if (options->launch == LAUNCH_LAST)
        return options->elements.count > 0;
    return !selection_has_all_elements(selection);
}

static bool is_declared(const struct options *options, const struct session_kernel *kernel) {
    if (kernel->known.has_output || options->tensors.count)
        return true;

    /* A library's kernel may well have PTX, but not the PTX of the code that runs. */
    bool is_named = options->kernel_name || options->launch >= 0;
    bool is_users = kernel->known.has_users_lines && kernel->known.stored_types;
    return options_infer_outputs(options) && (is_named || is_users);
}

/* With no element, each kernel that the user has pointed at in any way is checked once. */
static bool wants_block(const struct options *options, const struct session_kernel *kernel) {
    bool is_singled_out = options->kernel_name || options->launch >= 0 || options->has_block;
    bool is_due = !kernel->was_checked || options->launch == LAUNCH_LAST;
    return !options->elements.count && is_due && (is_singled_out || is_declared(options, kernel));
}

static bool wants_assertions(const struct session_kernel *kernel) {
    return kernel->known.has_assertions && !kernel->has_failed_assertion;
}

/* Whether -k, --launch-skip and --launch let a launch through. */
static bool is_chosen(struct selection *selection, const struct launch *launch,
                      const struct session_kernel *kernel) {
    const struct options *options = selection->options;
    if (!kernel->is_named)
        return false;

    /* The program makes no use of what an autotuner's launches compute. */
    bool is_tuning = launch->description && launch->description->is_tuning;
    if (is_tuning && options->launch != launch->number)
        return false;

    selection->named_count++;
    if (selection->named_count <= options->launch_skip)
        return false;
    return options->launch < 0 || options->launch == launch->number;
}

static struct goals find_rerun_goals(const struct selection *selection, const struct launch *launch,
                                     const struct session_kernel *kernel) {
    const struct rerun *rerun = selection->rerun;
    uint32_t number = launch->number;
    struct goals goals = {0};
    if (number < rerun->first_launch || number >= rerun->end_launch)
        return goals;

    goals.saving = rerun->first_saved <= number && number < rerun->end_saved;
    goals.rerun = !rerun->value_count && !rerun->end_saved;
    for (size_t i = 0; i < rerun->value_count && !goals.rerun; i++)
        goals.rerun = wanted_value_concerns(&rerun->values[i], number);

    bool has_room = selection->recorded_bytes < tracer_log_limit(selection->options);
    bool is_small = tracer_may_record(&launch->shape) && !kernel->is_too_long_to_record;
    goals.recording =
        rerun->first_recorded <= number && number < rerun->end_recorded && has_room && is_small;
    return goals;
}

struct goals selection_find_goals(struct selection *selection, const struct launch *launch,
                                  const struct session_kernel *kernel) {
    const struct options *options = selection->options;
    struct goals goals = {0};
    if (!selection->is_active)
        return goals;
    if (selection->rerun)
        return find_rerun_goals(selection, launch, kernel);

    goals.assertions = wants_assertions(kernel);
    if (!is_chosen(selection, launch, kernel))
        return goals;

    goals.block = wants_block(options, kernel);
    if (selection_wants_elements(selection)) {
        goals.elements = is_declared(options, kernel);

        /* Its macros may be there, in PTX that we can't get at. */
        if (!goals.elements && kernel->known.problem)
            selection_note_obstacle(selection, &kernel->known, MISS_UNUSABLE,
                                    kernel->known.problem);
    }
    return goals;
}

struct launch_filter selection_filter(const struct selection *selection, uint32_t next_launch) {
    const struct options *options = selection->options;
    const struct rerun *rerun = selection->rerun;
    struct launch_filter filter = {.end_launch = UINT32_MAX,
                                   .final_launch = selection->final_launch,
                                   .is_active = selection->is_active};

    if (rerun) {
        filter.first_launch = rerun->first_launch;
        filter.end_launch = rerun->end_launch;
        filter.wants_range = true;
        filter.is_active = selection->is_active && next_launch < rerun->end_launch;
        return filter;
    }

    filter.skip = (uint64_t)MAX(options->launch_skip - selection->named_count, 0);
    filter.wants_elements = selection_wants_elements(selection);
    if (options->launch >= 0) {
        filter.first_launch = (uint32_t)MIN(options->launch, UINT32_MAX);
        filter.end_launch = (uint32_t)MIN(options->launch + 1, UINT32_MAX);
    }
    return filter;
}

uint32_t selection_kernel_flags(const struct selection *selection,
                                const struct session_kernel *kernel) {
    uint32_t flags = KERNEL_SEEN;
    if (selection->rerun)
        return flags;

    if (wants_assertions(kernel))
        flags |= KERNEL_ASSERTS;
    if (kernel->is_named)
        flags |= KERNEL_NAMED;
    if (is_declared(selection->options, kernel))
        flags |= KERNEL_DECLARED;
    if (wants_block(selection->options, kernel))
        flags |= KERNEL_UNCHECKED;
    return flags;
}

struct lookout selection_lookout(const struct selection *selection,
                                 const struct session_kernel *kernel) {
    struct lookout lookout = kernel->lookout;
    if (selection->rerun || !options_seek_only_nan(selection->options) || wants_assertions(kernel))
        lookout.is_posted = false;
    return lookout;
}

void miss_note(struct miss *miss, enum miss_rank rank, const char *reason) {
    if (miss->count && rank < miss->rank)
        return;

    miss->count = rank == miss->rank ? miss->count + 1 : 1;
    miss->rank = rank;
    failure_set(&miss->reason, "%s", reason);
}

void selection_note_obstacle(struct selection *selection, const struct known_kernel *kernel,
                             enum miss_rank rank, const char *obstacle) {
    struct failure reason;
    failure_set(&reason, "can't trace %.120s: %s", kernel->name, obstacle);

    for (size_t i = 0; i < selection->options->elements.count; i++)
        miss_note(&selection->elements[i].miss, rank, reason.message);
}

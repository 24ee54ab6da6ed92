/* A launch that the agent holds: decide what is wanted of it, run the passes, and let it go. */
#include <stdlib.h>

#include "protocol/channel.h"
#include "session/capture.h"
#include "session/goals.h"
#include "session/restore.h"

/* In a rerun, a launch that has hung in a pass is still let go, so that the program gets as far
 * past it as it did the first time. This is how long it then has. */
#define SECOND_HANG_SECONDS 1.0

static void send_resume(struct session *session, struct resume resume, const struct probe *probes,
                        size_t probe_count) {
    uint32_t next_launch = (uint32_t)session->timeline.launches.count;
    resume.filter = selection_filter(&session->selection, next_launch);
    resume.timeout = session->timeout;

    struct message message = {
        .kind = MESSAGE_RESUME, .payload_size = probe_count * sizeof *probes, .resume = resume};
    channel_send(session->backend.socket, &message, probes);
    session->is_holding = false;
}

void session_let_go(struct session *session) {
    session->selection.is_active = false;
    send_resume(session, (struct resume){0}, NULL, 0);
}

static void end_program(struct session *session, int status) {
    channel_send(session->backend.socket, &(struct message){.kind = MESSAGE_END, .status = status},
                 NULL);
    session->is_holding = false;
}

static void resume(struct held_launch *held, bool may_wait) {
    struct session *session = held->session;
    struct resume resume = {.kernel_flags =
                                selection_kernel_flags(&session->selection, held->kernel)};
    resume.lookout = selection_lookout(&session->selection, held->kernel);
    resume.ends_program =
        session->was_stopped || held->launch.number == session->selection.final_launch;

    /* In a rerun, waiting for each suspect is what tells which of them fails. */
    resume.waits = resume.ends_program || (may_wait && (held->traced || held->goals.rerun));

    struct pool scratch = {0};
    struct probe *probes = NEW(&scratch, struct probe, session->awaited.count);
    for (size_t i = 0; i < session->awaited.count; i++)
        probes[i] = session->awaited.items[i].probe;
    send_resume(session, resume, probes, session->awaited.count);
    pool_release(&scratch);
}

/* Frees what we have on the device for kernels that are gone, or in another context than this. */
static void free_stale_resources(struct held_launch *held) {
    struct session *session = held->session;
    struct known_kernel *kernel = &held->kernel->known;

    EACH(unloaded, session->unloaded)
        catalog_drop_copies(*unloaded, &session->backend);
    session->unloaded.count = 0;

    if (kernel->copies_context != held->context)
        catalog_drop_copies(kernel, &session->backend);
    kernel->copies_context = held->context;

    if (session->spare_context != held->context)
        pass_buffers_release(&session->spare_buffers, &session->backend);
    session->spare_context = held->context;
}

static void note_obstacle(struct held_launch *held, const char *obstacle) {
    struct session *session = held->session;
    const struct known_kernel *kernel = &held->kernel->known;

    struct failure status;
    failure_set(&status, "not traced: %s", obstacle);
    timeline_set_status(&session->pool, &session->timeline, held->launch.number, status.message);

    if (held->goals.elements)
        selection_note_obstacle(&session->selection, kernel,
                                kernel->facts ? MISS_DECLARED : MISS_UNUSABLE, obstacle);
}

/* Saves the launch if there is room beside those that the session has kept. */
static bool save_launch(const struct session *session, struct tracer *tracer,
                        struct failure *failure) {
    uint64_t room = MAX_SAVED_IN_TRACE;
    EACH(traced, session->traced)
        room -= MIN(room, (*traced)->tracer.saved_bytes);
    return tracer_save_launch(tracer, room, failure);
}

static bool capture_held_launch(void *context, struct failure *failure) {
    struct held_launch *held = context;
    struct launch_file *file;
    bool is_on_cpu = !strcmp(held->session->hello.backend, "cpu");
    if (!capture_launch(&held->traced->tracer, is_on_cpu, &file, failure))
        return false;

    held->traced->file = file;
    return true;
}

/* A launch that can't be saved still has its trace. */
static void capture_if_wanted(struct held_launch *held) {
    const struct rerun *rerun = held->session->setup.rerun;
    bool only_follows_values = rerun && (rerun->value_count || rerun->end_saved);
    if (!held->session->options.save_launch || only_follows_values)
        return;

    struct failure failure;
    if (!failure_guard(capture_held_launch, held, &failure))
        held->traced->unsaved = pool_format(&held->session->pool, "%s", failure.message);
}

static bool run_passes(void *context, struct failure *failure) {
    struct held_launch *held = context;
    struct session *session = held->session;
    struct tracer *tracer = &held->traced->tracer;
    struct tracer_setup setup = {.options = &session->options,
                                 .kernel = &held->kernel->known,
                                 .launch = &held->launch,
                                 .call = LAST(session->timeline.launches).call,
                                 .backend = &session->backend,
                                 .spare_buffers = &session->spare_buffers,
                                 .timeout = session->timeout,
                                 .interrupted = &session->interrupted};

    if (session->setup.saved)
        setup.saved_sources = &session->setup.saved->sources;

    allocations_copy(&session->memory.allocations, &tracer->regions);
    if (!tracer_open(tracer, &setup, failure))
        return false;

    /* Until now the device's earlier work might have printed. */
    tracer_announce(tracer, "choosing elements");
    session_show_progress(session, true);
    if (!goals_choose(held, failure))
        return false;
    if (session->setup.saved && !restore_check_tensors(session, tracer, failure))
        return false;
    if (!held->is_worthwhile && !held->goals.saving)
        return true;

    bool may_be_tried =
        tracer->plan.elements.count || held->traced->is_recording || held->goals.saving;
    if (may_be_tried && session->options.trial_seconds && !save_launch(session, tracer, failure))
        return false;

    held->traced->is_only_saved = !held->is_worthwhile && tracer->plan.saved_launches.count;
    if (held->traced->is_recording || !held->is_worthwhile)
        return true;

    bool saves_outputs = session->options.save_output && !session->setup.rerun;
    if (saves_outputs && !tracer_save_outputs(tracer, failure))
        return false;
    if (!tracer_run(tracer, failure))
        return false;
    capture_if_wanted(held);

    /* This room is taken here, where running out of memory does no harm. */
    RESERVE(&session->pool, session->awaited, tracer->plan.elements.count);
    return true;
}

static void keep_trace(struct held_launch *held) {
    struct session *session = held->session;
    const struct trace *plan = &held->traced->tracer.plan;

    PUSH(&session->pool, session->traced, held->traced);
    if (held->traced->is_only_saved) {
        tracer_trim(&held->traced->tracer);
        return;
    }

    goals_note_answers(held);
    if (held->traced->is_recording)
        return;

    /* The trace is only believed if the program's own launch gives the same values. */
    EACH(element, plan->elements) {
        const struct tensor *tensor = &plan->tensors.items[element->tensor];
        struct probe probe = {tensor->base + (uint64_t)element->offset, type_size(tensor->type)};
        PUSH(&session->pool, session->awaited, {.probe = probe, .wanted_value = NONE});
    }

    if (plan->elements.count && !selection_wants_elements(&session->selection))
        session_plan_draft(session);
    if (held->traced->tracer.unfinished) {
        session_start_analysis(session, held->traced);
    } else {
        tracer_trim(&held->traced->tracer);
        session_start_draft(session);
    }
}

static void note_failed_tracing(struct held_launch *held, bool is_misdeclared, const char *reason) {
    struct session *session = held->session;

    /* The kernel's next launch would fare no better. */
    held->kernel->was_checked = true;
    held->kernel->has_failed_assertion = true;

    if (is_misdeclared && !session->setup.rerun)
        session_refuse(session, reason);
    else
        note_obstacle(held, reason);
}

static void note_hang(struct held_launch *held, const char *reason) {
    struct session *session = held->session;
    uint32_t number = held->launch.number;
    timeline_set_failure(
        &session->pool, &session->timeline,
        (struct timeline_failure){.launches = {number, number}, .is_hang = true, .reason = reason});

    held->has_hung = true;
    session->selection.is_active = false;
    session->timeout = MIN(session->timeout, SECOND_HANG_SECONDS);
}

static void trace_held_launch(struct held_launch *held) {
    struct session *session = held->session;
    struct failure failure;
    struct failure not_undone;
    struct failure hang = {""};

    const char *doomed = getenv("TIGERTAIL_FAIL_ALLOCATION"); /* for tests */
    pool_fail_nth(doomed ? strtol(doomed, NULL, 10) : 0);

    struct tracer *tracer = &held->traced->tracer;
    bool has_run = failure_guard(run_passes, held, &failure);
    bool is_undone = tracer_close(tracer, &not_undone);
    session_show_progress(session, false);
    bool is_misdeclared = tracer->is_misdeclared;
    if (tracer->is_hung)
        failure_set(&hang, "%s",
                    tracer->watch.cut_reason ? tracer->watch.cut_reason : PASS_DEADLOCK);

    bool is_kept = has_run && (held->is_worthwhile || held->traced->is_only_saved);
    if (!is_kept || !tracer->unfinished)
        pool_fail_nth(0);
    if (is_kept) {
        keep_trace(held);
    } else {
        tracer_release(tracer);
        free(held->traced);
        held->traced = NULL;
    }

    /* If the program has died, the launch is simply one that didn't finish. */
    if (session->backend.is_lost)
        return;

    /* This comes before anything that could run out of memory, and so let the launch go. */
    if (*hang.message && (!is_undone || !session->setup.rerun))
        end_program(session, STATUS_HANG);
    else if (!is_undone)
        end_program(session, STATUS_NO_TRACE);

    if (!has_run)
        note_failed_tracing(held, is_misdeclared, failure.message);
    if (*hang.message)
        note_hang(held, hang.message);
    else if (!is_undone)
        session_refuse(session, not_undone.message);
}

/* A kernel that can't be traced shows that it wrote a value only by changing it. */
static void await_wanted_values(struct held_launch *held) {
    struct session *session = held->session;
    const struct rerun *rerun = session->setup.rerun;
    struct failure failure;
    if (!backend_synchronize(&session->backend, session->timeout, &failure))
        return;

    for (uint32_t i = 0; i < rerun->value_count; i++) {
        const struct wanted_value *wanted = &rerun->values[i];
        if (!wanted_value_concerns(wanted, held->launch.number))
            continue;

        struct awaited_value value = {.probe = {program_memory_find_value(&session->memory, wanted),
                                                type_size(wanted->tensor.type)},
                                      .wanted_value = i};

        if (value.probe.address && backend_read(&session->backend, value.probe.address,
                                                &value.bits_before, value.probe.size, &failure))
            PUSH(&session->pool, session->awaited, value);
    }
}

/* Why a launch that is wanted can't be replayed, or null. */
static const char *find_obstacle(const struct held_launch *held, const char *refusal) {
    if (refusal)
        return refusal;
    if (held->kernel->known.problem)
        return held->kernel->known.problem;
    if (!held->launch.arguments)
        return "the driver doesn't say how its arguments are laid out; use CUDA 12.4 or later";
    return NULL;
}

static void pursue_goals(struct held_launch *held, const char *refusal) {
    struct session *session = held->session;
    const char *obstacle = find_obstacle(held, refusal);

    if (obstacle) {
        note_obstacle(held, obstacle);
    } else {
        /* The last analysis may be reading this kernel's PTX, and may be about to be replaced. */
        session_join_analysis(session);
        free_stale_resources(held);

        RESERVE(&session->pool, session->traced, session->traced.count + 1);
        held->traced = calloc(1, sizeof *held->traced);
        if (!held->traced)
            failure_out_of_memory();
        trace_held_launch(held);
    }

    bool is_traced = held->traced && !held->traced->is_only_saved;
    if (held->goals.rerun && !is_traced && !refusal && session->is_holding)
        await_wanted_values(held);
}

static bool goals_are_any(struct goals goals) {
    return goals.elements || goals.block || goals.assertions || goals.rerun || goals.recording ||
           goals.saving;
}

static struct catalog open_catalog(struct session *session) {
    return (struct catalog){.pool = &session->pool,
                            .backend = &session->backend,
                            .architecture = session->timeline.device.architecture};
}

/* Reads as much of a kernel as it takes to know the goals of its launches. */
static void read_kernel(struct session *session, struct session_kernel *kernel) {
    struct catalog catalog = open_catalog(session);
    if (!kernel->is_seen)
        catalog_parse_if_cheap(&catalog, &kernel->known);
    kernel->is_seen = true;

    if (kernel->known.image && kernel->known.image->uses_heap)
        session->memory.allocations.rest.has_device_heap = true;
}

static void find_goals(struct held_launch *held) {
    struct session *session = held->session;
    struct catalog catalog = open_catalog(session);
    read_kernel(session, held->kernel);

    held->goals = selection_find_goals(&session->selection, &held->launch, held->kernel);
    if (goals_are_any(held->goals))
        catalog_parse(&catalog, &held->kernel->known);
}

void session_meet_kernel(struct session *session, uint32_t number) {
    session->is_holding = true;
    if (number >= session->kernels.count) {
        session_let_go(session);
        return;
    }

    struct session_kernel *kernel = session->kernels.items[number];
    read_kernel(session, kernel);
    struct resume resume = {.kernel_flags = selection_kernel_flags(&session->selection, kernel)};
    send_resume(session, resume, NULL, 0);
}

void session_hold(struct session *session, const struct message *message) {
    struct hold hold = message->hold;
    hold.refusal[sizeof hold.refusal - 1] = '\0';
    const char *refusal = *hold.refusal ? hold.refusal : NULL;

    session->is_holding = true;
    session->hold_count++;
    session->interrupted = 0;
    session->awaited.count = 0;
    session->received_count = 0;

    session->put_off.is_waiting = false;

    struct held_launch held = {.session = session, .context = hold.context};
    held.kernel = session_add_launch(session, &hold.launch, hold.call_site, session->payload,
                                     message->payload_size, &held.launch);
    if (!held.kernel) {
        session_let_go(session);
        return;
    }

    find_goals(&held);
    if (goals_are_any(held.goals))
        pursue_goals(&held, refusal);
    if (session->is_holding)
        resume(&held, !refusal && !held.has_hung);
    program_memory_note_launch(&session->memory, &held.launch, &held.kernel->known);
    if (session->setup.saved)
        restore_listing(session);
}

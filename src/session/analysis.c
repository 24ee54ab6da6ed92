/* The part of a launch's analysis that overlaps the program.
 *
 * It runs on a thread of its own, so that the session can go on answering the agent. The two share
 * only what neither changes: the options, the kernel's PTX and the call sites. Once the slices are
 * made, a third thread writes the draft of the trace's file. */
#include "session/session.h"

static bool finish(void *context, struct failure *failure) {
    struct session *session = context;
    struct tracer *tracer = &session->analysed->tracer;
    bool is_drafted = session->drafted == session->analysed;
    (void)failure;

    if (tracer_slice(tracer) && is_drafted)
        session_start_draft(session);
    tracer_check(tracer);
    if (is_drafted)
        session_start_draft(session);
    trace_set_note(&tracer->trace, "overlapped", "1");
    return true;
}

static void *run_analysis(void *context) {
    struct session *session = context;
    struct tracer *tracer = &session->analysed->tracer;

    session->has_analysis_failed = !failure_guard(finish, session, &session->analysis_failure);
    pool_fail_nth(0);
    tracer_trim(tracer);
    return NULL;
}

/* This takes no memory, since to have run out of it is the only way to fail. */
static void take_result(struct session *session) {
    if (session->has_analysis_failed) {
        session->analysed->uses = 0;
        session_drop_draft(session, session->analysed);
        tracer_release(&session->analysed->tracer);

        session->selection.is_active = false;
        if (!session->timeline.error)
            session->timeline.error = session->analysis_failure.message;
    }
    session->analysed = NULL;
}

void session_start_analysis(struct session *session, struct traced_launch *traced) {
    session->analysed = traced;
    if (pthread_create(&session->analysis_thread, NULL, run_analysis, session) != 0) {
        run_analysis(session);
        take_result(session);
    }
}

void session_join_analysis(struct session *session) {
    if (!session->analysed)
        return;
    pthread_join(session->analysis_thread, NULL);
    take_result(session);
}

/* The slices of several launches are renumbered as they are joined, and --follow adds to them. A
 * saved output may be too large to keep in memory once more. */
static const struct traced_launch *find_launch_to_draft(const struct session *session) {
    if (session->setup.rerun || session->options.follow || session->options.save_output)
        return NULL;

    const struct traced_launch *sole = NULL;
    EACH(traced, session->traced) {
        if ((*traced)->uses && sole)
            return NULL;
        if ((*traced)->uses)
            sole = *traced;
    }
    return sole;
}

void session_plan_draft(struct session *session) {
    if (!session->drafted)
        session->drafted = find_launch_to_draft(session);
}

void session_start_draft(struct session *session) {
    if (session->drafted && !session->draft)
        session->draft = draft_start(&session->drafted->tracer.trace);
}

void session_drop_draft(struct session *session, const struct traced_launch *traced) {
    if (session->drafted != traced)
        return;
    draft_free(session->draft);
    session->draft = NULL;
    session->drafted = NULL;
}

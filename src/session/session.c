/* A session's thread, and its life. */
#include "session/session.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/progress.h"
#include "base/system.h"
#include "protocol/channel.h"

/* The queue is emptied this often, so that even a flood of launches never finds it full. */
enum { REPORT_INTERVAL_MS = 10 };

/* Showing a launch may delay its end by that interval, so short ones are not shown. */
#define LONG_LAUNCH_SECONDS 0.2

enum { NANOSECONDS_PER_SECOND = 1000000000 };

void session_refuse(struct session *session, const char *reason) {
    session->selection.is_active = false;
    timeline_set_error(&session->pool, &session->timeline, reason, NULL);
}

static double find_timeout(const struct session *session) {
    const struct rerun *rerun = session->setup.rerun;
    if (rerun && rerun->timeout > 0)
        return rerun->timeout;
    return session->options.timeout > 0 ? session->options.timeout : session->hello.default_timeout;
}

static bool needs_calls(const struct session *session) {
    const struct rerun *rerun = session->setup.rerun;
    return session->options.follow || (rerun && rerun->needs_calls);
}

static void start_books(struct session *session) {
    if (session->options.expect) {
        struct expectation *expect =
            pool_copy(&session->pool, session->options.expect, sizeof *expect);
        expect->products.items = pool_copy(&session->pool, expect->products.items,
                                           expect->products.count * sizeof *expect->products.items);
        session->options.expect = expect;
    }

    session->memory.pool = &session->pool;
    session->memory.allocations.pool = &session->pool;
    session->memory.timeline = &session->timeline;
    session->memory.keeps_writes = !session->setup.rerun || session->setup.rerun->needs_calls;
    selection_start(&session->pool, &session->selection, &session->options, session->setup.rerun,
                    session->ordinal);
}

static bool welcome(struct session *session, const struct hello *hello, struct failure *failure) {
    if (hello->version != PROTOCOL_VERSION)
        return FAIL(failure, "the program loaded another version of tigertail's library; install "
                             "tigertail again");
    session->hello = *hello;
    session->hello.backend[sizeof hello->backend - 1] = '\0';
    session->timeout = find_timeout(session);

    struct message message = {.kind = MESSAGE_WELCOME,
                              .welcome = {.needs_calls = needs_calls(session),
                                          .schedule = session->options.schedule,
                                          .timeout = session->timeout,
                                          .filter = selection_filter(&session->selection, 0)}};
    struct shared_state *shared = shared_memory_make(sizeof *shared, &message.welcome.segment);
    if (!shared)
        return FAIL(failure, "can't share memory with the program: %s; see ipcs -l",
                    strerror(errno));

    pthread_mutex_lock(&session->lock);
    session->shared = shared;
    pthread_mutex_unlock(&session->lock);

    channel_send(session->backend.socket, &message, NULL);
    report_queue_touch(&shared->reports);
    return true;
}

void session_show_progress(struct session *session, bool is_waiting) {
    bool is_free = is_waiting && *session->setup.connected_count == 1;
    if (is_free && !session->shows_progress)
        progress_resume();
    else if (!is_free && session->shows_progress)
        progress_pause();
    session->shows_progress = is_free;
}

/* The flag is set before the launch is looked at again. So either the agent sees the flag, and
 * waits until the line is erased, or the launch is seen to have ended. */
static void show_running_launch(struct session *session) {
    struct shared_state *shared = session->shared;
    double since = shared->running_since;
    bool is_long = since > 0 && clock_seconds() - since > LONG_LAUNCH_SECONDS && progress_is_on();
    if (is_long)
        shared->is_running_shown = true;

    if (is_long && shared->running_since == since) {
        progress_stage("launch %u: running on the CPU", shared->running_launch);
        session_show_progress(session, true);
    } else {
        session_show_progress(session, false);
        shared->is_running_shown = false;
    }
}

/* Keeps the books until a message comes. False if the process or the run has ended instead. */
static bool await_message(struct session *session, struct message *message) {
    struct pollfd events[] = {{.fd = session->backend.socket, .events = POLLIN},
                              {.fd = session->setup.stop_event, .events = POLLIN}};

    for (;;) {
        int ready_count = poll(events, COUNT_OF(events), REPORT_INTERVAL_MS);
        if (session->shared) {
            session_take_reports(session);
            show_running_launch(session);
        }
        if (ready_count <= 0)
            continue;

        /* A process that outlives the run is left to go on untraced. */
        if (events[1].revents)
            return false;
        return channel_receive(session->backend.socket, message, sizeof *message);
    }
}

static bool converse(void *context, struct failure *failure) {
    struct session *session = context;
    int socket = session->backend.socket;
    struct message message;

    start_books(session);
    if (!await_message(session, &message) || message.kind != MESSAGE_HELLO)
        return true;
    if (!welcome(session, &message.hello, failure))
        return false;

    while (!session->backend.is_lost && await_message(session, &message)) {
        if (message.kind == MESSAGE_FULL) {
            channel_send(socket, &(struct message){.kind = MESSAGE_EMPTIED}, NULL);
            continue;
        }
        if (message.kind == MESSAGE_KERNEL) {
            session_meet_kernel(session, message.hold.launch.kernel);
            continue;
        }
        if (message.kind != MESSAGE_HOLD || message.payload_size > MAX_ARGUMENT_BYTES ||
            !channel_receive(socket, session->payload, message.payload_size))
            break;
        session_hold(session, &message);
    }

    session_take_reports(session);
    session_list_put_off_launch(session);
    return true;
}

static void disconnect(struct session *session) {
    session_show_progress(session, false);
    *session->setup.connected_count -= 1;
    backend_close(&session->backend);

    pthread_mutex_lock(&session->lock);
    if (session->shared)
        shared_memory_detach(session->shared);
    session->shared = NULL;
    pthread_mutex_unlock(&session->lock);
}

static void *run_session(void *context) {
    struct session *session = context;
    *session->setup.connected_count += 1;

    bool has_ended_well = failure_guard(converse, session, &session->fatal_error);
    if (!has_ended_well && !session->timeline.error)
        session->timeline.error = session->fatal_error.message;

    /* An agent that is cut off in a hold has to assume the worst, and ends the program. */
    if (session->is_holding)
        session_let_go(session);

    disconnect(session);
    session_join_analysis(session);
    session_plan_draft(session);
    session_start_draft(session);
    return NULL;
}

struct session *session_start(const struct session_setup *setup, uint32_t ordinal, int socket) {
    struct session *session = calloc(1, sizeof *session);
    if (!session)
        return NULL;
    session->setup = *setup;
    session->options = *setup->options;
    session->ordinal = ordinal;
    session->backend.socket = socket;
    pthread_mutex_init(&session->lock, NULL);

    if (pthread_create(&session->thread, NULL, run_session, session) != 0) {
        free(session);
        return NULL;
    }
    return session;
}

void session_interrupt(struct session *session) {
    pthread_mutex_lock(&session->lock);
    session->interrupted = 1;
    if (session->shared)
        session->shared->interrupted_at = clock_seconds();
    pthread_mutex_unlock(&session->lock);
}

bool session_join(struct session *session, double seconds) {
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);

    int64_t nanoseconds = deadline.tv_nsec + (int64_t)(seconds * NANOSECONDS_PER_SECOND);
    deadline.tv_sec += nanoseconds / NANOSECONDS_PER_SECOND;
    deadline.tv_nsec = nanoseconds % NANOSECONDS_PER_SECOND;
    return pthread_timedjoin_np(session->thread, NULL, &deadline) == 0;
}

bool session_has_traces(const struct session *session) {
    EACH(traced, session->traced)
        if ((*traced)->uses)
            return true;
    return false;
}

void session_free(struct session *session) {
    draft_free(session->draft);
    EACH(traced, session->traced) {
        tracer_release(&(*traced)->tracer);
        free(*traced);
    }
    EACH(kernel, session->kernels)
        catalog_drop_copies(&(*kernel)->known, NULL);
    EACH(image, session->images)
        pool_release(&(*image)->pool);

    allocations_release(&session->memory.allocations);
    pool_release(&session->pool);
    pthread_mutex_destroy(&session->lock);
    free(session);
}

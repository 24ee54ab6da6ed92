#include "agent/gpu/progress.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "agent/gpu/handlers.h"
#include "base/system.h"

enum {
    MARK_SLOTS = 4096,
    FREE_MARKS = 64,     /* a program's first launches each get their own */
    LONGEST_BATCH = 256, /* after those, this many launches may share one */
    MAX_SUSPECT_STREAMS = 8,
};

/* In seconds. Launches that are further apart don't share a mark, nor do those of a longer time. */
#define LAUNCH_INTERVAL 2e-4
#define MARK_INTERVAL 1e-3

#define WATCH_INTERVAL 0.02
#define LAST_WAIT 2.0

/* Consecutive launches on one stream, which share a mark. */
struct batch {
    struct launch_range launches;
    struct gpu_context *context;
    CUstream stream;
    pthread_t thread;
    bool is_over; /* it has finished, or its context has ended */
};

static struct {
    /* Marks are counted from 0. Each writes its number plus one, in its context's own slots. */
    struct batch marked[MARK_SLOTS];
    uint32_t oldest; /* that is not over */
    uint32_t next;

    struct batch unmarked;
    bool has_unmarked;

    bool has_failed;
    bool has_watchdog;
    double last_launch;
    double last_mark;
    double last_change;
} progress;

static void reap(void) {
    for (uint32_t number = progress.oldest; number != progress.next; number++) {
        struct batch *batch = &progress.marked[number % MARK_SLOTS];
        if (!batch->is_over && batch->context->marks[number % MARK_SLOTS] == number + 1) {
            agent_launches_finished(batch->launches.first, batch->launches.last);
            progress.last_change = clock_seconds();
            batch->is_over = true;
        }
        if (batch->is_over && number == progress.oldest)
            progress.oldest++;
    }
}

struct suspects {
    struct launch_range launches;
    CUstream streams[MAX_SUSPECT_STREAMS];
    size_t stream_count;
};

/* A batch that waits behind another on its stream has not started. */
static void consider_suspect(struct suspects *suspects, const struct batch *batch) {
    if (batch->is_over || suspects->stream_count == MAX_SUSPECT_STREAMS)
        return;
    for (size_t i = 0; i < suspects->stream_count; i++)
        if (suspects->streams[i] == batch->stream)
            return;

    if (suspects->stream_count == 0)
        suspects->launches.first = batch->launches.first;
    suspects->launches.last = batch->launches.last;
    suspects->streams[suspects->stream_count++] = batch->stream;
}

/* The launches that may be running: the oldest unfinished ones of each stream. */
static bool find_suspects(struct launch_range *launches) {
    struct suspects suspects = {0};
    for (uint32_t number = progress.oldest; number != progress.next; number++)
        consider_suspect(&suspects, &progress.marked[number % MARK_SLOTS]);
    if (progress.has_unmarked)
        consider_suspect(&suspects, &progress.unmarked);

    *launches = suspects.launches;
    return suspects.stream_count > 0;
}

static bool has_pending_marks(void) {
    return progress.oldest != progress.next && !progress.has_failed;
}

static void *watch_for_hangs(void *unused) {
    (void)unused;
    for (;;) {
        struct launch_range suspects;
        clock_sleep(WATCH_INTERVAL);

        agent_lock();
        reap();
        if (has_pending_marks() && find_suspects(&suspects))
            agent_check_hang(suspects.first, suspects.last, progress.last_change);
        agent_unlock();
    }
    return NULL;
}

static void start_watchdog(void) {
    /* The program's signals are not for this thread, which inherits the mask. */
    sigset_t all;
    sigset_t program_mask;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &program_mask);

    pthread_t thread;
    progress.has_watchdog = pthread_create(&thread, NULL, watch_for_hangs, NULL) == 0;
    if (progress.has_watchdog)
        pthread_detach(thread);

    pthread_sigmask(SIG_SETMASK, &program_mask, NULL);
}

/* The slots are our own memory, and are never freed: the watchdog may be reading them while the
 * driver destroys their context. */
static bool make_slots(struct gpu_context *context) {
    size_t size = MARK_SLOTS * sizeof *context->marks;
    if (!context->marks) {
        void *memory = aligned_alloc(HOST_PAGE, size);
        if (!memory)
            return false;
        context->marks = memset(memory, 0, size);
    }

    if (!context->marks_address)
        context->marks_address =
            driver_register_memory((void *)context->marks, size, streams_have_capture());
    return context->marks_address != 0;
}

/* No thread can name another's default stream, so that one's mark goes on our own stream, behind
 * all the context's work. The legacy stream would do the waiting too, but the program's later
 * launches would then wait for it, and a kernel that needs one of them would never end. */
static CUresult choose_mark_stream(const struct batch *batch, CUstream *stream) {
    *stream = batch->stream;
    if (batch->stream != CU_STREAM_PER_THREAD || pthread_equal(batch->thread, pthread_self()))
        return CUDA_SUCCESS;

    CUresult result = context_record_work(batch->context);
    if (result != CUDA_SUCCESS)
        return result;

    *stream = batch->context->stream;
    return driver.cuStreamWaitEvent(*stream, batch->context->event, 0);
}

/* The batch's context must be current. */
static void write_mark(const struct batch *batch) {
    /* The first mark's slots take so long to pin that its own launch may have crashed by then. */
    if (!make_slots(batch->context)) {
        if (!streams_have_capture())
            progress_check(driver.cuStreamQuery(CU_STREAM_LEGACY));
        return;
    }

    uint32_t slot = progress.next % MARK_SLOTS;
    uint64_t address = batch->context->marks_address + slot * sizeof(uint32_t);
    CUstream stream;
    CUresult result = choose_mark_stream(batch, &stream);
    if (result == CUDA_SUCCESS)
        result = driver.cuStreamWriteValue32(stream, address, progress.next + 1, 0);
    if (result != CUDA_SUCCESS) {
        progress_check(result);
        return;
    }

    progress.last_mark = clock_seconds();
    if (progress.oldest == progress.next)
        progress.last_change = progress.last_mark;
    progress.marked[slot] = *batch;
    progress.next++;
}

void progress_mark(void) {
    if (!progress.has_unmarked || progress.has_failed)
        return;
    if (!progress.has_watchdog)
        start_watchdog();
    if (progress.next - progress.oldest == MARK_SLOTS)
        reap();

    const struct batch *batch = &progress.unmarked;
    bool has_slot = progress.next - progress.oldest < MARK_SLOTS;
    if (has_slot && batch->context == context_current()) {
        write_mark(batch);
    } else if (has_slot && context_enter(batch->context)) {
        write_mark(batch);
        context_leave();
    }

    /* A batch that got no mark is given up: its stream may be destroyed or captured next. */
    progress.has_unmarked = false;
}

static bool continues_batch(const struct batch *batch, const struct batch *launch) {
    return batch->context == launch->context && batch->stream == launch->stream &&
           pthread_equal(batch->thread, launch->thread) &&
           batch->launches.last + 1 == launch->launches.first;
}

void progress_launched(struct launch_range launches, struct gpu_context *context, CUstream stream,
                       double now, bool needs_mark) {
    if (!context || progress.has_failed)
        return;
    struct batch added = {
        .launches = launches, .context = context, .stream = stream, .thread = pthread_self()};

    if (progress.has_unmarked && !continues_batch(&progress.unmarked, &added))
        progress_mark();
    if (progress.has_unmarked)
        added.launches.first = progress.unmarked.launches.first;
    progress.unmarked = added;
    progress.has_unmarked = true;

    bool is_full = launches.last - added.launches.first >= LONGEST_BATCH;
    bool is_flood = progress.next >= FREE_MARKS && now - progress.last_launch <= LAUNCH_INTERVAL &&
                    now - progress.last_mark <= MARK_INTERVAL;
    progress.last_launch = now;

    /* During a capture, a mark can't be put off: the stream might join the capture first, and the
     * mark would become a node of the program's graph. */
    if (needs_mark || is_full || !is_flood || streams_have_capture())
        progress_mark();
}

void progress_check(CUresult result) {
    if (!driver_is_fatal(result) || progress.has_failed)
        return;
    progress.has_failed = true;

    struct launch_range suspects;
    reap();
    if (find_suspects(&suspects))
        agent_launches_failed(suspects.first, suspects.last, driver_error_text(result));
}

void progress_wait(void) {
    double started = clock_seconds();
    progress_mark();
    reap();

    while (has_pending_marks() && clock_seconds() - started < LAST_WAIT) {
        /* A crash leaves its mark unwritten, and shows only in the result of a call. */
        if (context_enter(progress.marked[progress.oldest % MARK_SLOTS].context)) {
            progress_check(driver.cuStreamQuery(CU_STREAM_LEGACY));
            context_leave();
        }
        clock_sleep(1e-4);
        reap();
    }
}

void progress_context_ended(const struct gpu_context *context) {
    reap();
    for (uint32_t number = progress.oldest; number != progress.next; number++)
        if (progress.marked[number % MARK_SLOTS].context == context)
            progress.marked[number % MARK_SLOTS].is_over = true;
    reap();

    if (progress.has_unmarked && progress.unmarked.context == context)
        progress.has_unmarked = false;
    progress.has_failed = false;
}

#include "trial/workers.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/progress.h"
#include "base/system.h"

enum { MAX_WORKERS = 32, JOBS_PER_WORKER = 8, NANOSECONDS = 1000000000 };

#define ALL_SECONDS 1e9 /* more than any budget */

struct progress {
    atomic_size_t next;
    atomic_uint_fast64_t nanoseconds;
    _Atomic double key_limit;
    _Alignas(max_align_t) char results[];
};

/* While a lone job runs: how many times the user has pressed Ctrl-C. Its processes share this. */
static atomic_int *interrupts;
static pid_t lone_process;

static bool was_interrupted(void) {
    return interrupts && *interrupts;
}

static void note_interrupt(int signal) {
    (void)signal;
    if (++*interrupts > 1 && lone_process > 0)
        kill(lone_process, SIGKILL);
}

static void *share_memory(size_t size) {
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        failure_out_of_memory();
    return memory;
}

/* As fork, but the child dies with its parent or when its time is up, leaves no core file,
 * leaves Ctrl-C to the command, and prints nothing that a kernel tells it to. */
static pid_t fork_confined(double seconds) {
    fflush(NULL);
    pid_t parent = getpid();
    pid_t child = fork();
    if (child != 0)
        return child;

    signal(SIGINT, SIG_IGN);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(1);

    rlim_t limit = (rlim_t)seconds + 1;
    setrlimit(RLIMIT_CPU, &(struct rlimit){limit, limit});
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDOUT_FILENO);
    return 0;
}

static bool await_exit(pid_t child) {
    int status = 1;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    return status == 0;
}

static uint64_t processor_nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return (uint64_t)now.tv_sec * NANOSECONDS + (uint64_t)now.tv_nsec;
}

struct worker {
    const struct work *work;
    struct progress *progress;
};

static bool take_jobs(void *context, struct failure *failure) {
    const struct work *work = ((struct worker *)context)->work;
    struct progress *progress = ((struct worker *)context)->progress;
    uint64_t counted = 0;
    (void)failure;

    while ((double)progress->nanoseconds < work->seconds * NANOSECONDS && !was_interrupted()) {
        size_t index = progress->next++;
        if (index >= work->count)
            break;
        if (work->key && work->key(work->context, index) > progress->key_limit)
            continue;

        double limit =
            work->run(work->context, index, progress->results + index * work->result_size);
        if (limit < progress->key_limit)
            progress->key_limit = limit;

        uint64_t now = processor_nanoseconds();
        progress->nanoseconds += now - counted;
        progress_add_done(now - counted);
        progress_add_count(1, "changes");
        counted = now;
    }
    return true;
}

static size_t count_workers(const struct work *work) {
    size_t wanted = work->has_long_jobs ? work->count : work->count / JOBS_PER_WORKER + 1;
    return MIN(MIN(processor_count(), MAX_WORKERS), wanted);
}

void *workers_run(struct pool *pool, struct work *work) {
    size_t size = work->count * work->result_size;
    void *results = pool_allocate(pool, work->count, work->result_size);
    struct progress *progress = share_memory(sizeof *progress + size);
    progress->key_limit = work->key_limit;

    pid_t workers[MAX_WORKERS];
    size_t count = was_interrupted() ? 0 : count_workers(work);
    for (size_t i = 0; i < count; i++) {
        workers[i] = fork_confined(2 * work->seconds);
        if (workers[i] == 0) {
            /* A guard of its own keeps a failure from unwinding into its parent's code. */
            struct failure ignored;
            _exit(!failure_guard(take_jobs, &(struct worker){work, progress}, &ignored));
        }
    }
    for (size_t i = 0; i < count; i++)
        if (workers[i] > 0)
            await_exit(workers[i]);

    work->seconds_used = (double)progress->nanoseconds / NANOSECONDS;
    if (was_interrupted())
        work->seconds_used = ALL_SECONDS;
    memcpy(results, progress->results, size);
    munmap(progress, sizeof *progress + size);
    return results;
}

struct lone_job {
    void (*run)(void *context, void *result);
    void *context;
    void *result;
};

static bool run_lone_job(void *context, struct failure *failure) {
    const struct lone_job *job = context;
    (void)failure;

    job->run(job->context, job->result);
    return true;
}

bool workers_run_apart(void (*run)(void *context, void *result), void *context, void *result,
                       size_t size, double seconds) {
    struct lone_job job = {run, context, share_memory(size)};

    /* If SIGCHLD were ignored, as a parent may leave it, the child's status would be lost. */
    signal(SIGCHLD, SIG_DFL);
    pid_t child = fork_confined(seconds);
    if (child == 0) {
        struct failure ignored;
        _exit(!failure_guard(run_lone_job, &job, &ignored));
    }

    lone_process = child;
    memset(result, 0, size);
    bool has_finished = child > 0 && await_exit(child);
    if (has_finished)
        memcpy(result, job.result, size);
    munmap(job.result, size);
    lone_process = 0;
    return has_finished;
}

bool workers_run_alone(void (*run)(void *context, void *result), void *context, void *result,
                       size_t size, double seconds) {
    interrupts = share_memory(sizeof *interrupts);
    struct sigaction before;
    sigaction(SIGINT, &(struct sigaction){.sa_handler = note_interrupt}, &before);

    bool has_finished = workers_run_apart(run, context, result, size, seconds);

    sigaction(SIGINT, &before, NULL);
    munmap(interrupts, sizeof *interrupts);
    interrupts = NULL;
    return has_finished;
}

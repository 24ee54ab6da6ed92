#include "base/parallel.h"

#include <pthread.h>
#include <stdatomic.h>

#include "base/system.h"

enum { MAX_THREADS = 32 };

struct loop {
    void (*work)(void *context, size_t part);
    void *context;
    size_t count;
    atomic_size_t next;
};

static void *take_parts(void *context) {
    struct loop *loop = context;
    for (size_t part = loop->next++; part < loop->count; part = loop->next++)
        loop->work(loop->context, part);
    return NULL;
}

void parallel_for(size_t count, void (*work)(void *context, size_t part), void *context) {
    struct loop loop = {.work = work, .context = context, .count = count};
    size_t processors = processor_count();
    size_t wanted = MIN(MIN(processors, MAX_THREADS), count);

    /* The caller works too, so a thread that can't be started costs only time. */
    pthread_t helpers[MAX_THREADS];
    size_t started = 0;
    while (started + 1 < wanted && pthread_create(&helpers[started], NULL, take_parts, &loop) == 0)
        started++;

    take_parts(&loop);
    for (size_t i = 0; i < started; i++)
        pthread_join(helpers[i], NULL);
}

struct pooled_part {
    void (*work)(void *context, size_t part, struct pool *own);
    void *context;
    size_t number;
    struct pool *pool;
    bool is_done;
};

static bool run_pooled_part(void *context, struct failure *failure) {
    const struct pooled_part *part = context;
    (void)failure;

    part->work(part->context, part->number, part->pool);
    return true;
}

static void guard_pooled_part(void *context, size_t number) {
    struct pooled_part *part = (struct pooled_part *)context + number;
    struct failure ignored;
    part->is_done = failure_guard(run_pooled_part, part, &ignored);
}

void parallel_for_with_pools(struct pool *pool, size_t count,
                             void (*work)(void *context, size_t part, struct pool *own),
                             void *context) {
    struct pooled_part *parts = NEW(pool, struct pooled_part, count);
    for (size_t i = 0; i < count; i++)
        parts[i] = (struct pooled_part){work, context, .number = i, .pool = pool_child(pool)};

    parallel_for(count, guard_pooled_part, parts);
    for (size_t i = 0; i < count; i++)
        if (!parts[i].is_done)
            failure_out_of_memory();
}

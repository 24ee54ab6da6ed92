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

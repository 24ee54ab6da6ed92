/* Work that falls into parts which don't depend on each other, done on every processor. */
#ifndef BASE_PARALLEL_H
#define BASE_PARALLEL_H

#include "base/pool.h"

/* Calls `work` for each part below `count`, in any order, and returns when all are done. The work
 * must take nothing from a pool. */
void parallel_for(size_t count, void (*work)(void *context, size_t part), void *context);

/* The same for work that needs memory. Each part has a new child of `pool`. If one runs out of
 * memory, the caller does when all have ended. */
void parallel_for_with_pools(struct pool *pool, size_t count,
                             void (*work)(void *context, size_t part, struct pool *own),
                             void *context);

#endif

/* Work that falls into parts which don't depend on each other, done on every processor. */
#ifndef BASE_PARALLEL_H
#define BASE_PARALLEL_H

#include <stddef.h>

/* Calls `work` for each part below `count`, in any order, and returns when all are done. The work
 * must take nothing from a pool. */
void parallel_for(size_t count, void (*work)(void *context, size_t part), void *context);

#endif

/* A pool owns memory that dies together. Allocations are zeroed and never null: see failure.h.
 * A pool has no lock, so one thread uses it at a time. */
#ifndef BASE_POOL_H
#define BASE_POOL_H

#include <stddef.h>
#include <stdint.h>

#include "base/failure.h"

/* A zeroed pool is empty and ready. */
struct pool {
    struct pool_block *blocks;
    char *spare; /* the unused end of the newest chunk */
    size_t spare_size;

    struct pool *first_child;
    struct pool *next_sibling;
};

void *pool_allocate(struct pool *pool, size_t count, size_t size);
void *pool_copy(struct pool *pool, const void *bytes, size_t size);
/* A copy with a NUL after it. */
char *pool_string(struct pool *pool, const char *start, size_t length);
char *pool_format(struct pool *pool, const char *format, ...) PRINTF_LIKE(2);
/* A pool that dies with its parent, and that another thread may use meanwhile. */
struct pool *pool_child(struct pool *parent);
/* Frees all of its memory and its children's, and leaves it empty and ready. */
void pool_release(struct pool *pool);

/* For tests: makes the nth request to the system, counted from 1, fail. 0 turns that off. */
void pool_fail_nth(long nth);

#define NEW(pool, type, count) ((type *)pool_allocate(pool, count, sizeof(type)))

/* A growing array. A zeroed one is empty. Pushing may move the items. */
#define VECTOR(type)                                                                               \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

/* For RESERVE. The room that it adds is not always zeroed. */
void *pool_grow(struct pool *pool, void *items, size_t *capacity, size_t wanted, size_t size);

#define RESERVE(pool, vector, wanted)                                                              \
    ((wanted) > (vector).capacity                                                                  \
         ? (void)((vector).items = pool_grow(pool, (vector).items, &(vector).capacity, wanted,     \
                                             sizeof *(vector).items))                              \
         : (void)0)

/* The item is evaluated first, so it may be read from the vector that is about to move. */
#define PUSH(pool, vector, ...)                                                                    \
    do {                                                                                           \
        __typeof__(*(vector).items) pushed_ = __VA_ARGS__;                                         \
        RESERVE(pool, vector, (vector).count + 1);                                                 \
        (vector).items[(vector).count++] = pushed_;                                                \
    } while (0)

#define LAST(vector) ((vector).items[(vector).count - 1])

/* Points `item` at each item in turn. The body must not push to the same vector. */
#define EACH(item, vector)                                                                         \
    for (__typeof__(*(vector).items) *item = (vector).items;                                       \
         item && item < (vector).items + (vector).count; item++)

/* An empty vector's items are null, which qsort doesn't allow. */
#define SORT(vector, compare)                                                                      \
    ((vector).count ? qsort((vector).items, (vector).count, sizeof *(vector).items, compare)       \
                    : (void)0)

typedef VECTOR(uint32_t) index_list;

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define NONE UINT32_MAX /* no index */
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
/* -1, 0 or 1, for a comparison function. */
#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

/* An array of indices, each NONE. */
uint32_t *pool_indices(struct pool *pool, size_t count);

#endif

#include "base/pool.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Small requests share chunks. A large one has a block of its own, so that it can be resized. */
enum { CHUNK_SIZE = 64 << 10, LARGE_SIZE = 8 << 10, ALIGNMENT = 16 };

enum { SMALLEST_CAPACITY = 4 };

struct pool_block {
    alignas(ALIGNMENT) struct pool_block *next;
    struct pool_block *previous; /* lets a block that moves be linked in again */
};

static atomic_long requests_until_failure;

void pool_fail_nth(long nth) {
    requests_until_failure = nth;
}

static bool failure_is_due(void) {
    if (requests_until_failure <= 0)
        return false;
    return --requests_until_failure == 0;
}

/* The limit leaves room to double a size, or add a header to it, without overflow. */
static size_t checked_size(size_t count, size_t size) {
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 4)
        failure_out_of_memory();
    return bytes;
}

/* Points a block's neighbours at it. */
static void link_block(struct pool *pool, struct pool_block *block) {
    if (block->next)
        block->next->previous = block;

    if (block->previous)
        block->previous->next = block;
    else
        pool->blocks = block;
}

/* Returns the block's memory, which follows its header. */
static void *add_block(struct pool *pool, size_t size) {
    struct pool_block *block = failure_is_due() ? NULL : calloc(1, sizeof *block + size);
    if (!block)
        failure_out_of_memory();

    block->next = pool->blocks;
    link_block(pool, block);
    return block + 1;
}

static void *resize_block(struct pool *pool, void *memory, size_t size) {
    struct pool_block *old = (struct pool_block *)memory - 1;
    struct pool_block *block = failure_is_due() ? NULL : realloc(old, sizeof *block + size);
    if (!block)
        failure_out_of_memory();

    link_block(pool, block);
    return block + 1;
}

void *pool_allocate(struct pool *pool, size_t count, size_t size) {
    size_t bytes = checked_size(count, size);
    if (bytes >= LARGE_SIZE)
        return add_block(pool, bytes);

    /* Even an empty request takes some room, so that its address is its own and not null. */
    bytes = (MAX(bytes, 1) + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (bytes > pool->spare_size) {
        pool->spare = add_block(pool, CHUNK_SIZE);
        pool->spare_size = CHUNK_SIZE;
    }

    void *memory = pool->spare;
    pool->spare += bytes;
    pool->spare_size -= bytes;
    return memory;
}

void *pool_grow(struct pool *pool, void *items, size_t *capacity, size_t wanted, size_t size) {
    size_t doubled = MAX(*capacity * 2, SMALLEST_CAPACITY);
    size_t grown = MAX(wanted, doubled);
    size_t old_bytes = *capacity * size;
    size_t bytes = checked_size(grown, size);

    void *moved;
    if (old_bytes >= LARGE_SIZE) {
        moved = resize_block(pool, items, bytes);
    } else {
        moved = pool_allocate(pool, bytes, 1);
        if (old_bytes)
            memcpy(moved, items, old_bytes);
    }

    *capacity = grown;
    return moved;
}

void *pool_copy(struct pool *pool, const void *bytes, size_t size) {
    void *copy = pool_allocate(pool, size, 1);
    if (size) /* an empty source may be null, which memcpy doesn't allow */
        memcpy(copy, bytes, size);
    return copy;
}

char *pool_string(struct pool *pool, const char *start, size_t length) {
    char *copy = pool_allocate(pool, length + 1, 1);
    if (length)
        memcpy(copy, start, length);
    return copy;
}

char *pool_format(struct pool *pool, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    size_t length = (size_t)vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);

    char *text = pool_allocate(pool, length + 1, 1);
    va_start(arguments, format);
    vsnprintf(text, length + 1, format, arguments);
    va_end(arguments);
    return text;
}

uint32_t *pool_indices(struct pool *pool, size_t count) {
    uint32_t *indices = NEW(pool, uint32_t, count);
    memset(indices, 0xff, count * sizeof *indices); /* NONE has every bit set */
    return indices;
}

struct pool *pool_child(struct pool *parent) {
    struct pool *child = NEW(parent, struct pool, 1);
    child->next_sibling = parent->first_child;
    parent->first_child = child;
    return child;
}

void pool_release(struct pool *pool) {
    for (struct pool *child = pool->first_child; child; child = child->next_sibling)
        pool_release(child);

    struct pool_block *block = pool->blocks;
    while (block) {
        struct pool_block *next = block->next;
        free(block);
        block = next;
    }

    *pool = (struct pool){.next_sibling = pool->next_sibling};
}

#include "base/pool.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Small requests share chunks. A large one has a block of its own, so that it can be resized. */
enum { CHUNK_SIZE = 64 << 10, LARGE_SIZE = 8 << 10, ALIGNMENT = 16 };

struct pool_block {
    alignas(ALIGNMENT) struct pool_block *next;
    struct pool_block *previous;
};

static atomic_long requests_until_failure;

void pool_fail_nth(long nth) {
    requests_until_failure = nth;
}

static size_t checked_size(size_t count, size_t size) {
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 4)
        failure_out_of_memory();
    return bytes;
}

static bool failure_is_due(void) {
    return requests_until_failure > 0 && --requests_until_failure == 0;
}

static void *add_block(struct pool *pool, size_t size) {
    struct pool_block *block = failure_is_due() ? NULL : calloc(1, sizeof *block + size);
    if (!block)
        failure_out_of_memory();
    block->next = pool->blocks;
    if (block->next)
        block->next->previous = block;
    pool->blocks = block;
    return block + 1;
}

void *pool_allocate(struct pool *pool, size_t count, size_t size) {
    size_t bytes = checked_size(count, size);
    if (bytes >= LARGE_SIZE)
        return add_block(pool, bytes);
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
    size_t grown = MAX(wanted, MAX(*capacity * 2, 4));
    size_t old_bytes = *capacity * size, bytes = checked_size(grown, size);
    if (old_bytes < LARGE_SIZE) {
        void *moved = pool_allocate(pool, bytes, 1);
        if (old_bytes)
            memcpy(moved, items, old_bytes);
        *capacity = grown;
        return moved;
    }
    struct pool_block *block = (struct pool_block *)items - 1;
    block = failure_is_due() ? NULL : realloc(block, sizeof *block + bytes);
    if (!block)
        failure_out_of_memory();
    if (block->next)
        block->next->previous = block;
    *(block->previous ? &block->previous->next : &pool->blocks) = block;
    *capacity = grown;
    return block + 1;
}

void *pool_copy(struct pool *pool, const void *bytes, size_t size) {
    void *copy = pool_allocate(pool, size, 1);
    return size ? memcpy(copy, bytes, size) : copy;
}

char *pool_string(struct pool *pool, const char *start, size_t length) {
    char *copy = pool_allocate(pool, length + 1, 1);
    return length ? memcpy(copy, start, length) : copy;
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
    return memset(NEW(pool, uint32_t, count), 0xff, count * sizeof(uint32_t));
}

void pool_release(struct pool *pool) {
    for (struct pool_block *block = pool->blocks, *next; block; block = next) {
        next = block->next;
        free(block);
    }
    *pool = (struct pool){0};
}

/* Hash maps to indices, from a pair of numbers or from a name. A zeroed map is empty. */
#ifndef BASE_MAP_H
#define BASE_MAP_H

#include "base/pool.h"

struct map {
    struct map_entry *entries;
    size_t count;
    size_t capacity; /* 0, or a power of two */
};

/* The value under a key, or NONE. */
uint32_t map_get(const struct map *map, uint64_t first, uint64_t second);
/* Where the key's value is kept, until the next insertion. A new key's value is NONE. */
uint32_t *map_slot(struct pool *pool, struct map *map, uint64_t first, uint64_t second);

/* The same for names, which must outlive the map. One map holds one kind of key. */
uint32_t map_get_name(const struct map *map, const char *name, size_t length);
uint32_t *map_name_slot(struct pool *pool, struct map *map, const char *name, size_t length);

/* Folds a value into a hash, by two rounds of multiplying by a large odd number, and folding the
 * high half into the low. */
static inline uint64_t hash_mix(uint64_t hash, uint64_t value) {
    hash = (hash ^ value) * 0x9e3779b97f4a7c15U + 0x632be59bd9b4e019U;
    hash = (hash ^ hash >> 32) * 0xd6e8feb86659fd93U;
    return hash ^ hash >> 32;
}

uint64_t hash_bytes(const void *bytes, size_t size);

#endif

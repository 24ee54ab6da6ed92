/* A map like those of map.h, for keys whose second numbers lie close together, as the addresses
 * of a tile do. Such keys share a page, so a million of them take few misses of the cache. A
 * zeroed one is empty. */
#ifndef BASE_DENSE_MAP_H
#define BASE_DENSE_MAP_H

#include "base/map.h"

enum { DENSE_PAGE_KEYS = 32 };

struct dense_page {
    uint32_t values[DENSE_PAGE_KEYS];
};

struct dense_map {
    struct map page_indices;
    VECTOR(struct dense_page) pages;
};

uint32_t dense_map_get(const struct dense_map *map, uint64_t first, uint64_t second);
uint32_t *dense_map_slot(struct pool *pool, struct dense_map *map, uint64_t first, uint64_t second);

#endif

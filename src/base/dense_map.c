#include "base/dense_map.h"

#include <string.h>

uint32_t dense_map_get(const struct dense_map *map, uint64_t first, uint64_t second) {
    uint32_t page = map_get(&map->page_indices, first, second / DENSE_PAGE_KEYS);
    return page == NONE ? NONE : map->pages.items[page].values[second % DENSE_PAGE_KEYS];
}

uint32_t *dense_map_slot(struct pool *pool, struct dense_map *map, uint64_t first,
                         uint64_t second) {
    uint32_t *page = map_slot(pool, &map->page_indices, first, second / DENSE_PAGE_KEYS);
    if (*page == NONE) {
        struct dense_page empty;
        memset(&empty, 0xff, sizeof empty); /* NONE has every bit set */
        PUSH(pool, map->pages, empty);
        *page = (uint32_t)map->pages.count - 1;
    }
    return &map->pages.items[*page].values[second % DENSE_PAGE_KEYS];
}

#include "base/map.h"

#include <string.h>

struct map_entry {
    uint64_t first, second; /* for a name: its address and length */
    uint32_t value;
    uint32_t hash; /* 0 in a free entry */
};

uint64_t hash_mix(uint64_t hash, uint64_t value) {
    hash = (hash ^ value) * 0x9e3779b97f4a7c15U + 0x632be59bd9b4e019U;
    hash = (hash ^ hash >> 32) * 0xd6e8feb86659fd93U;
    return hash ^ hash >> 32;
}

uint64_t hash_bytes(const void *bytes, size_t size) {
    uint64_t hash = size;
    for (size_t i = 0; i < size; i += 8) {
        uint64_t word = 0;
        memcpy(&word, (const char *)bytes + i, MIN(size - i, 8));
        hash = hash_mix(hash, word);
    }
    return hash;
}

static struct map_entry number_key(uint64_t first, uint64_t second) {
    uint64_t hash = hash_mix(hash_mix(0, first), second);
    return (struct map_entry){first, second, NONE, (uint32_t)hash | 1U << 31};
}

static struct map_entry name_key(const char *name, size_t length) {
    return (struct map_entry){(uintptr_t)name, length, NONE,
                              (uint32_t)hash_bytes(name, length) | 1U << 31};
}

static struct map_entry *find(const struct map *map, struct map_entry key, bool by_name) {
    for (size_t i = key.hash;; i++) {
        struct map_entry *entry = &map->entries[i & (map->capacity - 1)];
        if (!entry->hash)
            return entry;
        if (entry->hash == key.hash && entry->second == key.second &&
            (entry->first == key.first ||
             (by_name && !memcmp((const void *)entry->first, (const void *)key.first, key.second))))
            return entry;
    }
}

static uint32_t get(const struct map *map, struct map_entry key, bool by_name) {
    const struct map_entry *entry = map->count ? find(map, key, by_name) : NULL;
    return entry && entry->hash ? entry->value : NONE;
}

static uint32_t *slot(struct pool *pool, struct map *map, struct map_entry key, bool by_name) {
    if (map->count * 3 >= map->capacity * 2) {
        struct map grown = {.count = map->count, .capacity = MAX(map->capacity * 2, 16)};
        grown.entries = NEW(pool, struct map_entry, grown.capacity);
        for (size_t i = 0; i < map->capacity; i++)
            if (map->entries[i].hash)
                *find(&grown, map->entries[i], false) = map->entries[i];
        *map = grown;
    }
    struct map_entry *entry = find(map, key, by_name);
    if (!entry->hash) {
        *entry = key;
        map->count++;
    }
    return &entry->value;
}

uint32_t map_get(const struct map *map, uint64_t first, uint64_t second) {
    return get(map, number_key(first, second), false);
}

uint32_t *map_slot(struct pool *pool, struct map *map, uint64_t first, uint64_t second) {
    return slot(pool, map, number_key(first, second), false);
}

uint32_t map_get_name(const struct map *map, const char *name, size_t length) {
    return get(map, name_key(name, length), true);
}

uint32_t *map_name_slot(struct pool *pool, struct map *map, const char *name, size_t length) {
    return slot(pool, map, name_key(name, length), true);
}

/* Open addressing with linear probing. Nothing is ever removed. */
#include "base/map.h"

#include <string.h>

enum { SMALLEST_CAPACITY = 16 };

/* Set in every key's hash, so that a hash of 0 marks a free entry. */
#define HASH_IN_USE (1U << 31)

enum key_kind { KEY_NUMBERS, KEY_NAME };

struct map_entry {
    uint64_t first;  /* for a name: its address */
    uint64_t second; /* for a name: its length */
    uint32_t value;
    uint32_t hash;
};

uint64_t hash_bytes(const void *bytes, size_t size) {
    uint64_t hash = size;
    for (size_t i = 0; i < size; i += sizeof(uint64_t)) {
        uint64_t word = 0;
        memcpy(&word, (const char *)bytes + i, MIN(size - i, sizeof word));
        hash = hash_mix(hash, word);
    }
    return hash;
}

static struct map_entry make_key(uint64_t first, uint64_t second, uint64_t hash) {
    return (struct map_entry){
        .first = first, .second = second, .value = NONE, .hash = (uint32_t)hash | HASH_IN_USE};
}

static struct map_entry number_key(uint64_t first, uint64_t second) {
    return make_key(first, second, hash_mix(hash_mix(0, first), second));
}

static struct map_entry name_key(const char *name, size_t length) {
    return make_key((uintptr_t)name, length, hash_bytes(name, length));
}

static bool has_key(const struct map_entry *entry, struct map_entry key, enum key_kind kind) {
    if (entry->hash != key.hash || entry->second != key.second)
        return false;
    if (entry->first == key.first)
        return true;
    return kind == KEY_NAME &&
           memcmp((const void *)entry->first, (const void *)key.first, key.second) == 0;
}

/* The entry that has the key, or else the free one where it belongs. A map is never full. */
static inline struct map_entry *find_entry(const struct map *map, struct map_entry key,
                                           enum key_kind kind) {
    for (size_t i = key.hash;; i++) {
        struct map_entry *entry = &map->entries[i & (map->capacity - 1)];
        if (!entry->hash || has_key(entry, key, kind))
            return entry;
    }
}

static uint32_t get_value(const struct map *map, struct map_entry key, enum key_kind kind) {
    if (!map->count)
        return NONE;

    const struct map_entry *entry = find_entry(map, key, kind);
    return entry->hash ? entry->value : NONE;
}

static void grow(struct pool *pool, struct map *map) {
    struct map grown = {.count = map->count, .capacity = MAX(map->capacity * 2, SMALLEST_CAPACITY)};
    grown.entries = NEW(pool, struct map_entry, grown.capacity);

    /* It is zero already. But a fresh page that is read before it is written faults twice. */
    memset(grown.entries, 0, grown.capacity * sizeof *grown.entries);

    /* The keys are known to differ, so names need not be compared. */
    for (size_t i = 0; i < map->capacity; i++)
        if (map->entries[i].hash)
            *find_entry(&grown, map->entries[i], KEY_NUMBERS) = map->entries[i];
    *map = grown;
}

static uint32_t *get_slot(struct pool *pool, struct map *map, struct map_entry key,
                          enum key_kind kind) {
    bool is_two_thirds_full = map->count * 3 >= map->capacity * 2;
    if (is_two_thirds_full)
        grow(pool, map);

    struct map_entry *entry = find_entry(map, key, kind);
    if (!entry->hash) {
        *entry = key;
        map->count++;
    }
    return &entry->value;
}

uint32_t map_get(const struct map *map, uint64_t first, uint64_t second) {
    return get_value(map, number_key(first, second), KEY_NUMBERS);
}

uint32_t *map_slot(struct pool *pool, struct map *map, uint64_t first, uint64_t second) {
    return get_slot(pool, map, number_key(first, second), KEY_NUMBERS);
}

uint32_t map_get_name(const struct map *map, const char *name, size_t length) {
    return get_value(map, name_key(name, length), KEY_NAME);
}

uint32_t *map_name_slot(struct pool *pool, struct map *map, const char *name, size_t length) {
    return get_slot(pool, map, name_key(name, length), KEY_NAME);
}

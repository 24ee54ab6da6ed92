/* The host's end of the ring. ring.h describes the protocol. A record pass runs only as fast as
 * this file empties the ring. */
#include <string.h>

#include "replay/log.h"

enum {
    BATCH_ROWS = 1024,     /* between two reports to the device of the room that is free */
    PREFETCH_BYTES = 8192, /* 32 rows ahead */
    CACHE_LINE_WORDS = 8,
    PATTERN_HASH_BITS = 14,
};

#define GOLDEN_RATIO 0x9e3779b1U /* the multiplier of Fibonacci hashing */

/* Says whether the word has the tag, and so whether the payload is the record's. */
static bool take_word(const uint64_t *word, uint32_t tag, uint32_t *payload) {
    uint64_t whole = __atomic_load_n(word, __ATOMIC_RELAXED);
    *payload = (uint32_t)whole;
    return whole >> 32 == tag;
}

/* Each load is volatile, so that a word's payload and its tag are read at once. ThreadSanitizer
 * knows no atomic load of this width, and would call it a race. */
__attribute__((no_sanitize("thread"))) static bool take_full_row(const uint64_t *row, uint32_t tag,
                                                                 struct lane_words *out) {
    typedef uint32_t two_words __attribute__((vector_size(16), may_alias));
    two_words wrong = {0};

    for (size_t lane = 0; lane < WARP_SIZE; lane += 4) {
        two_words low = *(const volatile two_words *)(const void *)(row + lane);
        two_words high = *(const volatile two_words *)(const void *)(row + lane + 2);
        two_words payloads = {low[0], low[2], high[0], high[2]};
        two_words tags = {low[1], low[3], high[1], high[3]};
        memcpy(out->lanes + lane, &payloads, sizeof payloads);
        wrong |= tags ^ tag;

        /* The device wrote the ring, so none of it is in the host's caches. */
        if (lane % CACHE_LINE_WORDS == 0)
            __builtin_prefetch((const void *)((uintptr_t)(row + lane) + PREFETCH_BYTES));
    }
    return !(wrong[0] | wrong[1] | wrong[2] | wrong[3]);
}

/* Says whether all of the record's lanes have written the row. */
static bool take_row(const uint64_t *row, uint32_t tag, uint32_t lanes, struct lane_words *out) {
    if (lanes == UINT32_MAX)
        return take_full_row(row, tag, out);

    /* Lanes that are not in the record get the first one's word, so that patterns still repeat. */
    bool is_whole = take_word(row + __builtin_ctz(lanes), tag, &out->lanes[0]);
    for (size_t lane = 1; lane < WARP_SIZE; lane++)
        out->lanes[lane] = out->lanes[0];

    uint32_t other_lanes = lanes & (lanes - 1);
    EACH_LANE(lane, other_lanes)
        is_whole &= take_word(row + lane, tag, &out->lanes[lane]);
    return is_whole;
}

/* A few lanes are enough to tell patterns apart, since a collision only costs another copy. */
static uint32_t hash_pattern(const struct lane_words *pattern) {
    static const uint8_t sampled[] = {1, 2, 5, 11, 23};

    uint32_t hash = 0;
    for (size_t i = 0; i < COUNT_OF(sampled); i++) {
        uint32_t pair = pattern->lanes[sampled[i]] + pattern->lanes[WARP_SIZE - sampled[i]];
        hash = (hash + pair) * GOLDEN_RATIO;
    }
    return hash >> (32 - PATTERN_HASH_BITS);
}

/* Turns the words into their pattern, and shares that with a recent row if it can. */
static struct log_row compress_row(struct log *log, struct lane_words *words) {
    uint32_t base = words->lanes[0];
    for (uint32_t lane = 0; lane < WARP_SIZE; lane++)
        words->lanes[lane] -= base;

    uint32_t *recent = &log->recent_patterns[hash_pattern(words)];
    if (*recent == NONE || memcmp(&log->patterns.items[*recent], words, sizeof *words) != 0) {
        *recent = (uint32_t)log->patterns.count;
        PUSH(log->pool, log->patterns, *words);
    }
    return (struct log_row){base, *recent};
}

/* Some lanes of one warp went through one stretch of the code. */
struct reservation {
    const uint64_t *header;
    uint32_t tag;
    uint32_t stretch;
    uint32_t logged_warp;
    uint32_t lanes;
    bool is_in_focus;
};

/* Says whether the header of the oldest reservation is complete. */
static bool take_header(const struct ring *ring, struct reservation *taken) {
    uint64_t position = ring->consumed & (ring->row_count - 1);
    taken->header = ring->rows + position * RING_ROW_WORDS;
    taken->tag = (uint32_t)ring->consumed + 1;

    uint32_t warp_word;
    if (!take_word(taken->header + RING_STRETCH, taken->tag, &taken->stretch) ||
        !take_word(taken->header + RING_WARP, taken->tag, &warp_word) ||
        !take_word(taken->header + RING_LANES, taken->tag, &taken->lanes))
        return false;

    taken->logged_warp = RING_LOGGED_WARP(warp_word);
    taken->is_in_focus = RING_IS_IN_FOCUS(warp_word);
    return true;
}

/* A write that no copy can check may have hit the ring. */
static bool is_sound(const struct log *log, const struct reservation *reservation) {
    bool has_stretch =
        reservation->stretch < log->plan->stretches.count || reservation->stretch == RING_STOPPED;
    return has_stretch && reservation->logged_warp / WARP_SIZE < log->blocks.count &&
           reservation->lanes;
}

/* Says whether the record is complete. Rows that were whole at an earlier look are in the log
 * already, so a record may be taken over several. */
static bool take_record(struct log *log, const struct reservation *reservation, uint32_t index,
                        uint32_t lanes) {
    const struct plan_segment *segment = &log->plan->segments.items[index];
    struct log_record record = {
        .segment = index,
        .logged_warp = reservation->logged_warp,
        .lanes = lanes,
        .rows = reservation->is_in_focus ? segment->focus_rows : segment->rows,
        .lane_count = (uint8_t)(lanes == UINT32_MAX ? WARP_SIZE : __builtin_popcount(lanes)),
        .data = log->whole_rows,
    };

    size_t rows_in_log = log->rows.count - record.data;
    for (size_t row = 1 + rows_in_log; row < record.rows; row++) {
        const uint64_t *source = reservation->header + (segment->row_before + row) * RING_ROW_WORDS;
        struct lane_words words;
        if (!take_row(source, reservation->tag, lanes, &words))
            return false;
        PUSH(log->pool, log->rows, compress_row(log, &words));
    }

    PUSH(log->pool, log->records, record);
    log->whole_rows = log->rows.count;
    return true;
}

static uint32_t lanes_at_step(const struct lane_words *paths, uint32_t step) {
    uint32_t lanes = 0;
    for (uint32_t lane = 0; lane < WARP_SIZE; lane++)
        lanes |= (paths->lanes[lane] >> step & 1) << lane;
    return lanes;
}

/* Makes a record of each segment that some lane ran. Says whether all of them were complete. */
static bool take_paths(struct ring *ring, struct log *log, const struct reservation *reservation,
                       const struct plan_stretch *stretch) {
    struct lane_words paths;
    if (!take_row(reservation->header + (size_t)RING_PATH_ROW * RING_ROW_WORDS, reservation->tag,
                  reservation->lanes, &paths))
        return false;

    uint32_t on_every_path = UINT32_MAX;
    for (uint32_t lane = 0; lane < WARP_SIZE; lane++)
        on_every_path &= paths.lanes[lane];

    for (; ring->steps_taken < stretch->count; ring->steps_taken++) {
        uint32_t step = ring->steps_taken;
        uint32_t lanes = reservation->lanes;
        if (!(on_every_path >> step & 1))
            lanes &= lanes_at_step(&paths, step);
        if (lanes && !take_record(log, reservation, stretch->first + step, lanes))
            return false;
    }
    ring->steps_taken = 0;
    return true;
}

/* This and the next return the size of the reservation, or 0 if it is not yet complete. */
static unsigned take_stretch(struct ring *ring, struct log *log,
                             const struct reservation *reservation) {
    const struct plan_stretch *stretch = &log->plan->stretches.items[reservation->stretch];
    bool is_complete = stretch->count == 1
                           ? take_record(log, reservation, stretch->first, reservation->lanes)
                           : take_paths(ring, log, reservation, stretch);
    if (!is_complete)
        return 0;
    return reservation->is_in_focus ? stretch->focus_rows : stretch->rows;
}

static unsigned take_stops(struct log *log, const struct reservation *reservation) {
    struct lane_words sites;
    if (!take_row(reservation->header + RING_ROW_WORDS, reservation->tag, reservation->lanes,
                  &sites))
        return 0;

    EACH_LANE(lane, reservation->lanes) {
        struct log_stop stop = {
            .record = (uint32_t)log->records.count,
            .logged_warp = reservation->logged_warp,
            .lane = lane,
            .site = sites.lanes[lane],
        };
        PUSH(log->pool, log->stops, stop);
    }
    return RING_STOPPED_ROWS;
}

bool ring_drain(struct ring *ring, struct log *log, size_t *taken, struct failure *failure) {
    if (!log->recent_patterns)
        log->recent_patterns = pool_indices(log->pool, 1 << PATTERN_HASH_BITS);

    uint64_t batch_end = ring->consumed + BATCH_ROWS;
    struct reservation oldest;
    for (*taken = 0; ring->consumed < batch_end && take_header(ring, &oldest); ++*taken) {
        if (!is_sound(log, &oldest))
            return FAIL(failure, "the kernel overwrote the trace's ring buffer");

        unsigned rows = oldest.stretch == RING_STOPPED ? take_stops(log, &oldest)
                                                       : take_stretch(ring, log, &oldest);
        if (!rows)
            break;
        ring->consumed += rows;
    }

    /* The release keeps the reads above from seeing what the device writes into the freed room. */
    if (*taken)
        __atomic_store_n(&ring->control->consumed, ring->consumed, __ATOMIC_RELEASE);
    return true;
}

void log_clear(struct log *log) {
    log->records.count = 0;
    log->rows.count = 0;
    log->patterns.count = 0;
    log->stops.count = 0;
    log->recent_patterns = NULL;
    log->whole_rows = 0;
}

size_t log_size(const struct log *log) {
    return log->records.count * sizeof *log->records.items +
           log->rows.count * sizeof *log->rows.items +
           log->patterns.count * sizeof *log->patterns.items;
}

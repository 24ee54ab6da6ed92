/* The records of one pass, in the order that they were reserved. trace/ring.h says how they come
 * from the device, and instrument/plan.h what is in them. */
#ifndef REPLAY_LOG_H
#define REPLAY_LOG_H

#include "instrument/plan.h"
#include "ring.h"

/* Some lanes of one warp went through one segment of the code. */
struct log_record {
    uint32_t segment;
    uint32_t logged_warp; /* 32 times the index of its block in the log, plus its number there */
    uint32_t lanes;       /* a mask */
    uint16_t rows;        /* the header included */
    uint8_t lane_count;
    size_t data; /* the index of its first row after the header, among the log's rows */
};

struct lane_words {
    uint32_t lanes[WARP_SIZE];
};

/* A lane's word is the base plus its word of the pattern. Most rows are addresses and counters,
 * whose patterns repeat. */
struct log_row {
    uint32_t base;
    uint32_t pattern;
};

/* A fault ended a lane at a site, in its last record before `record`. */
struct log_stop {
    uint32_t record;
    uint32_t logged_warp;
    uint32_t lane;
    uint32_t site;
};

struct log {
    /* Set before the pass. */
    struct pool *pool;
    const struct plan *plan;
    VECTOR(struct pass_block) blocks;

    VECTOR(struct log_record) records;
    VECTOR(struct log_row) rows;
    VECTOR(struct lane_words) patterns;
    VECTOR(struct log_stop) stops;

    /* The generic addresses at which those two spaces start. */
    uint64_t shared_window;
    uint64_t local_window;

    /* Private to drain.c. */
    uint32_t *recent_patterns; /* by their hash */
    size_t whole_rows;         /* those of records that are complete */
};

/* Rows count from 1, since row 0 is the header. */
static inline struct log_row log_row(const struct log *log, const struct log_record *record,
                                     uint32_t row) {
    return log->rows.items[record->data + row - 1];
}

static inline uint32_t log_word(const struct log *log, const struct log_record *record,
                                uint32_t row, uint32_t lane) {
    struct log_row found = log_row(log, record, row);
    return found.base + log->patterns.items[found.pattern].lanes[lane];
}

/* Drops the records, and keeps the plan and the blocks. */
void log_clear(struct log *log);
/* In bytes. */
size_t log_size(const struct log *log);

/* The host's end of the ring. */
struct ring {
    struct ring_control *control;
    const uint64_t *rows;
    uint64_t row_count; /* a power of two */
    uint64_t consumed;
    uint32_t steps_taken; /* segments of the oldest reservation that have been dealt with */
};

/* Moves complete records into the log, oldest first. `*taken` counts the reservations whose room
 * that frees. */
bool ring_drain(struct ring *ring, struct log *log, size_t *taken, struct failure *failure);

#endif

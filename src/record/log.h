/* The records of one pass, in the order that they were reserved. */
#ifndef RECORD_LOG_H
#define RECORD_LOG_H

#include "instrument/plan.h"
#include "ring.h"

/* A stream is one warp of a recorded block: 32 times the block's index in the log, plus the warp.
 */
struct log_record {
    uint32_t segment, stream, lanes;
    uint16_t rows;
    uint8_t lane_count;
    size_t data; /* row by row, less the header, with a word for each of its lanes only */
};

struct log {
    struct pool *pool;
    const struct plan *plan;
    VECTOR(struct pass_block) blocks;
    VECTOR(struct log_record) records;
    VECTOR(uint32_t) words;
    uint64_t shared_window, local_window; /* where generic addresses map to those spaces */
};

static inline uint32_t log_word(const struct log *log, const struct log_record *record,
                                uint32_t row, uint32_t lane) {
    uint32_t rank = record->lanes == UINT32_MAX
                        ? lane
                        : (uint32_t)__builtin_popcount(record->lanes & ((1U << lane) - 1));
    return log->words.items[record->data + (size_t)(row - 1) * record->lane_count + rank];
}

/* The host's end of the ring. */
struct ring {
    struct ring_control *control;
    const uint64_t *rows;
    uint64_t row_count, consumed;
};

/* Moves complete records into the log, oldest first, and frees their room. `*taken` counts them. */
bool ring_drain(struct ring *ring, struct log *log, size_t *taken, struct failure *failure);

#endif

/* The host's end of the ring. ring.h describes the protocol. */
#include "record/log.h"

enum { BATCH = 4096 };

static bool take_word(const uint64_t *word, uint32_t tag, uint32_t *payload) {
    uint64_t whole = __atomic_load_n(word, __ATOMIC_RELAXED);
    *payload = (uint32_t)whole;
    return whole >> 32 == tag;
}

static bool take_rows(const uint64_t *header, uint32_t tag, const struct log_record *record,
                      uint32_t *out) {
    for (size_t row = 1; row < record->rows; row++) {
        bool whole = true;
        EACH_LANE(lane, record->lanes)
            whole &= take_word(header + row * RING_ROW_WORDS + lane, tag, out++);
        if (!whole)
            return false;
    }
    return true;
}

bool ring_drain(struct ring *ring, struct log *log, size_t *taken, struct failure *failure) {
    for (*taken = 0; *taken < BATCH; ++*taken) {
        const uint64_t *header =
            ring->rows + (ring->consumed & (ring->row_count - 1)) * RING_ROW_WORDS;
        uint32_t tag = (uint32_t)ring->consumed + 1, stream;
        struct log_record record = {.data = log->words.count};
        if (!take_word(header + RING_SEGMENT, tag, &record.segment) ||
            !take_word(header + RING_STREAM, tag, &stream) ||
            !take_word(header + RING_LANES, tag, &record.lanes))
            break;
        record.stream = (stream - 1) / 2;
        if (record.segment >= log->plan->segments.count ||
            record.stream / WARP_SIZE >= log->blocks.count || !record.lanes)
            return FAIL(failure, "the kernel overwrote the trace's ring buffer");
        const struct plan_segment *segment = &log->plan->segments.items[record.segment];
        record.rows = (stream - 1) % 2 ? segment->focus_rows : segment->rows;
        record.lane_count = (uint8_t)__builtin_popcount(record.lanes);
        size_t words = (size_t)(record.rows - 1) * record.lane_count;
        RESERVE(log->pool, log->words, log->words.count + words + 1);
        if (!take_rows(header, tag, &record, log->words.items + record.data))
            break;
        log->words.count += words;
        PUSH(log->pool, log->records, record);
        ring->consumed += record.rows;
        __atomic_store_n(&ring->control->consumed, ring->consumed, __ATOMIC_RELEASE);
    }
    return true;
}

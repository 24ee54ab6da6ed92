/* Whether a record pass is sure to be the last, so that the program needn't wait for the analysis.
 *
 * The analysis goes back to the device for three reasons, and the log shows each in advance:
 *
 * - a load reads what the launch itself may have written, so that its writer must be found. That
 *   includes every atomic, whose starting value is read from memory;
 * - an element has no store, so that other launch shapes are tried;
 * - two stores meet at one address, so that their values must be logged to tell if they race.
 *
 * Any doubt keeps the launch held, which costs only time. */
#include <stdlib.h>

#include "tracer/round.h"

/* Sorting more stores than this would cost the program much of what it is to gain. */
enum { MAX_STORES = 1 << 20 };

struct scan {
    const struct round *round;
    struct pool pool;
    range_list stores;
};

/* False if some lane's access may need another pass. */
static bool scan_access(struct scan *scan, uint32_t record, uint32_t site) {
    const struct history *history = &scan->round->history;
    const struct ptx_instruction *instruction = &history->kernel->code.items[site];
    if (instruction->space != SPACE_GLOBAL && instruction->space != SPACE_GENERIC)
        return true;

    struct pass_range stored = scan->round->tracer->watch.stored;
    bool is_store = ptx_effect(instruction) == EFFECT_STORE;
    unsigned size = ptx_access_size(instruction);
    struct pass_range reaching = {stored.start - MIN(stored.start, size), stored.end};
    if (!is_store && instruction->space == SPACE_GLOBAL &&
        !history_may_start_in(history, record, site, reaching))
        return true;

    uint32_t lanes = history_executed(history, record, site);
    struct access accesses[WARP_SIZE];
    history_accesses(history, record, site, lanes, accesses);

    EACH_LANE(lane, lanes) {
        uint64_t start = accesses[lane].address;
        if (accesses[lane].space != SPACE_GLOBAL)
            continue;
        if (is_store)
            PUSH(&scan->pool, scan->stores, {start, start + size});
        else if (start < stored.end && stored.start < start + size)
            return false;
    }
    return scan->stores.count <= MAX_STORES;
}

static uint64_t total_size(range_list ranges) {
    uint64_t size = 0;
    EACH(range, ranges)
        size += range->end - range->start;
    return size;
}

static bool scan_log(void *context, struct failure *failure) {
    struct scan *scan = context;
    const struct history *history = &scan->round->history;
    (void)failure;

    for (uint32_t record = 0; record < history->log->records.count; record++)
        EACH(site, history_segment(history, record)->unshared)
            if (!scan_access(scan, record, *site))
                return false;

    /* Stores that overlap add up to more than their union does. */
    uint64_t stored_bytes = total_size(scan->stores);
    ranges_merge(&scan->stores);
    if (total_size(scan->stores) != stored_bytes)
        return false;

    if (scan->round->tracer->may_be_unwritten)
        return true;
    EACH(range, scan->round->watched)
        if (!ranges_hold(scan->stores, *range))
            return false;
    return true;
}

bool round_is_last(const struct round *round) {
    if (round->log.stops.count)
        return false;

    /* A texture fetch is a load too, but not among the accesses of the log. */
    EACH(instruction, round->history.kernel->code)
        if (ptx_texel_index(instruction))
            return false;

    struct scan scan = {.round = round};
    struct failure out_of_memory;

    bool is_last = failure_guard(scan_log, &scan, &out_of_memory);
    pool_release(&scan.pool);
    return is_last;
}

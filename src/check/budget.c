/* Which accesses the checks look at.
 *
 * Between two barriers, a tiled loop makes the same shared accesses each time round, so checking
 * one such epoch checks them all. Epochs are told apart by a hash of their shared accesses. Of the
 * accesses that remain, only the first ACCESS_BUDGET are checked, and the trace says so. */
#include "check/checks.h"

enum { ACCESS_BUDGET = 50000000 };

/* How far back a copy that is still in flight may have begun: 8 stages, with two barriers each. */
enum { PIPELINE_EPOCHS = 16 };

/* A row of the log is a base and a pattern of offsets for the lanes. Many rows share a pattern, so
 * `pattern_hashes` keeps the hash of each, with 0 for one that hasn't been needed yet. */
static uint64_t hash_row(const struct log *log, struct log_row row, uint64_t *pattern_hashes) {
    uint64_t *pattern_hash = &pattern_hashes[row.pattern];
    if (!*pattern_hash)
        *pattern_hash = hash_bytes(&log->patterns.items[row.pattern], sizeof(struct lane_words));
    return *pattern_hash + row.base;
}

/* The shared accesses of a segment whose rows tell where all of them went. Unrolled accesses take
 * their addresses from one row, so the first of those is enough. */
static index_list find_telling_sites(const struct history *history,
                                     const struct plan_segment *segment) {
    index_list sites = {0};
    uint32_t last_row = 0;

    EACH(site, segment->accesses) {
        if (history->kernel->code.items[*site].space != SPACE_SHARED)
            continue;
        const struct plan_site *planned = &history->log->plan->sites[*site];
        if (planned->guard_row || planned->address_row != last_row)
            PUSH(history->pool, sites, *site);
        last_row = planned->address_row;
    }
    return sites;
}

/* A hash of which lanes of a record accessed which shared addresses. */
static uint64_t hash_shared_accesses(const struct history *history, uint32_t index,
                                     index_list sites, uint64_t *pattern_hashes) {
    const struct log_record *record = history_record(history, index);
    uint64_t hash = hash_mix(hash_mix(record->segment, record->logged_warp), record->lanes);
    EACH_LANE(lane, history->stopped[index])
        hash = hash_mix(hash_mix(hash, lane), history_stop_site(history, index, lane));

    EACH(site, sites) {
        const struct plan_site *planned = &history->log->plan->sites[*site];
        if (planned->guard_row)
            hash = hash_mix(hash, history_executed(history, index, *site));
        if (planned->address_row) {
            struct log_row row = log_row(history->log, record, planned->address_row);
            hash = hash_mix(hash, hash_row(history->log, row, pattern_hashes));
        }
    }
    return hash;
}

/* Whether a record neither accesses memory nor orders anything. A loop that spins at an mbarrier
 * makes these, and how many is luck. */
static bool is_idle(const struct history *history, uint32_t record) {
    const struct plan_segment *segment = history_segment(history, record);
    if (segment->accesses.count || segment->arrives)
        return false;

    enum ptx_opcode last = history->kernel->code.items[segment->end - 1].opcode;
    return last == OP_BRA || (last == OP_MBARRIER_TRY && !history_passed_wait(history, record));
}

/* A hash for each epoch of each recorded block. */
static uint64_t **hash_epochs(const struct history *history) {
    const struct log *log = history->log;

    uint64_t **hashes = NEW(history->pool, uint64_t *, log->blocks.count);
    for (size_t slot = 0; slot < log->blocks.count; slot++)
        hashes[slot] = NEW(history->pool, uint64_t, history->blocks[slot].clocks.count);

    index_list *telling_sites = NEW(history->pool, index_list, log->plan->segments.count);
    for (size_t i = 0; i < log->plan->segments.count; i++)
        telling_sites[i] = find_telling_sites(history, &log->plan->segments.items[i]);

    /* The records' hashes are added, because the order in which warps were logged is luck. */
    uint64_t *pattern_hashes = NEW(history->pool, uint64_t, log->patterns.count);
    for (uint32_t record = 0; record < log->records.count; record++) {
        if (is_idle(history, record))
            continue;

        uint32_t slot = history_slot(history, record);
        uint32_t epoch = history->epochs[record];
        index_list sites = telling_sites[history_record(history, record)->segment];
        hashes[slot][epoch] += hash_shared_accesses(history, record, sites, pattern_hashes);
    }
    return hashes;
}

/* Whether a wait covers a copy depends on the groups that were committed in the epochs before. The
 * last round of a pipeline reads just as an earlier one did, but with no newer group in flight. */
static void mix_in_earlier_epochs(const struct history *history, uint64_t **hashes) {
    for (size_t slot = 0; slot < history->log->blocks.count; slot++) {
        uint64_t *own = hashes[slot];
        for (size_t epoch = history->blocks[slot].clocks.count; epoch--;)
            for (size_t back = 1; back <= MIN(epoch, PIPELINE_EPOCHS); back++)
                own[epoch] = hash_mix(own[epoch], own[epoch - back]);
    }
}

static bool has_async_copies(const struct ptx_kernel *kernel) {
    EACH(instruction, kernel->code)
        if (instruction->is_async)
            return true;
    return false;
}

static void find_repeats(struct checker *checker) {
    const struct history *history = checker->history;
    size_t record_count = history->log->records.count;
    uint64_t **hashes = hash_epochs(history);
    if (has_async_copies(history->kernel))
        mix_in_earlier_epochs(history, hashes);

    struct map first_epochs = {0}; /* by a block's slot and a hash */
    checker->is_repeat = NEW(history->pool, bool, record_count);

    /* The same accesses may be in order in one phase of an mbarrier, and not in the next. */
    EACH(instruction, history->kernel->code)
        if (instruction->signals_mbarrier)
            return;
    for (uint32_t record = 0; record < record_count; record++) {
        uint32_t slot = history_slot(history, record);
        uint32_t epoch = history->epochs[record];

        uint32_t *first = map_slot(history->pool, &first_epochs, slot, hashes[slot][epoch]);
        *first = MIN(*first, epoch);
        checker->is_repeat[record] = *first != epoch;
    }
}

static void spend_budget(struct checker *checker) {
    const struct history *history = checker->history;
    checker->checked = 0;
    checker->unchecked = 0;
    checker->record_end = 0;

    uint64_t spent = 0;
    for (uint32_t record = 0; record < history->log->records.count; record++) {
        const index_list *accesses = &history_segment(history, record)->accesses;
        uint64_t lane_count = history_record(history, record)->lane_count;
        if (spent >= ACCESS_BUDGET) {
            checker->unchecked += lane_count * accesses->count;
            continue;
        }

        /* A repeat counts as checked, and costs nothing. */
        checker->record_end = record + 1;
        checker->checked += lane_count * accesses->count;
        spent += lane_count * checker_new_accesses(checker, record)->count;
    }
}

void budget_plan(struct checker *checker) {
    find_repeats(checker);
    spend_budget(checker);
}

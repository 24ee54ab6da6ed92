/* Indexes a log by warp and by segment, and says from that where each thread went. */
#include "history/history.h"

#include "base/search.h"
#include "history/sync.h"

size_t list_count_below(const index_list *list, uint32_t value) {
    size_t i;
    LOWER_BOUND(i, list->count, list->items[i] < value);
    return i;
}

static void index_by_segment(struct history *history, uint32_t index) {
    const struct log_record *record = history_record(history, index);
    uint32_t *list =
        map_slot(history->pool, &history->by_segment, record->logged_warp, record->segment);

    if (*list == NONE) {
        *list = (uint32_t)history->record_lists.count;
        PUSH(history->pool, history->record_lists, {0});
    }
    PUSH(history->pool, history->record_lists.items[*list], index);
}

/* A branch's outcome isn't logged: it shows in where each lane's next record starts. The lanes of
 * one record may come from several earlier ones, where a warp converges. */
static void note_jumps(struct history *history, const struct log_record *record) {
    const index_list *earlier = &history->logged_warps[record->logged_warp].records;
    uint32_t lanes = record->lanes;

    for (size_t i = earlier->count; lanes && i--;) {
        const struct log_record *previous = history_record(history, earlier->items[i]);
        if (previous->segment + 1 != record->segment)
            history->jumped[earlier->items[i]] |= lanes & previous->lanes;
        lanes &= ~previous->lanes;
    }
}

static void index_record(struct history *history, uint32_t index) {
    const struct log_record *record = history_record(history, index);

    index_by_segment(history, index);
    note_jumps(history, record);
    PUSH(history->pool, history->logged_warps[record->logged_warp].records, index);
}

static void note_stop(struct history *history, struct log_stop stop) {
    struct instance last = history_thread_before(history, stop.logged_warp, stop.lane, stop.record);
    if (!instance_exists(last))
        return;

    history->stopped[last.record] |= 1U << stop.lane;
    *map_slot(history->pool, &history->stop_sites, last.record, stop.lane) = stop.site;
}

void history_open(struct pool *pool, const struct log *log, const struct launch *launch,
                  struct history *history) {
    *history = (struct history){
        .pool = pool,
        .log = log,
        .facts = log->plan->facts,
        .kernel = log->plan->facts->kernel,
        .launch = launch,
        .epochs = NEW(pool, uint32_t, log->records.count),
        .stopped = NEW(pool, uint32_t, log->records.count),
        .jumped = NEW(pool, uint32_t, log->records.count),
        .logged_warps = NEW(pool, struct logged_warp, log->blocks.count * WARP_SIZE),
        .blocks = NEW(pool, struct block_history, log->blocks.count),
    };
    history->has_releases = sync_kernel_has_releases(history->kernel);
    sync_find_peers(history);
}

void history_index(struct history *history) {
    const struct log *log = history->log;
    for (uint32_t i = 0; i < log->records.count; i++)
        index_record(history, i);
    EACH(stop, log->stops)
        note_stop(history, *stop);

    sync_scan_log(history);
}

uint32_t history_stop_site(const struct history *history, uint32_t record, uint32_t lane) {
    return map_get(&history->stop_sites, record, lane);
}

uint32_t history_reached(const struct history *history, uint32_t record, uint32_t site) {
    uint32_t lanes = history_record(history, record)->lanes;
    EACH_LANE(lane, history->stopped[record])
        if (history_stop_site(history, record, lane) <= site)
            lanes &= ~(1U << lane);
    return lanes;
}

/* Those of some lanes for which the log doesn't say that a site's guard failed. */
static uint32_t lanes_passing_guard(const struct history *history, uint32_t index, uint32_t site,
                                    uint32_t lanes) {
    const struct log_record *record = history_record(history, index);
    const struct ptx_instruction *instruction = &history->kernel->code.items[site];
    uint32_t row = history->log->plan->sites[site].guard_row;
    if (!row)
        return lanes;

    /* An instruction that waits logs its guard as the thread arrives, in the previous record. */
    bool is_departure = plan_waits(instruction) && history_segment(history, index)->end != site;

    if (!is_departure) {
        if (row >= record->rows)
            return lanes;
        struct log_row guards = log_row(history->log, record, row);
        const uint32_t *pattern = history->log->patterns.items[guards.pattern].lanes;
        uint32_t failing = instruction->guard_negated - guards.base;
        EACH_LANE(lane, lanes)
            lanes &= ~((uint32_t)(pattern[lane] == failing) << lane);
        return lanes;
    }

    EACH_LANE(lane, lanes) {
        struct instance arrival = history_thread_before(history, record->logged_warp, lane, index);
        const struct log_record *holder = history_record(history, arrival.record);
        if (row < holder->rows &&
            log_word(history->log, holder, row, lane) == instruction->guard_negated)
            lanes &= ~(1U << lane);
    }
    return lanes;
}

static uint32_t executed_among(const struct history *history, uint32_t record, uint32_t site,
                               uint32_t among) {
    const struct ptx_instruction *instruction = &history->kernel->code.items[site];
    uint32_t lanes = history_reached(history, record, site) & among;

    if (instruction->guard == NONE)
        return lanes;
    if (instruction->opcode == OP_BRA)
        return lanes & history->jumped[record];
    return lanes_passing_guard(history, record, site, lanes);
}

uint32_t history_executed(const struct history *history, uint32_t record, uint32_t site) {
    return executed_among(history, record, site, UINT32_MAX);
}

bool history_was_executed(const struct history *history, struct instance instance) {
    return executed_among(history, instance.record, instance.site, 1U << instance.lane) != 0;
}

static bool was_reached(const struct history *history, struct instance instance) {
    return history_reached(history, instance.record, instance.site) >> instance.lane & 1;
}

/* was_reached or history_was_executed. */
typedef bool instance_test(const struct history *history, struct instance instance);

static struct instance find_last_instance(const struct history *history, struct instance before,
                                          uint32_t site, instance_test *counts) {
    const struct log_record *record = history_record(history, before.record);
    uint32_t segment = history->log->plan->sites[site].segment;
    uint32_t lane = before.lane;

    bool is_earlier_in_record = segment == record->segment && site < before.site;
    if (is_earlier_in_record && counts(history, instance_at(before.record, site, lane)))
        return instance_at(before.record, site, lane);

    uint32_t list = map_get(&history->by_segment, record->logged_warp, segment);
    if (list == NONE)
        return NO_INSTANCE;

    const index_list *records = &history->record_lists.items[list];
    for (size_t i = list_count_below(records, before.record); i--;) {
        uint32_t earlier = records->items[i];
        bool has_lane = history_record(history, earlier)->lanes >> lane & 1;
        if (has_lane && counts(history, instance_at(earlier, site, lane)))
            return instance_at(earlier, site, lane);
    }
    return NO_INSTANCE;
}

struct instance history_last_execution(const struct history *history, struct instance before,
                                       uint32_t site) {
    return find_last_instance(history, before, site, history_was_executed);
}

struct instance history_last_visit(const struct history *history, struct instance before,
                                   uint32_t site) {
    return find_last_instance(history, before, site, was_reached);
}

struct instance history_thread_before(const struct history *history, uint32_t logged_warp,
                                      uint32_t lane, uint32_t record) {
    const index_list *records = &history->logged_warps[logged_warp].records;
    for (size_t i = list_count_below(records, record); i--;) {
        uint32_t earlier = records->items[i];
        if (history_record(history, earlier)->lanes >> lane & 1)
            return instance_at(earlier, history_segment(history, earlier)->end, lane);
    }
    return NO_INSTANCE;
}

bool history_block_entered(const struct history *history, uint32_t slot, uint32_t site) {
    uint32_t segment = history->log->plan->sites[site].segment;
    for (uint32_t warp = 0; warp < WARP_SIZE; warp++)
        if (map_get(&history->by_segment, slot * WARP_SIZE + warp, segment) != NONE)
            return true;
    return false;
}

/* The scan's loop over the log. */
#include "history/sync.h"

const struct clock *sync_join_clocks(const struct sync_scan *scan,
                                     const struct clock *const clocks[WARP_SIZE], uint32_t lanes,
                                     const struct clock *clock) {
    const struct clock *previous = NULL;

    /* Neighbouring lanes nearly always share a clock, which need be joined only once. */
    EACH_LANE(lane, lanes) {
        if (clocks[lane] != previous) {
            previous = clocks[lane];
            clock = clock_join(scan->pool, clock, previous, scan->now);
        }
    }
    return clock;
}

const struct clock *sync_join_lanes(const struct sync_scan *scan, uint32_t logged_warp,
                                    uint32_t lanes, const struct clock *clock) {
    return sync_join_clocks(scan, sync_warp(scan, logged_warp)->clocks, lanes, clock);
}

void sync_set_clock(struct sync_scan *scan, uint32_t logged_warp, uint32_t lanes,
                    const struct clock *clock, uint32_t record) {
    struct warp_state *warp = sync_warp(scan, logged_warp);
    EACH_LANE(lane, lanes)
        warp->clocks[lane] = clock;

    PUSH(scan->pool, scan->history->logged_warps[logged_warp].syncs,
         {.record = record, .lanes = lanes, .clock = clock});
}

/* The record at hand ends just before an instruction that waits. */
static void arrive(struct sync_scan *scan, uint32_t site) {
    enum ptx_effect effect = ptx_effect(&scan->history->kernel->code.items[site]);
    if (effect == EFFECT_WARP || effect == EFFECT_MATRIX)
        sync_arrive_at_warp_operation(scan, site);
    else if (effect == EFFECT_BARRIER)
        sync_arrive_at_barrier(scan, site);
}

/* The plan ends a segment at every instruction that bears on order, so only the last can. */
static void pass_last_instruction(struct sync_scan *scan, uint32_t site) {
    struct history *history = scan->history;
    const struct ptx_instruction *instruction = &history->kernel->code.items[site];
    enum ptx_effect effect = ptx_effect(instruction);
    struct logged_warp *warp = &history->logged_warps[history_logged_warp(history, scan->now)];

    if (effect == EFFECT_COPY_STEP || ptx_signals_copies(instruction))
        PUSH(scan->pool, warp->copy_steps, scan->now);

    bool returns_from_entry = instruction->opcode == OP_RET && instruction->function == 0;
    if (instruction->opcode == OP_EXIT || returns_from_entry)
        warp->ended |= history_executed(history, scan->now, site);
    else if (effect == EFFECT_SIGNAL)
        sync_pass_mbarrier(scan, site);
    else if (instruction->opcode == OP_CLUSTER_ARRIVE || instruction->opcode == OP_CLUSTER_WAIT)
        sync_pass_cluster_barrier(scan, site);
    else if (effect == EFFECT_FENCE)
        sync_pass_fence(scan, site);
    else if (ptx_is_strong(instruction))
        sync_pass_strong_access(scan, site);
}

static void scan_record(struct sync_scan *scan) {
    struct history *history = scan->history;
    const struct log_record *record = history_record(history, scan->now);
    const struct warp_state *warp = sync_warp(scan, record->logged_warp);

    /* That these lanes run at all shows that whatever they waited for is over. */
    if (record->lanes & warp->reading)
        sync_finish_reads(scan);
    if (record->lanes & warp->at_warp_operation)
        sync_leave_warp_operations(scan);
    if (record->lanes & warp->at_barrier)
        sync_leave_barriers(scan);
    if (record->lanes & warp->at_cluster_barrier)
        sync_leave_cluster_barrier(scan);

    const struct block_history *block = &history->blocks[history_slot(history, scan->now)];
    history->epochs[scan->now] = (uint32_t)block->clocks.count - 1;

    const struct plan_segment *segment = history_segment(history, scan->now);
    if (segment->arrives)
        arrive(scan, segment->end);
    else
        pass_last_instruction(scan, segment->end - 1);
}

void sync_scan_log(struct history *history) {
    struct pool *pool = history->pool;
    struct sync_scan scan = {
        .history = history,
        .pool = pool,
        .blocks = NEW(pool, struct block_state, history->log->blocks.count),
        .has_wide_tiles = sync_kernel_has_wide_tiles(history->kernel),
    };
    polls_find(history);

    uint32_t slot_count = (uint32_t)history->log->blocks.count;
    if (slot_count < launch_volume(history->launch->shape.grid))
        scan.unrecorded = clock_add(pool, NULL, clock_unrecorded(), 0);

    /* Each block starts in epoch 0, knowing nothing. */
    size_t warp_count = (launch_volume(history->launch->shape.block) + WARP_SIZE - 1) / WARP_SIZE;
    for (uint32_t slot = 0; slot < slot_count; slot++) {
        scan.blocks[slot].warps = NEW(pool, struct warp_state, warp_count);
        PUSH(pool, history->blocks[slot].clocks, NULL);
        PUSH(pool, history->blocks[slot].epoch_starts, 0);
    }

    for (scan.now = 0; scan.now < history->log->records.count; scan.now++)
        scan_record(&scan);
}

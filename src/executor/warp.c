/* Runs one warp for a turn: chooses lanes that are at the same op, and takes them on together. */
#include "executor/machine.h"

enum { TURN = 4096 }; /* backward branches */

struct path {
    uint32_t op, lanes;
    uint32_t join; /* the next op at which other lanes are ready */
};

static void park(struct warp *warp, uint32_t lanes, uint32_t op) {
    for (uint32_t lane = 0; lane < WARP_SIZE; lane++)
        warp->next[lane] = lanes >> lane & 1 ? op : warp->next[lane];
}

static uint32_t lowest_op(const struct warp *warp, uint32_t lanes, uint32_t floor) {
    uint32_t lowest = NONE;
    EACH_LANE(lane, lanes)
        lowest = warp->next[lane] >= floor ? MIN(lowest, warp->next[lane]) : lowest;
    return lowest;
}

static struct path choose_path(struct warp *warp, uint32_t ready) {
    struct path path = {.op = lowest_op(warp, ready, warp->resume_above)};
    if (path.op == NONE)
        path.op = lowest_op(warp, ready, warp->resume_above = 0);
    for (uint32_t lane = 0; lane < WARP_SIZE; lane++)
        path.lanes |= (uint32_t)(warp->next[lane] == path.op) << lane;
    path.lanes &= ready;
    path.join = lowest_op(warp, ready & ~path.lanes, path.op);
    return path;
}

static void jump_by_table(struct warp *warp, const struct op *op, uint32_t lanes) {
    const struct program *program = warp->block->program;
    const struct ptx_instruction *table = &program->kernel.code.items[op->offset];
    EACH_LANE(lane, lanes) {
        uint64_t index = row_get(warp, op->in[0], lane);
        if (index + 1 < table->operand_count)
            warp->next[lane] =
                program->op_of[program->kernel.labels.items[table->operands[index + 1].index]];
        else
            warp_fail(warp, op, lane, FAULT_TRAP, "a jump outside its table");
    }
}

/* The lanes' next op has been set to the one after this. */
static void take_control(struct warp *warp, const struct op *op, uint32_t lanes) {
    switch (op->control) {
    case CONTROL_BRANCH: park(warp, lanes, (uint32_t)op->offset); break;
    case CONTROL_TABLE: jump_by_table(warp, op, lanes); break;
    case CONTROL_CALL: call_enter(warp, op, lanes); break;
    case CONTROL_RETURN: call_return(warp, op, lanes); break;
    case CONTROL_WARP: sync_arrive_warp(warp, op, lanes); break;
    case CONTROL_BARRIER: sync_arrive_barrier(warp, op, lanes); break;
    default: sync_exit(warp, lanes);
    }
}

/* Runs until the lanes part, wait or meet others, or the turn is used up. */
static void run_path(struct warp *warp, struct path path, int *turn) {
    const struct op *ops = warp->block->program->ops.items;
    const bool *has_failed = &warp->block->has_failed;
    while (path.op < path.join && !*has_failed) {
        const struct op *op = &ops[path.op++];
        uint32_t lanes = op->is_guarded ? path.lanes & row_mask(warp, op->guard) : path.lanes;
        if (!lanes)
            continue;
        if (op->run) {
            op->run(warp, op, lanes);
            continue;
        }
        bool is_branch = op->control == CONTROL_BRANCH;
        if (op->control == CONTROL_TABLE || (is_branch && op->offset < path.op))
            *turn = warp->is_waiting ? 0 : *turn - 1;
        if (is_branch && lanes == path.lanes && *turn > 0) {
            path.op = (uint32_t)op->offset;
            continue;
        }
        park(warp, path.lanes, path.op);
        take_control(warp, op, lanes);
        /* Lanes that spin may be waiting for others of this warp, which must get a turn. */
        warp->is_polling |= *turn <= 0 && warp->has_read_others;
        if (*turn <= 0)
            warp->resume_above = warp->is_waiting || warp->is_polling ? path.op : 0;
        return;
    }
    park(warp, path.lanes, path.op);
}

bool warp_run(struct warp *warp) {
    bool ran = false;
    warp->is_waiting = warp->is_polling = warp->has_read_others = false;
    for (int turn = TURN; turn > 0 && !warp->block->has_failed; ran = true) {
        uint32_t ready = warp->live & ~warp->at_barrier & ~warp->at_warp_op;
        if (!ready)
            break;
        run_path(warp, choose_path(warp, ready), &turn);
    }
    return ran;
}

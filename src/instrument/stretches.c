/* Which segments share a reservation. To reserve costs the device an atomic and ptxas a call, and a
 * kernel that guards each load with a branch has a segment for every few instructions. */
#include "instrument/plan.h"
#include "ring.h"

/* The lowest and highest of some segments. It is empty if the first is the greater. */
struct extent {
    uint32_t lowest;
    uint32_t highest;
};

/* For each segment, those from which control comes to it, and those to which it goes. */
struct jumps {
    struct extent *from;
    struct extent *to;
};

static void extend(struct extent *extent, uint32_t segment) {
    extent->lowest = MIN(extent->lowest, segment);
    extent->highest = MAX(extent->highest, segment);
}

static struct jumps find_jumps(struct pool *pool, const struct plan *plan) {
    struct jumps jumps = {.from = NEW(pool, struct extent, plan->segments.count),
                          .to = NEW(pool, struct extent, plan->segments.count)};
    for (size_t i = 0; i < plan->segments.count; i++) {
        jumps.from[i].lowest = NONE;
        jumps.to[i].lowest = NONE;
    }

    const struct ptx_block *outside = &LAST(plan->facts->blocks);
    EACH(block, plan->facts->blocks) {
        EACH(index, block->successors) {
            const struct ptx_block *successor = &plan->facts->blocks.items[*index];
            if (successor == outside)
                continue;

            uint32_t from = plan->sites[block->end - 1].segment;
            uint32_t to = plan->sites[successor->first].segment;
            extend(&jumps.from[to], from);
            extend(&jumps.to[from], to);
        }
    }
    return jumps;
}

/* Whether it ends in a branch, or only because the next segment starts. Any other end may order the
 * thread with others, or leave the function, and its record keeps a reservation to itself. */
static bool ends_plainly(const struct plan *plan, const struct plan_segment *segment) {
    if (segment->first == segment->end)
        return true;

    const struct ptx_instruction *last = &plan->facts->kernel->code.items[segment->end - 1];
    return last->opcode == OP_BRA || !plan_ends_segment(last);
}

/* Whether the lanes that have run the segments from `first` on may go on to `next` with no new
 * reservation: they wait for nothing, and no others can join them there. */
static bool may_go_on(const struct plan *plan, const struct jumps *jumps, uint32_t first,
                      uint32_t next) {
    const struct plan_segment *before = &plan->segments.items[next - 1];
    if (before->arrives || !ends_plainly(plan, before) ||
        !ends_plainly(plan, &plan->segments.items[next]))
        return false;

    bool loops = jumps->to[next - 1].lowest < next;
    bool has_other_entry = jumps->from[next].lowest < first || jumps->from[next].highest >= next;
    return !loops && !has_other_entry;
}

/* The last segment of the longest stretch that starts at `first`. */
static uint32_t find_last(const struct plan *plan, const struct jumps *jumps, uint32_t first,
                          uint32_t max_segments) {
    uint32_t end = MIN(first + max_segments, (uint32_t)plan->segments.count);
    unsigned rows = RING_PATH_ROW + plan->segments.items[first].focus_rows;
    uint32_t furthest_jump = 0;
    uint32_t last = first;

    for (uint32_t next = first + 1; next < end && may_go_on(plan, jumps, first, next); next++) {
        rows += plan->segments.items[next].focus_rows - 1U;
        if (rows > RING_LONGEST_RESERVATION)
            break;

        furthest_jump = MAX(furthest_jump, jumps->to[next - 1].highest);
        if (furthest_jump <= next)
            last = next;
    }
    return last;
}

/* Each record but the last has room for the rows of the focus, so all warps find it in one place.
 */
static void add_stretch(struct pool *pool, struct plan *plan, uint32_t first, uint32_t last) {
    struct plan_stretch stretch = {.first = first, .count = last - first + 1};
    unsigned row_before = stretch.count > 1 ? RING_PATH_ROW : 0;

    for (uint32_t i = first; i <= last; i++) {
        struct plan_segment *segment = &plan->segments.items[i];
        segment->stretch = (uint32_t)plan->stretches.count;
        segment->row_before = (uint16_t)row_before;

        stretch.rows = (uint16_t)(row_before + segment->rows);
        stretch.focus_rows = (uint16_t)(row_before + segment->focus_rows);
        row_before += segment->focus_rows - 1U;
    }
    PUSH(pool, plan->stretches, stretch);
}

void plan_find_stretches(struct pool *pool, struct plan *plan, uint32_t max_segments) {
    struct jumps jumps = find_jumps(pool, plan);
    plan->stretches.count = 0;

    for (uint32_t first = 0; first < plan->segments.count;) {
        uint32_t last = find_last(plan, &jumps, first, max_segments);
        add_stretch(pool, plan, first, last);
        first = last + 1;
    }
}

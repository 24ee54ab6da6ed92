/* Barriers that only part of a block reaches. */
#include "check/checks.h"

/* The test by which one thread kept away from the barrier where another waits. */
static struct moment test_that_skipped(const struct history *history, struct moment waiter,
                                       struct moment other) {
    const struct block_history *block = &history->blocks[history_slot(history, other.record)];
    return decision_that_skipped(history, waiter.site,
                                 block->epoch_starts.items[history->epochs[other.record]], other);
}

/* A thread that has ended counts as arriving, so an early return is a fault only if the others
 * then miss its work. */
static bool has_consequences(const struct inquiry *inquiry) {
    EACH(event, inquiry->trace->events)
        if (event->kind == EVENT_UNWRITTEN && event->tensor != NONE &&
            inquiry->trace->tensors.items[event->tensor].space == SPACE_SHARED)
            return true;
    return trace_finding(inquiry->trace, "race");
}

/* Whether the ended thread had last stored to shared memory less than the one that waits. */
static bool left_work_undone(const struct history *history, struct odd_barrier odd) {
    for (uint32_t site = 0; site < history->kernel->code.count; site++) {
        const struct ptx_instruction *store = &history->kernel->code.items[site];
        struct moment done = store->opcode == OP_ST && ptx_is_access(store)
                                 ? history_last_execution(history, odd.waiter, site)
                                 : NO_MOMENT;
        if (moment_exists(done) && history_access(history, done).space == SPACE_SHARED &&
            !moment_exists(history_last_visit(history, odd.other, site)))
            return true;
    }
    return false;
}

/* Whole warps may meet at two barriers, one in each arm of a test, as when some fill a tile while
 * others use one. That is sound while neither ever takes the other's, and nothing races. */
static bool is_division_of_labour(const struct history *history, struct odd_barrier odd) {
    struct moment pair[] = {odd.waiter, odd.other};
    bool is_sound = true;
    for (int i = 0; i < 2; i++) {
        const struct log_record *record = history_record(history, pair[i].record);
        struct moment end = history_thread_before(history, record->stream, pair[i].lane, NONE);
        is_sound &= !moment_exists(history_last_visit(history, end, pair[1 - i].site)) &&
                    odd.waiter_count % WARP_SIZE == 0 &&
                    record->stream != history_record(history, pair[1 - i].record)->stream;
    }
    return is_sound;
}

static void report(struct inquiry *inquiry, struct odd_barrier odd) {
    const struct history *history = inquiry->history;
    struct moment test = test_that_skipped(history, odd.waiter, odd.other);
    struct moment reverse =
        odd.other_ended ? NO_MOMENT : test_that_skipped(history, odd.other, odd.waiter);
    if (moment_exists(reverse) && (!moment_exists(test) || moment_precedes(reverse, test))) {
        odd = (struct odd_barrier){odd.other, odd.waiter, false, 0};
        test = reverse;
    }
    bool returned_early = odd.other_ended && left_work_undone(history, odd);
    struct text message = {.pool = inquiry->trace->pool};
    text_add(&message, "only part of the block reaches this barrier: %s waits at %s, but %s ",
             inquiry_thread_text(inquiry, odd.waiter), inquiry_line_text(inquiry, odd.waiter),
             inquiry_thread_text(inquiry, odd.other));
    if (odd.other_ended)
        text_add(&message,
                 "%s; every thread must stay to do its part and call __syncthreads(), so guard "
                 "only its loads and stores",
                 returned_early ? "has already returned" : "skips it and ends");
    else
        text_add(&message,
                 "skips it and waits at %s; every thread must call the same __syncthreads(), so "
                 "move it out of the condition",
                 inquiry_line_text(inquiry, odd.other));
    /* A test that differs because of a race is that race's symptom. */
    bool follows_race = false;
    EACH(finding, inquiry->trace->findings)
        follows_race |= !strcmp(finding->kind, "race") && moment_exists(test) &&
                        decision_reads_memory(history, test);
    struct finding *finding = inquiry_report(
        inquiry, "divergent-barrier",
        follows_race || (!odd.other_ended && is_division_of_labour(history, odd)) ? WEIGHT_FAILURE
                                                                                  : WEIGHT_BARRIER,
        NONE, message.items);
    inquiry_place(inquiry, finding, returned_early ? test : NO_MOMENT, "test that skipped it");
    inquiry_place(inquiry, finding, odd.waiter, "barrier");
    inquiry_place(inquiry, finding, test, "test that skipped it");
    inquiry_place(inquiry, finding, odd.other_ended ? NO_MOMENT : odd.other,
                  "barrier where the others wait");
}

/* After one odd barrier the block is out of step, so only the first says anything. */
void check_barriers(struct inquiry *inquiry) {
    bool is_consequential = has_consequences(inquiry);
    for (size_t slot = 0; slot < inquiry->history->log->blocks.count; slot++) {
        EACH(odd, inquiry->history->blocks[slot].odd_barriers) {
            if (is_consequential ||
                (!odd->other_ended && !is_division_of_labour(inquiry->history, *odd))) {
                report(inquiry, *odd);
                return;
            }
        }
    }
}

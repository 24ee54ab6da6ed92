/* The order of the work on one launch: watch, record, slice and check, and again while the slices
 * lead to loads of what the launch itself wrote. */
#include "tracer/round.h"

enum {
    MAX_WIDENINGS = 8,
    NARROW_WIDENINGS = 4,   /* these watch only what the slices have loaded */
    EVENTS_PER_BLOCK = 256, /* of --max-events, for each block that may be recorded */
    SMALLEST_BLOCK_LIMIT = 64
};

/* Why every slice of this round is incomplete, or null. */
static const char *find_round_gap(const struct round *round) {
    if (round->tracer->is_hung)
        return "the kernel did not finish";
    return round->record.cut_reason ? round->record.cut_reason : round->gap;
}

/* Why the log may lack a store that the program's own launch would make, or null. */
static const char *find_reason_for_no_store(struct round *round) {
    const struct pass_result *watch = &round->tracer->watch;
    const struct ptx_kernel *kernel = round->history.kernel;
    struct trace *trace = &round->tracer->trace;

    if (watch->fault_count)
        return "no thread wrote it before a fault stopped the kernel";
    if (watch->hits.count && !round->record.hits.count)
        return "one replay wrote it and the next didn't, which suggests a race";

    for (uint32_t site = 0; site < kernel->code.count; site++)
        if (ptx_writes_unseen(&kernel->code.items[site]))
            return pool_format(trace->pool, "%s: tigertail can't follow a value through %s",
                               trace_site_text(trace, evidence_site(&round->evidence, site)),
                               kernel->code.items[site].mnemonic);
    return NULL;
}

static void index_log(struct round *round) {
    if (round->is_indexed)
        return;

    tracer_announce(round->tracer, "ordering the log");
    history_index(&round->history);
    stores_index(&round->history, &round->evidence.stores);
    round->is_indexed = true;
}

static void slice_elements(struct round *round) {
    struct tracer *tracer = round->tracer;
    struct trace *trace = &tracer->trace;
    int64_t max_events = tracer->options->max_events;
    const char *gap = find_round_gap(round);
    index_log(round);

    tracer_announce(tracer, "slicing");
    round_start_trace(round);
    for (size_t i = 0; i < trace->elements.count; i++) {
        struct element *element = &trace->elements.items[i];
        round->evidence.max_events = (uint64_t)MAX(max_events - (int64_t)trace->events.count, 1);
        slice_element(&round->evidence, element);

        /* Only --follow asks for more elements than this, and it has no use for their formulas. */
        if (i < MAX_ELEMENTS)
            slice_annotate(&round->evidence, element);

        if (gap)
            element->gap = gap;
        else if (element->root == NONE && !element->gap)
            element->gap = find_reason_for_no_store(round);
    }
    round->evidence.max_events = (uint64_t)max_events;
}

static void check_log(struct round *round) {
    struct tracer *tracer = round->tracer;
    struct checker *checker = &round->checker;

    tracer_announce(tracer, "checking races and bounds");
    checker->evidence = &round->evidence;
    checker->watch = &tracer->watch;
    checker->record = &round->record;
    checker->call_site = tracer->trace.launches.items[0].site;
    checker->host_site = round_host_site;
    check_launch(checker);
}

/* The first element that nothing wrote, if that is still to be looked into; or NONE. */
static uint32_t find_missing_store(const struct round *round) {
    const struct tracer *tracer = round->tracer;
    if (tracer->may_be_unwritten || round->checker.missing_stores.count)
        return NONE;

    for (uint32_t i = 0; i < tracer->plan.elements.count; i++) {
        const struct element *element = &tracer->trace.elements.items[i];
        if (element->root == NONE && !element->gap)
            return i;
    }
    return NONE;
}

/* Sets `*has_news` if that has added a block to record. */
static bool probe_missing_store(struct round *round, uint32_t element, bool *has_news,
                                struct failure *failure) {
    struct tracer *tracer = round->tracer;
    struct missing_store missing = {.element = element};
    uint64_t nearest = 0;
    if (!missing_store_probe(tracer, &missing, &nearest, failure) ||
        !replay_undo(&tracer->replay, failure))
        return false;
    PUSH(&tracer->pool, round->checker.missing_stores, missing);

    /* The test that kept the store away is in the block that came nearest, or in the next. */
    *has_news = round_add_block(round, nearest, 0);
    if (nearest + 1 < launch_volume(tracer->launch.shape.grid))
        *has_news |= round_add_block(round, nearest + 1, 0);
    return true;
}

static bool slice_and_check(struct round *round, struct failure *failure) {
    slice_elements(round);

    uint32_t unwritten = find_missing_store(round);
    bool has_news = false;
    if (unwritten != NONE && !probe_missing_store(round, unwritten, &has_news, failure))
        return false;
    if (has_news) {
        if (!round_record(round, failure))
            return false;
        slice_elements(round);
    }

    check_log(round);
    return true;
}

static bool watch_addresses(struct round *round, struct failure *failure) {
    ranges_merge(&round->watched);
    return tracer_watch(round->tracer, (struct pass_request){.watched = round->watched},
                        &round->tracer->watch, failure);
}

/* Watches the addresses that the last analysis asked for too, and analyses again. */
static bool widen(struct round *round, struct failure *failure) {
    struct tracer *tracer = round->tracer;
    EACH(range, round->evidence.unwatched)
        PUSH(&tracer->pool, round->watched, *range);
    if (!watch_addresses(round, failure))
        return false;

    /* With no new writer, the log that we have is now known to be enough. */
    bool has_news = round_add_writers(round, &tracer->watch);
    bool is_ready = has_news ? round_record(round, failure) : replay_undo(&tracer->replay, failure);
    return is_ready && slice_and_check(round, failure);
}

static bool has_cut_slice(const struct trace *trace) {
    EACH(element, trace->elements)
        if (element->gap)
            return true;
    return false;
}

/* A block that works in global memory, as a scan or a table of a recurrence may, shows only one
 * more step with each widening. Watching all that it stores shows them all. */
static void watch_own_stores(struct round *round) {
    const struct stores *stores = &round->evidence.stores;
    for (uint32_t i = 0; i < stores->starts[stores->cells.count]; i++) {
        struct instance store = stores->instances[i];
        struct access access = history_access(&round->history, store);
        unsigned size = ptx_access_size(history_instruction(&round->history, store));
        if (access.space == SPACE_GLOBAL)
            PUSH(&round->tracer->pool, round->watched, {access.address, access.address + size});
    }
}

/* Records the elements' writers, or else the blocks that stand for the whole grid. */
static bool record_first_blocks(struct round *round, struct failure *failure) {
    round_add_writers(round, &round->tracer->watch);
    round_add_blocks_to_check(round);

    if (!round->grid.is_wanted) {
        if (!round->blocks.count)
            round_add_block(round, 0, 0);
        return round_record(round, failure);
    }

    bool has_news = false;
    if (!grid_screen(round, failure) || !round_record(round, failure) ||
        !grid_add_remaining(round, &has_news, failure))
        return false;
    return !has_news || round_record(round, failure);
}

/* Blocks of one pattern have the same conflicts, but two stores that write equal values in one of
 * them may not in another. */
static bool compare_stores_in_all_blocks(struct round *round, struct failure *failure) {
    if (!round->checker.has_agreeing_stores || !grid_can_add_all(round))
        return true;

    grid_add_all(round);
    return round_record(round, failure) && slice_and_check(round, failure);
}

bool tracer_run(struct tracer *tracer, struct failure *failure) {
    struct round *round = NEW(&tracer->pool, struct round, 1);
    round->tracer = tracer;
    round->targets = NEW(&tracer->pool, bool, tracer->kernel->facts->kernel->code.count);
    round->max_blocks =
        (uint64_t)MAX(tracer->options->effort / EVENTS_PER_BLOCK, SMALLEST_BLOCK_LIMIT);
    round->watched = tracer_addresses(tracer);
    round->grid.is_wanted = tracer->has_block && !tracer->options->has_block;

    if (!watch_addresses(round, failure) || !record_first_blocks(round, failure))
        return false;

    if (!tracer->is_hung && !grid_can_add_all(round) && round_is_last(round)) {
        tracer->unfinished = round;
        return true;
    }

    if (!slice_and_check(round, failure) || !compare_stores_in_all_blocks(round, failure))
        return false;

    size_t blocks_before = 0;
    for (int i = 0; i < MAX_WIDENINGS && round->evidence.unwatched.count && !tracer->is_hung; i++) {
        if (i >= NARROW_WIDENINGS && round->blocks.count == blocks_before &&
            has_cut_slice(&tracer->trace))
            watch_own_stores(round);
        blocks_before = round->blocks.count;
        if (!widen(round, failure))
            return false;
    }

    round_finish_trace(round);
    return true;
}

bool tracer_slice(struct tracer *tracer) {
    slice_elements(tracer->unfinished);
    round_note_allocations(tracer->unfinished);

    EACH(annotation, tracer->kernel->facts->annotations)
        if (annotation->is_assertion)
            return false;
    return true;
}

void tracer_check(struct tracer *tracer) {
    check_log(tracer->unfinished);
    round_finish_trace(tracer->unfinished);
}

void tracer_finish(struct tracer *tracer) {
    tracer_slice(tracer);
    tracer_check(tracer);
}

/* The line to fix, where terms or inputs are extra or doubled. */
#include "blame/producers.h"

static struct finding *add_extra_terms(struct trace *trace, const struct comparison *comparison,
                                       enum extra_cause cause) {
    struct finding *finding = blame_add_finding(trace, comparison, FINDING_EXTRA_TERMS);
    finding->facts.extra_terms = (struct extra_terms_facts){
        .terms = facts_terms(comparison, comparison->extra),
        .cause = cause,
    };
    return finding;
}

/* The constant that a chain of additions starts from. */
static void add_start_of_sum(struct trace *trace, struct finding *finding, uint32_t addition) {
    const struct event *event = trace_event(trace, addition);
    for (uint32_t n = 0; n < event->edge_count; n++) {
        const struct event *source =
            trace_event(trace, event_maker(trace, event_source(trace, event, n)));
        if (source->kind == EVENT_CONSTANT &&
            trace->edges.items[event->first_edge + n].role == EDGE_ADDEND)
            finding_add_place(trace, finding, source->site, "start of the sum");
    }
}

/* A score may be computed before the test, so the first extra input of each tensor is tried. */
static bool add_any_step_guard(struct trace *trace, const struct comparison *comparison,
                               struct finding *finding) {
    const struct tensor *tried = NULL;
    EACH(extra, comparison->extra) {
        if (extra->factors[0].tensor == tried)
            continue;

        tried = extra->factors[0].tensor;
        if (blame_add_step_guard(trace, finding, trace_event(trace, extra->event)->site))
            return true;
    }
    return false;
}

static struct finding *blame_long_loop(struct trace *trace, const struct comparison *comparison,
                                       struct spread spread) {
    const struct product *extra = &comparison->extra.items[0];
    struct finding *finding = add_extra_terms(trace, comparison, EXTRA_LONG_LOOP);
    struct extra_terms_facts *facts = &finding->facts.extra_terms;

    const struct event *mask = blame_find_mask(comparison);
    if (mask) {
        facts->cause = EXTRA_UNMASKED;
        blame_add_guard(trace, finding, mask);
    } else if (add_any_step_guard(trace, comparison, finding)) {
        facts->cause = EXTRA_UNGUARDED;
    }
    facts->loop_test = blame_add_sum_loops(trace, finding, extra, spread);

    if (!finding->place_count)
        facts->cause = EXTRA_READ;
    if (!finding->place_count || comparison->is_by_inputs)
        finding_add_place(trace, finding, factor_load(trace, &extra->factors[0])->site, "load");
    return finding;
}

void blame_extra_terms(struct trace *trace, const struct comparison *comparison) {
    const struct product *extra = &comparison->extra.items[0];
    const struct tensor *output = &trace->tensors.items[comparison_element(comparison)->tensor];
    uint32_t addition = trace_event(trace, extra->event)->site;
    struct spread spread = blame_find_spread(trace->pool, comparison->extra, comparison->got);

    /* A whole sum's worth of terms, or more, comes before the right ones. Atomics have no order. */
    bool is_carried = !comparison->is_by_inputs && spread.has_first && spread.stretches == 1 &&
                      comparison->extra.count >= comparison->wanted.count &&
                      trace_event(trace, extra->event)->kind != EVENT_ATOMIC_SUM;

    struct finding *finding;
    if (extra->count == 1 && extra->factors[0].tensor == output) {
        finding = add_extra_terms(trace, comparison, EXTRA_OLD_OUTPUT);
        finding_add_place(trace, finding, factor_load(trace, &extra->factors[0])->site, "read");
    } else if (extra->count == 0) {
        finding = add_extra_terms(trace, comparison, EXTRA_NONZERO_START);
        add_start_of_sum(trace, finding, extra->event);
    } else if (is_carried) {
        finding = blame_add_finding(trace, comparison, FINDING_CARRIED_ACCUMULATOR);
        finding->facts.carried_accumulator = facts_terms(comparison, comparison->extra);

        /* An optimiser leaves a starting zero no line of its own, so the loop comes first. */
        blame_add_outermost_loop(trace, finding, addition);
        add_start_of_sum(trace, finding, extra->event);
    } else {
        finding = blame_long_loop(trace, comparison, spread);
    }
    finding_add_place(trace, finding, addition, "addition");
}

void blame_doubled_terms(struct trace *trace, const struct comparison *comparison) {
    uint32_t addition = trace_event(trace, comparison->doubled.items[0].event)->site;
    struct finding *finding = blame_add_finding(trace, comparison, FINDING_DOUBLED_TERMS);

    const struct decision *skip =
        blame_find_skipped_refill(comparison, &comparison->doubled.items[0]);
    if (skip)
        finding_add_place(trace, finding, skip->site, "test that skipped the store");

    const char *loop_test = blame_add_sum_loops(trace, finding, &comparison->doubled.items[0],
                                                (struct spread){.stretches = 1});
    finding_add_place(trace, finding, addition, "addition");

    finding->facts.doubled_terms = (struct doubled_terms_facts){
        .terms = facts_terms(comparison, comparison->doubled),
        .loop_test = loop_test,
        .is_refill_skipped = skip != NULL,
    };
}

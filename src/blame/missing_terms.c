/* The line to fix, where terms or inputs are missing.
 *
 * A zero or a mask may have taken their place. If not, where they lie among the others says what is
 * at fault: one stretch at the start or the end points at a loop's bounds, and many at its step. */
#include <stdlib.h>

#include "blame/producers.h"

enum {
    /* A tile's depth is taken to be a multiple of this. */
    TILE_MULTIPLE = 8,
    /* A reduction that drops a step loses half its terms, or about that: surely over a quarter. */
    REDUCTION_LOSS_DIVISOR = 4,
};

static const struct event *zero_of(const struct trace *trace, const struct term *padding) {
    return trace_event(trace, event_maker(trace, padding->zero));
}

/* Whether all that is missing is one term unlike the others, such as a bias. */
static bool lacks_lone_term(const struct comparison *comparison) {
    if (!comparison->got.count || comparison->missing.count != 1)
        return false;
    return comparison->missing.items[0].count != comparison->got.items[0].count;
}

/* Where every factor of a term is a zero, nothing says which term it stands for. It is taken for a
 * missing one if the padding fills out a tile, and there is more of it than in the good trace. */
static bool padding_fills_gap(const struct comparison *comparison, const struct sum *sum) {
    if (!comparison->good || lacks_lone_term(comparison))
        return false;

    struct sum good_sum;
    sum_analyse(comparison->good, comparison_good_element(comparison), &good_sum);
    size_t padding = sum->padding.count;
    if (padding < comparison->missing.count || padding <= good_sum.padding.count)
        return false;

    return !sum->padding.items[0].factor_count && (padding + sum->terms.count) % TILE_MULTIPLE == 0;
}

/* A zero that stands where a missing term's factor should be, or null. */
static const struct event *find_padding(const struct comparison *comparison) {
    const struct trace *trace = comparison->bad;
    struct factor_counts missing = products_count_factors(trace->pool, comparison->missing);
    struct sum sum;
    sum_analyse(trace, comparison_element(comparison), &sum);

    EACH(term, sum.padding) {
        struct product product = product_of_term(trace, term);
        bool has_missing_factor = product.count && factor_count(&missing, &product.factors[0]);
        if (has_missing_factor || !sum.terms.count)
            return zero_of(trace, term);
    }

    if (padding_fills_gap(comparison, &sum))
        return zero_of(trace, &sum.padding.items[0]);
    return NULL;
}

static bool is_summed_by_several_threads(const struct comparison *comparison,
                                         const struct event *first) {
    EACH(product, comparison->got)
        if (trace_event(comparison->bad, product->event)->thread != first->thread)
            return true;
    return false;
}

/* Threads that share a sum can lose half of it, or a part for each, where they combine their parts.
 * If the loss looks like that, this gives the site that combines them; otherwise NONE. */
static uint32_t find_lossy_reduction(const struct comparison *comparison, const struct event *first,
                                     struct spread spread) {
    const struct trace *trace = comparison->bad;
    const struct element *element = comparison_element(comparison);

    bool is_large = REDUCTION_LOSS_DIVISOR * comparison->missing.count >= comparison->wanted.count;
    if (!is_large && spread.stretches <= 1)
        return NONE;
    if (!is_summed_by_several_threads(comparison, first))
        return NONE;

    for (uint32_t i = element->root; i-- > element->first_event;) {
        const struct event *event = trace_event(trace, i);
        bool combines = event->kind == EVENT_ADD || event->kind == EVENT_EXTREME;
        if (combines && !trace_same_line(trace, event->site, first->site))
            return event->site;
    }
    return NONE;
}

static int order_by_first_factor(const void *a, const void *b) {
    return factor_order(((const struct product *)a)->factors, ((const struct product *)b)->factors);
}

/* The products that start with the same tensor as the first missing one does. */
static products list_neighbours(const struct comparison *comparison, products all) {
    const struct product *model = &comparison->missing.items[0];
    products list = {0};
    EACH(product, all)
        if (product->count == model->count &&
            product->factors[0].tensor == model->factors[0].tensor)
            PUSH(comparison->bad->pool, list, *product);
    return list;
}

/* Where the missing products would lie in the bad kernel's order, whatever the good one's is. */
static struct spread find_gaps(const struct comparison *comparison, products got) {
    products wanted = list_neighbours(comparison, comparison->wanted);
    SORT(wanted, order_by_first_factor);
    struct spread spread = blame_find_spread(comparison->bad->pool, comparison->missing, wanted);

    bool descends =
        got.count > 1 && order_by_first_factor(&got.items[0], &got.items[1]) > 0 &&
        order_by_first_factor(&got.items[0], &LAST(got)) > 0 &&
        !is_summed_by_several_threads(comparison, trace_event(comparison->bad, got.items[0].event));
    if (descends && wanted.count) {
        products last = {.items = &LAST(wanted), .count = 1};
        spread.has_first =
            blame_find_spread(comparison->bad->pool, comparison->missing, last).has_first;
    }
    return spread;
}

static enum missing_cause find_loop_cause(struct spread spread) {
    if (spread.stretches != 1)
        return MISSING_STEPPED_OVER;
    return spread.has_first ? MISSING_LATE_START : MISSING_EARLY_END;
}

/* An earlier launch may only have worked on each input by itself. Then the loop that passes some by
 * is in the launch that brings them together, so each product is given its first step there. */
static void move_to_summing_launch(const struct comparison *comparison, products got) {
    const struct trace *trace = comparison->bad;
    const struct element *element = comparison_element(comparison);
    uint32_t launch = trace_event(trace, got.items[0].event)->launch;
    if (!comparison->is_by_inputs || got.count < 2 || launch == element->launch)
        return;

    /* Users come after what they use, so the earlier of two paths is always the one to go on. */
    const uint32_t *users = slice_find_users(trace, element, NULL);
    uint32_t first = element->first_event;
    uint32_t one = got.items[0].event;
    uint32_t other = got.items[1].event;
    while (one != other && one != NONE && other != NONE) {
        uint32_t *earlier = one < other ? &one : &other;
        *earlier = users[*earlier - first];
    }
    if (one != other || one == NONE)
        return;

    uint32_t summing = trace_event(trace, one)->launch;
    EACH(product, got) {
        uint32_t step = product->event;
        while (step != NONE && step != element->root &&
               (trace_event(trace, step)->launch != summing ||
                trace_event(trace, step)->kind == EVENT_LOAD))
            step = users[step - first];
        if (step != NONE && step != element->root && summing != launch)
            product->event = step;
    }
}

static void blame_unadded_terms(struct trace *trace, const struct comparison *comparison,
                                struct finding *finding) {
    struct missing_terms_facts *facts = &finding->facts.missing_terms;
    products got = list_neighbours(comparison, comparison->got);
    if (!got.count || lacks_lone_term(comparison)) {
        facts->cause = MISSING_NEVER_ADDED;
        finding_add_place(trace, finding,
                          trace_event(trace, comparison_element(comparison)->root)->site, "store");
        return;
    }

    move_to_summing_launch(comparison, got);

    /* Only the last term of a sum is left where each step starts it again. */
    const struct event *first = trace_event(trace, got.items[0].event);
    struct spread spread = find_gaps(comparison, got);
    facts->cause = find_loop_cause(spread);
    if (got.count == 1 && facts->cause == MISSING_LATE_START) {
        facts->cause = MISSING_SUM_RESET;
        finding_add_place(trace, finding, first->site, "start of the sum");
    }

    if (!finding->place_count && blame_add_step_guard(trace, finding, first->site))
        facts->cause = MISSING_SKIPPED;

    uint32_t reduction = find_lossy_reduction(comparison, first, spread);
    if (reduction != NONE)
        facts->test = blame_add_loops(trace, finding, reduction, INNER_FIRST);

    const char *test = blame_add_sum_loops(trace, finding, &got.items[0], spread);
    if (!facts->test)
        facts->test = test;

    if (!finding->place_count && LAST(got).count) {
        facts->cause = MISSING_UNREAD;
        finding_add_place(trace, finding, factor_load(trace, &LAST(got).factors[0])->site, "load");
    }
    finding_add_place(trace, finding, trace_event(trace, LAST(got).event)->site, "last addition");
    if (reduction != NONE)
        finding_add_place(trace, finding, reduction, "reduction");
}

void blame_missing_terms(struct trace *trace, const struct comparison *comparison) {
    struct finding *finding = blame_add_finding(trace, comparison, FINDING_MISSING_TERMS);
    struct missing_terms_facts *facts = &finding->facts.missing_terms;
    *facts = (struct missing_terms_facts){.terms = facts_terms(comparison, comparison->missing)};

    const struct event *constant = find_padding(comparison);
    if (constant && sum_is_fill(trace, constant)) {
        facts->cause = MISSING_OUTSIDE_BOX;
        finding_add_place(trace, finding, constant->site, "copy");
        return;
    }

    facts->cause = comparison->got.count ? MISSING_PADDED : MISSING_ALL_ZERO;
    if (!constant) {
        constant = blame_find_killer(comparison);
        facts->cause = MISSING_MASKED;
    }
    if (!constant)
        constant = blame_find_mask(comparison);

    if (constant)
        facts->test = blame_add_guard(trace, finding, constant);
    else
        blame_unadded_terms(trace, comparison, finding);
}

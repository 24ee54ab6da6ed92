/* Where two slices that read the same inputs begin to differ.
 *
 * A value of the bad slice has a counterpart if some value of the good one is a constant multiple
 * of it, since kernels scale at different moments. That shows when both are evaluated on three sets
 * of data: the two values then change by the same ratios. The first difference is found by going
 * back from the result, through values that have no counterpart, to the earliest of them. */
#include <stdlib.h>

#include "base/search.h"
#include "compare/steps.h"
#include "model/sum.h"

#define TOLERANCE                                                                                  \
    0x1p-17 /* relative; above what a float's constants and approximations add up to */

enum { MAX_NEIGHBOURS = 64 };

/* Equal for two values that are multiples of each other. One that no probe moves is known by its
 * magnitude. */
struct signature {
    double first;
    double second;
};

/* One slice, on three sets of data. */
struct samples {
    const struct meaning *base;
    const struct meaning *first;
    const struct meaning *second;
};

typedef VECTOR(struct signature) signature_list;

static struct signature signature_of(const struct samples *samples, uint32_t event) {
    long double base = meaning_exact(samples->base, event);
    long double first = meaning_exact(samples->first, event);
    long double second = meaning_exact(samples->second, event);

    if ((base == first && base == second) || first == 0)
        return (struct signature){(double)fabsl(base), 0};
    return (struct signature){(double)(second / first), (double)(base / first)};
}

static int order_signatures(const void *left, const void *right) {
    const struct signature *a = left;
    const struct signature *b = right;
    return a->first != b->first ? ORDER(a->first, b->first) : ORDER(a->second, b->second);
}

static signature_list collect_signatures(struct pool *pool, const struct samples *samples) {
    const struct element *element = samples->base->element;
    signature_list list = {0};
    for (uint32_t i = element->first_event; i < element->end_event; i++) {
        struct signature signature = signature_of(samples, i);
        if (!isnan(signature.first) && !isnan(signature.second))
            PUSH(pool, list, signature);
    }
    SORT(list, order_signatures);

    size_t kept = 0;
    EACH(signature, list)
        if (!kept || order_signatures(signature, &list.items[kept - 1]))
            list.items[kept++] = *signature;
    list.count = kept;
    return list;
}

static double slack_of(double number) {
    return isfinite(number) ? TOLERANCE * fabs(number) : 0;
}

static bool has_counterpart(const signature_list *known, struct signature signature) {
    /* Find the first that isn't too small. */
    size_t start;
    LOWER_BOUND(start, known->count,
                known->items[start].first < signature.first - slack_of(signature.first));

    for (size_t i = start; i < MIN(known->count, start + MAX_NEIGHBOURS); i++) {
        const struct signature *other = &known->items[i];
        if (!(other->first <= signature.first + slack_of(signature.first)))
            break;
        if (fabs(other->second - signature.second) <= slack_of(signature.second))
            return true;
    }
    return false;
}

static bool is_accumulation(const struct event *event) {
    return event->kind == EVENT_ADD || event->kind == EVENT_MULTIPLY_ADD ||
           event->kind == EVENT_ATOMIC_SUM || event->kind == EVENT_EXTREME ||
           event->kind == EVENT_MATRIX;
}

/* Kernels group the factors of a product as they please. */
static bool is_factor_step(const struct trace *trace, const struct event *event) {
    return event->kind == EVENT_MULTIPLY || event->kind == EVENT_DIVIDE ||
           event->kind == EVENT_NEGATE || event_passed_on(trace, event) != NONE;
}

/* A value with no counterpart. */
struct suspect {
    uint32_t event;  /* or NONE */
    bool is_partial; /* it may be only part of a sum, which two kernels needn't share */
};

static bool is_likelier(struct suspect a, struct suspect b) {
    if (a.event == NONE || b.event == NONE)
        return a.event != NONE;
    return a.is_partial != b.is_partial ? b.is_partial : a.event < b.event;
}

/* In an unoptimised build, a function of the toolkit has its header's lines, or none. */
static bool is_users_site(const struct trace *trace, uint32_t site) {
    uint32_t file = trace->sites.items[site].file;
    return file != NONE && !ptx_is_library_path(trace->files.items[file].path);
}

/* The likeliest suspect behind an event, given those of its sources. */
static struct suspect inherit_suspect(const struct meaning *meaning, const struct suspect *suspects,
                                      uint32_t index) {
    const struct trace *trace = meaning->trace;
    const struct event *event = trace_event(trace, index);
    struct suspect found = {.event = NONE};

    for (uint32_t n = 0; n < event->edge_count; n++) {
        struct suspect inherited =
            suspects[event_source(trace, event, n) - meaning->element->first_event];
        if (is_likelier(inherited, found))
            found = inherited;
    }

    /* The steps inside one call mean nothing to the user, so its result stands for them. */
    if (found.event == NONE)
        return found;
    uint32_t site = trace_event(trace, found.event)->site;
    bool goes_on_with_call =
        event_passed_on(trace, event) == NONE && trace_same_call(trace, site, event->site);
    if (goes_on_with_call || (!is_users_site(trace, site) && is_users_site(trace, event->site))) {
        found.event = index;
        found.is_partial = found.is_partial && is_accumulation(event);
    }
    return found;
}

/* With `excuses_products`, a product of right values is right. The result may then be NONE. */
static uint32_t find_earliest(const struct weighing *weighing, const struct samples *samples,
                              const signature_list *known, bool excuses_products) {
    const struct meaning *meaning = weighing->bad;
    const struct trace *trace = meaning->trace;
    uint32_t first = meaning->element->first_event;
    uint32_t root = event_maker(trace, meaning->element->root);
    struct suspect *suspects = NEW(weighing->pool, struct suspect, root + 1 - first);

    for (uint32_t i = first; i <= root; i++) {
        const struct event *event = trace_event(trace, i);
        struct suspect *suspect = &suspects[i - first];
        suspect->event = NONE;

        bool is_computed =
            event->edge_count && meaning_varies(meaning, i) && event->type != TYPE_PRED;
        if (!is_computed || (i != root && has_counterpart(known, signature_of(samples, i))))
            continue;

        *suspect = inherit_suspect(meaning, suspects, i);
        if (suspect->event == NONE && !(excuses_products && is_factor_step(trace, event)))
            *suspect = (struct suspect){i, is_accumulation(event)};
    }
    return suspects[root - first].event;
}

uint32_t counterparts_first_difference(const struct weighing *weighing) {
    uint32_t field = fields_first_difference(weighing);
    if (field != NONE)
        return field;

    struct evaluation second;
    if (!weighing->has_probe || !probes_evaluate_near(weighing, PROBE_SECOND_RANDOM, &second))
        second = weighing->base;

    struct samples good = {&weighing->base.good, &weighing->probe.good, &second.good};
    struct samples bad = {&weighing->base.bad, &weighing->probe.bad, &second.bad};
    signature_list known = collect_signatures(weighing->pool, &good);

    uint32_t found = find_earliest(weighing, &bad, &known, true);
    if (found == NONE)
        found = find_earliest(weighing, &bad, &known, false);
    return found == NONE ? event_maker(weighing->bad->trace, weighing->bad->element->root) : found;
}

/* Which elements are compared, their verdicts, and the terms that an expectation wants. */
#include "compare/compare.h"

#include <string.h>

#include "base/parallel.h"
#include "compare/steps.h"

/* An expectation is written out only if it has at most this many terms for each event of the slice.
 * A short slice counts as MIN_COUNTED_EVENTS, so that one which lost most of its sum is judged. */
enum { MAX_TERMS_PER_EVENT = 16, MIN_COUNTED_EVENTS = 1 << 20 };

static enum verdict verdict_for(enum verdict_reason reason) {
    switch (reason) {
    case REASON_SAME_ORDER: return VERDICT_IDENTICAL;
    case REASON_REGROUPED:
    case REASON_OTHER_ORDER:
    case REASON_SAME_RESULT: return VERDICT_REORDERED;
    case REASON_INPUT_VALUES:
    case REASON_ARGUMENT_VALUE:
    case REASON_OTHER_PATH: return VERDICT_DIFFERENT_INPUTS;
    case REASON_BAD_SLICE_CUT:
    case REASON_GOOD_SLICE_CUT:
    case REASON_TOO_MANY_TERMS:
    case REASON_NOT_A_SUM:
    case REASON_NOT_FOLLOWED:
    case REASON_NOT_MODELLED:
    case REASON_OTHER_SELECTION: return VERDICT_INCOMPLETE;
    case REASON_NEVER_WRITTEN:
    case REASON_GOOD_NEVER_WRITTEN:
    case REASON_OTHER_TERMS:
    case REASON_OTHER_OPERATIONS:
    case REASON_OTHER_RESULTS: break;
    }
    return VERDICT_DIFFERENT_TERMS;
}

static void conclude(struct comparison *comparison, enum verdict_reason reason) {
    comparison->reason = reason;
    comparison->verdict = verdict_for(reason);
}

static void difference_add(struct difference *difference, struct comparison comparison) {
    PUSH(comparison.bad->pool, difference->comparisons, comparison);
    difference->verdict = MAX(difference->verdict, comparison.verdict);
}

static bool is_same_place(const struct trace *good, const struct element *in_good,
                          const struct trace *bad, const struct element *in_bad) {
    struct position a = element_position(good, in_good);
    struct position b = element_position(bad, in_bad);

    if (a.rank != b.rank)
        return in_good->offset == in_bad->offset;
    return a.part == b.part && !memcmp(a.coords, b.coords, sizeof a.coords);
}

/* The good trace's element at the same place as one of the bad trace's, or NONE. */
static uint32_t match_element(const struct trace *good, const struct trace *bad,
                              const struct element *element) {
    if (element->tensor == NONE)
        return NONE;

    const char *name = bad->tensors.items[element->tensor].name;
    uint32_t found = NONE;
    for (uint32_t i = 0; i < good->elements.count; i++) {
        const struct element *other = &good->elements.items[i];
        if (other->tensor == NONE || !is_same_place(good, other, bad, element))
            continue;

        /* One in a tensor of the same name is preferred. */
        if (found == NONE || !strcmp(good->tensors.items[other->tensor].name, name))
            found = i;
    }
    return found;
}

static const struct meaning *find_meaning(struct pool *pool, const struct trace *trace,
                                          uint32_t element) {
    struct meaning *meaning = NEW(pool, struct meaning, 1);
    meaning_of_element(pool, trace, &trace->elements.items[element], meaning);
    return meaning;
}

/* An element whose meaning is wanted. */
struct side {
    const struct trace *trace;
    uint32_t element;
    const struct meaning *meaning;
};

static void find_meaning_of_side(void *sides, size_t part, struct pool *pool) {
    struct side *side = (struct side *)sides + part;
    side->meaning = find_meaning(pool, side->trace, side->element);
}

static struct comparison compare_meanings(const struct meaning *good, const struct meaning *bad) {
    struct comparison comparison = {
        .bad = bad->trace,
        .good = good->trace,
        .element = (uint32_t)(bad->element - bad->trace->elements.items),
        .good_element = (uint32_t)(good->element - good->trace->elements.items),
        .good_meaning = good,
        .bad_meaning = bad,
        .constant.event = NONE,
        .first_difference = NONE,
    };
    conclude(&comparison, slices_compare(&comparison));
    return comparison;
}

static const char *first_element_text(const struct trace *trace) {
    if (!trace->elements.count)
        return "no element";
    return element_text(trace, &trace->elements.items[0]);
}

bool compare_traces(const struct trace *good, const struct trace *bad,
                    struct difference *difference, struct failure *failure) {
    *difference = (struct difference){.verdict = VERDICT_IDENTICAL};

    for (uint32_t i = 0; i < bad->elements.count; i++) {
        uint32_t match = match_element(good, bad, &bad->elements.items[i]);
        if (match == NONE)
            continue;

        struct side sides[] = {{.trace = good, .element = match}, {.trace = bad, .element = i}};
        parallel_for_with_pools(bad->pool, COUNT_OF(sides), find_meaning_of_side, sides);
        difference_add(difference, compare_meanings(sides[0].meaning, sides[1].meaning));
    }

    if (!difference->comparisons.count)
        return FAIL(failure,
                    "the traces have no element in common: the first has %s and the second %s; "
                    "give both runs the same --trace-elem",
                    first_element_text(good), first_element_text(bad));
    return true;
}

bool compare_with_function(const struct trace *trace, uint32_t element,
                           const struct reference_call *call, struct difference *difference,
                           struct failure *failure) {
    const struct meaning *bad = find_meaning(trace->pool, trace, element);
    const struct meaning *good = function_find_meaning(bad, call, failure);
    if (good)
        difference_add(difference, compare_meanings(good, bad));
    return good != NULL;
}

static bool has_product(products list, const struct product *product) {
    EACH(listed, list)
        if (product_key(listed) == product_key(product))
            return true;
    return false;
}

/* The products that the element has must be known already. */
static void add_wanted_product(void *context, const struct expect_product *expected,
                               const struct position *positions) {
    struct comparison *comparison = context;
    struct product product =
        product_make(comparison->bad->pool, expected->factor_count, expected->scale);

    for (uint32_t i = 0; i < product.count; i++) {
        struct factor *factor = &product.factors[i];
        factor->tensor = expected->factors[i].tensor;
        factor->position = positions[i];
        factor->position.rank = factor->tensor->rank;
        factor->event = NONE;
    }

    if (!expected->is_optional || has_product(comparison->got, &product))
        PUSH(comparison->bad->pool, comparison->wanted, product);
}

static bool is_product_of_inputs(const struct product *product) {
    for (uint32_t i = 0; i < product->count; i++)
        if (!product->factors[i].tensor)
            return false;
    return true;
}

/* Leaves out the terms whose factors don't reach back to inputs, as happens in a cut slice. */
static products whole_products(const struct trace *trace, const struct sum *sum) {
    products list = products_of_sum(trace, sum);

    size_t kept = 0;
    EACH(product, list)
        if (is_product_of_inputs(product))
            list.items[kept++] = *product;
    list.count = kept;
    return list;
}

static enum verdict_reason judge_expected_terms(struct comparison *comparison) {
    const struct element *element = comparison_element(comparison);
    terms_find_differences(comparison);
    terms_drop_unproved(comparison);

    if (comparison->missing.count || comparison->extra.count || comparison->doubled.count ||
        comparison->rescaled.count)
        return element->root == NONE ? REASON_NEVER_WRITTEN : REASON_OTHER_TERMS;
    if (element->gap)
        return REASON_BAD_SLICE_CUT;
    return terms_have_same_order(comparison) ? REASON_SAME_ORDER : REASON_OTHER_ORDER;
}

/* The expectation must be bound to the element's launch. */
static struct comparison compare_expected_element(const struct trace *trace, uint32_t element,
                                                  const struct expectation *expectation) {
    struct comparison comparison = {
        .bad = trace,
        .element = element,
        .constant.event = NONE,
        .first_difference = NONE,
    };
    const struct element *got = comparison_element(&comparison);

    double counted_events = MAX(got->end_event - got->first_event, MIN_COUNTED_EVENTS);
    if (expect_term_count(expectation) > MAX_TERMS_PER_EVENT * counted_events) {
        conclude(&comparison, REASON_TOO_MANY_TERMS);
        return comparison;
    }

    struct sum sum;
    sum_analyse(trace, got, &sum);
    comparison.got = whole_products(trace, &sum);

    struct position position = element_position(trace, got);
    expect_each_term(expectation, &position, add_wanted_product, &comparison);

    /* A gap, or a value that nothing set, makes a sum of products look like something else. */
    if (sum.is_plain || got->root == NONE || got->gap ||
        trace_finding(trace, FINDING_UNINITIALISED))
        conclude(&comparison, judge_expected_terms(&comparison));
    else
        conclude(&comparison, REASON_NOT_A_SUM);
    return comparison;
}

static bool is_expected_output(const struct trace *trace, const struct element *element,
                               const struct expectation *expectation) {
    return expect_is_about(expectation, &trace->tensors.items[element->tensor]);
}

bool compare_with_expectation(const struct trace *trace, struct expectation *expectation,
                              struct difference *difference, struct failure *failure) {
    *difference = (struct difference){.verdict = VERDICT_IDENTICAL};

    for (uint32_t i = 0; i < trace->elements.count; i++) {
        const struct element *element = &trace->elements.items[i];
        if (element->tensor == NONE)
            continue;

        if (!expect_bind(expectation, trace, element->launch, failure))
            return false;
        if (is_expected_output(trace, element, expectation))
            difference_add(difference, compare_expected_element(trace, i, expectation));
    }
    return true;
}

bool compare_with_noted_expectation(const struct trace *trace, uint32_t element,
                                    struct comparison *comparison) {
    const struct element *got = &trace->elements.items[element];
    if (got->tensor == NONE)
        return false;

    struct expectation expectation;
    struct failure ignored;
    if (!expect_parse(trace->pool, trace_note(trace, "expect"), &expectation, &ignored))
        return false;
    if (!expect_bind(&expectation, trace, got->launch, &ignored))
        return false;
    if (!is_expected_output(trace, got, &expectation))
        return false;

    *comparison = compare_expected_element(trace, element, &expectation);
    return true;
}

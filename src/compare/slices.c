/* The order of the steps that compare two slices, and the lists of products that come of them. */
#include <stdlib.h>
#include <string.h>

#include "compare/steps.h"

/* The name of a floating-point argument that has a value of its own in each run, or null. */
static const char *find_changed_argument(const struct trace *good, const struct trace *bad) {
    EACH(before, good->arguments) {
        if (!type_is_float(before->type))
            continue;

        EACH(after, bad->arguments) {
            bool is_same = before->type == after->type && !strcmp(before->name, after->name);
            if (is_same && before->bits != after->bits)
                return before->name;
        }
    }
    return NULL;
}

static const char *kernel_of(const struct trace *trace, uint32_t launch) {
    const struct trace_launch *found = trace_launch(trace, launch);
    return found ? found->kernel : "";
}

static const char *first_kernel(const struct trace *trace, const struct element *element) {
    if (element->root == NONE)
        return "";
    return kernel_of(trace, trace_event(trace, element->first_event)->launch);
}

bool comparison_has_same_kernels(const struct comparison *comparison) {
    const struct element *good = comparison_good_element(comparison);
    const struct element *bad = comparison_element(comparison);
    return !strcmp(kernel_of(comparison->good, good->launch),
                   kernel_of(comparison->bad, bad->launch)) &&
           !strcmp(first_kernel(comparison->good, good), first_kernel(comparison->bad, bad));
}

static int order_by_offset(const void *left, const void *right, void *context) {
    const struct compared_input *inputs = context;
    uint32_t a = *(const uint32_t *)left;
    uint32_t b = *(const uint32_t *)right;
    return inputs[a].offset != inputs[b].offset ? ORDER(inputs[a].offset, inputs[b].offset)
                                                : ORDER(a, b);
}

static void group_by_tensor(struct weighing *weighing) {
    struct comparison *comparison = weighing->comparison;
    struct map known = {0};

    for (uint32_t i = 0; i < comparison->inputs.count; i++) {
        const struct compared_input *input = weighing_input(weighing, i);
        uint32_t *index = map_slot(weighing->pool, &known, (uintptr_t)input->tensor, 0);
        if (*index == NONE) {
            *index = (uint32_t)weighing->tensors.count;
            PUSH(weighing->pool, weighing->tensors, {.tensor = input->tensor});
        }

        struct tensor_use *use = &weighing->tensors.items[*index];
        PUSH(weighing->pool, use->inputs, i);
        if (input->bad.load != NONE)
            use->is_read_by_bad = true;
        if (input->good.load != NONE)
            use->good_tensor = &comparison->good->tensors
                                    .items[trace_event(comparison->good, input->good.load)->tensor];
    }

    EACH(use, weighing->tensors)
        qsort_r(use->inputs.items, use->inputs.count, sizeof *use->inputs.items, order_by_offset,
                comparison->inputs.items);
}

/* An input's last copy is kept, so that its whole path can be followed back. */
static void follow_copies(const struct weighing *weighing, const struct meaning *meaning) {
    const struct element *element = meaning->element;
    if (element->root == NONE)
        return;

    const uint32_t *users = slice_find_users(meaning->trace, element, meaning);
    EACH(input, weighing->comparison->inputs) {
        struct input_use *use = meaning == weighing->good ? &input->good : &input->bad;
        if (use->load == NONE)
            continue;

        use->copy = use->load;
        use->user = MIN(users[use->load - element->first_event], element->root);
        while (use->copy != element->root &&
               trace_event(meaning->trace, use->user)->origin == use->load) {
            use->copy = use->user;
            use->user = users[use->user - element->first_event];
        }
    }
}

struct product comparison_product(const struct comparison *comparison, uint32_t input,
                                  bool is_good) {
    const struct compared_input *compared = &comparison->inputs.items[input];
    const struct input_use *use = is_good ? &compared->good : &compared->bad;

    struct factor factor = {
        .tensor = compared->tensor, .position = compared->position, .event = use->copy};
    struct product product = product_of_factor(comparison->bad->pool, &factor);
    product.event = use->user;
    return product;
}

static void clear_differences(struct comparison *comparison) {
    comparison->missing.count = 0;
    comparison->extra.count = 0;
    comparison->doubled.count = 0;
    comparison->rescaled.count = 0;
}

static void add_product(struct comparison *comparison, products *list, uint32_t input,
                        bool is_good) {
    PUSH(comparison->bad->pool, *list, comparison_product(comparison, input, is_good));
}

/* Makes each "product" one of the inputs that count, in the order of their first loads. No step
 * after this needs the evaluations, and the lists may be long, so they take their room. */
static void list_inputs(struct weighing *weighing) {
    struct comparison *comparison = weighing->comparison;
    probes_discard(&weighing->base);
    probes_discard(&weighing->probe);

    comparison->is_by_inputs = true;
    comparison->wanted.count = 0;
    comparison->got.count = 0;
    clear_differences(comparison);

    for (uint32_t i = 0; i < weighing->good->inputs.count; i++) {
        const struct compared_input *input = weighing_input(weighing, weighing->from_good[i]);
        if (input->good.counts)
            add_product(comparison, &comparison->wanted, weighing->from_good[i], true);
        if (input->change == INPUT_MISSING && !input->is_echo)
            add_product(comparison, &comparison->missing, weighing->from_good[i], true);
    }

    for (uint32_t i = 0; i < weighing->bad->inputs.count; i++) {
        const struct compared_input *input = weighing_input(weighing, i);
        bool is_rescaled = comparison->cause == CAUSE_FACTOR && input->change == INPUT_REWEIGHED;
        if (input->bad.counts)
            add_product(comparison, &comparison->got, i, false);
        if (input->change == INPUT_EXTRA && !input->is_echo)
            add_product(comparison, &comparison->extra, i, false);
        if (is_rescaled && !input->is_echo)
            add_product(comparison, &comparison->rescaled, i, false);
    }
}

/* The terms of one side's sum, in the names and coordinates of the compared inputs. */
static products list_terms(const struct weighing *weighing, const struct meaning *meaning,
                           const struct sum *sum) {
    products list = products_of_sum(meaning->trace, sum);
    EACH(product, list) {
        for (uint32_t i = 0; i < product->count; i++) {
            struct factor *factor = &product->factors[i];
            uint32_t index =
                meaning_input_of(meaning, trace_event(meaning->trace, factor->event)->origin);
            if (meaning == weighing->good)
                index = weighing->from_good[index];

            factor->tensor = weighing_input(weighing, index)->tensor;
            factor->position = weighing_input(weighing, index)->position;
        }
    }
    return list;
}

static bool have_other_terms(const struct comparison *comparison) {
    return comparison->missing.count || comparison->extra.count || comparison->doubled.count;
}

/* Compares the terms, if both elements are sums of products. Says whether they are nothing more. */
static bool compare_terms(const struct weighing *weighing) {
    struct comparison *comparison = weighing->comparison;
    const struct meaning *sides[] = {weighing->good, weighing->bad};
    struct sum sums[2];

    comparison->is_by_inputs = comparison_is_with_function(comparison);
    if (comparison->is_by_inputs)
        return false;

    /* An element that nothing wrote is the empty sum. */
    for (size_t i = 0; i < COUNT_OF(sides); i++) {
        sum_analyse(sides[i]->trace, sides[i]->element, &sums[i]);
        comparison->is_by_inputs = !sums[i].is_plain && sides[i]->element->root != NONE;
        if (comparison->is_by_inputs)
            return false;
    }

    comparison->wanted = list_terms(weighing, weighing->good, &sums[0]);
    comparison->got = list_terms(weighing, weighing->bad, &sums[1]);
    terms_find_differences(comparison);
    return !sums[0].afterwards.count && !sums[1].afterwards.count;
}

static void use_traced_data(struct weighing *weighing) {
    weighing->base = (struct evaluation){.good = *weighing->good, .bad = *weighing->bad, .size = 1};
    agreement_set_tolerance(weighing, &weighing->base);
    weighing->probe = weighing->base;
}

/* Of a slice that is cut or empty, only which inputs it has can be compared. */
static enum verdict_reason compare_partial_slices(struct weighing *weighing) {
    struct comparison *comparison = weighing->comparison;
    const struct element *good = weighing->good->element;
    const struct element *bad = weighing->bad->element;

    changes_weigh(weighing);
    EACH(input, comparison->inputs) {
        if (input->good.counts && input->bad.index == NONE && !bad->gap)
            input->change = INPUT_MISSING;
        if (input->bad.counts && input->good.index == NONE && !good->gap)
            input->change = INPUT_EXTRA;
    }
    if (comparison->is_by_inputs)
        list_inputs(weighing);
    terms_drop_unproved(comparison);

    if (bad->root == NONE && (have_other_terms(comparison) || good->bits != bad->bits) && !bad->gap)
        return REASON_NEVER_WRITTEN;
    if (have_other_terms(comparison)) {
        comparison->cause = comparison->missing.count ? CAUSE_MISSING : CAUSE_EXTRA;
        return REASON_OTHER_TERMS;
    }

    if (bad->gap || good->gap)
        return bad->gap ? REASON_BAD_SLICE_CUT : REASON_GOOD_SLICE_CUT;
    return good->bits == bad->bits ? REASON_SAME_ORDER : REASON_GOOD_NEVER_WRITTEN;
}

bool comparison_has_weights(const struct comparison *comparison) {
    EACH(input, comparison->inputs)
        if (input->good.probe_weight != 0 || input->bad.probe_weight != 0)
            return true;
    return false;
}

static enum verdict_reason explain_difference(struct weighing *weighing) {
    struct comparison *comparison = weighing->comparison;
    changes_classify(weighing);
    changes_explain(weighing);
    if (comparison->cause >= CAUSE_FACTOR && !comparison_is_with_function(comparison))
        comparison->first_difference = counterparts_first_difference(weighing);

    /* An index that a kernel counts up is a sum of constants, whose terms mean nothing. */
    bool terms_tell = have_other_terms(comparison) && comparison->cause != CAUSE_CONSTANT &&
                      (comparison_has_weights(comparison) || comparison->is_hidden ||
                       comparison->cause < CAUSE_FACTOR);
    if (comparison->rescaled.count && comparison->cause == CAUSE_FACTOR)
        terms_tell = true;
    if (terms_tell && !comparison->is_by_inputs)
        return REASON_OTHER_TERMS;

    if (comparison->is_by_inputs || comparison->cause <= CAUSE_FACTOR)
        list_inputs(weighing);
    else
        clear_differences(comparison);
    return comparison->cause <= CAUSE_FACTOR ? REASON_OTHER_TERMS : REASON_OTHER_OPERATIONS;
}

static bool count_same_inputs(const struct comparison *comparison) {
    EACH(input, comparison->inputs)
        if (input->good.counts != input->bad.counts)
            return false;
    return true;
}

static enum verdict_reason explain_agreement(struct weighing *weighing) {
    struct comparison *comparison = weighing->comparison;
    if (comparison->is_by_inputs && !count_same_inputs(comparison))
        return REASON_SAME_RESULT;
    if (!terms_have_same_order(comparison))
        return REASON_OTHER_ORDER;
    return weighing->good->element->bits == weighing->bad->element->bits ? REASON_SAME_ORDER
                                                                         : REASON_REGROUPED;
}

/* A sum that a ReLU makes 0 has no weights, but its terms are still right or wrong. */
static bool is_difference_clipped(const struct weighing *weighing) {
    const struct comparison *comparison = weighing->comparison;
    if (comparison->is_by_inputs || comparison_has_weights(comparison))
        return false;

    const products lists[] = {comparison->missing, comparison->extra, comparison->doubled};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        EACH(product, lists[i])
            if (product->count)
                return true;
    return false;
}

static enum verdict_reason compare_whole_slices(struct weighing *weighing, bool are_bare_sums) {
    struct comparison *comparison = weighing->comparison;

    /* Sums of the same terms agree on any data, so they need no probe. */
    bool have_same_terms = !have_other_terms(comparison) && !comparison->rescaled.count;
    enum verdict_reason reason = REASON_OTHER_ORDER;
    if (!are_bare_sums || !have_same_terms || weighing->has_other_data ||
        !agreement_of_values(&weighing->base))
        reason = judge_meanings(weighing);

    changes_weigh(weighing);
    comparison->wanted_value = weighing->base.good.value;
    comparison->got_value = weighing->base.bad.value;
    if (reason == REASON_OTHER_ORDER && is_difference_clipped(weighing)) {
        comparison->is_hidden = true;
        reason = REASON_OTHER_OPERATIONS;
    }
    if (reason == REASON_OTHER_OPERATIONS)
        return explain_difference(weighing);

    if (reason == REASON_OTHER_ORDER || reason == REASON_INPUT_VALUES)
        comparison->first_difference = rounding_find_excess(weighing);
    if (comparison->first_difference != NONE)
        comparison->cause = CAUSE_ROUNDING;

    if (comparison->is_by_inputs || have_other_terms(comparison))
        list_inputs(weighing);
    clear_differences(comparison);
    return reason == REASON_OTHER_ORDER ? explain_agreement(weighing) : reason;
}

static void list_changed_data(const struct weighing *weighing) {
    for (uint32_t i = 0; i < weighing->bad->inputs.count; i++)
        if (weighing_input(weighing, i)->has_other_value)
            add_product(weighing->comparison, &weighing->comparison->changed, i, false);
}

struct job {
    struct weighing weighing;
    enum verdict_reason reason;
};

static bool run_job(void *context, struct failure *failure) {
    struct job *job = context;
    struct weighing *weighing = &job->weighing;
    (void)failure;

    match_inputs(weighing);
    group_by_tensor(weighing);
    follow_copies(weighing, weighing->good);
    follow_copies(weighing, weighing->bad);
    list_changed_data(weighing);
    use_traced_data(weighing);
    bool are_bare_sums = compare_terms(weighing);

    const struct element *good = weighing->good->element;
    const struct element *bad = weighing->bad->element;
    if (good->gap || bad->gap || good->root == NONE || bad->root == NONE)
        job->reason = compare_partial_slices(weighing);
    else
        job->reason = compare_whole_slices(weighing, are_bare_sums);
    return true;
}

enum verdict_reason slices_compare(struct comparison *comparison) {
    comparison->changed_argument = find_changed_argument(comparison->good, comparison->bad);

    struct pool pool = {0};
    struct job job = {
        .weighing =
            {
                .comparison = comparison,
                .pool = &pool,
                .good = comparison->good_meaning,
                .bad = comparison->bad_meaning,
            },
    };

    /* The guard brings us back here, to free the evaluations, if memory runs out. */
    struct failure failure;
    bool is_done = failure_guard(run_job, &job, &failure);
    pool_release(&pool);
    if (!is_done)
        failure_out_of_memory();
    return job.reason;
}

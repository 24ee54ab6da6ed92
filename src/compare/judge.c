/* Whether two slices mean the same.
 *
 * They must have the same exact value and the same weights on one run's data, and again on other
 * data near it. The rest of this file is about when a disagreement shows nothing: at a tie, on data
 * that would have taken a kernel another way, or where a slice starts at another launch's output.
 */
#include <string.h>

#include "compare/steps.h"
#include "model/gathers.h"

/* With this many different values among the inputs that differ, it is no chance that they weigh
 * alike. The two kernels are then given one tensor in two layouts. */
enum { MIN_DISTINCT_VALUES = 4 };

/* Where exact values can't be compared, results this far apart are different all the same. It is a
 * share of the sum of the magnitudes of the inputs' parts in them, and well above a bfloat16's
 * rounding. */
#define FAR_APART 0x1p-5

static bool has_distinct_differences(const struct weighing *weighing) {
    struct map values = {0};
    EACH(use, weighing->tensors)
        EACH(input, use->inputs)
            if (!use->is_unweighed && !agreement_of_input(weighing, &weighing->base, use, *input))
                map_slot(weighing->pool, &values,
                         double_bits((double)weighing->base.values[*input]), 0);
    return values.count >= MIN_DISTINCT_VALUES;
}

static bool agree_wholly(const struct weighing *weighing, const struct evaluation *evaluation) {
    /* A rounding that goes the other way changes the weights of all that it multiplies. */
    bool is_on_step = evaluation->good.rounding_step > 0 || evaluation->bad.rounding_step > 0;
    bool is_on_tie = evaluation->good.has_tie || evaluation->bad.has_tie;
    return agreement_of_values(evaluation) &&
           (is_on_step || is_on_tie || agreement_of_weights(weighing, evaluation));
}

/* Whether the weights differ only in which of some equal inputs each kernel picked. */
static bool differ_by_equal_inputs(const struct weighing *weighing) {
    const struct evaluation *base = &weighing->base;
    bool selects = weighing->branches_on_data || base->good.has_test || base->bad.has_test ||
                   base->good.has_tie != base->bad.has_tie;
    if (!(selects || has_distinct_differences(weighing)) ||
        !agreement_of_weights_by_value(weighing, base))
        return false;

    struct evaluation probe;
    return !probes_evaluate_near(weighing, PROBE_KEEPING_TIES, &probe) ||
           agreement_of_values(&probe);
}

/* The base and the probe must have been evaluated. */
static bool slices_agree(struct weighing *weighing) {
    if (!agreement_of_values(&weighing->base))
        return false;

    /* A table may have been made from the other inputs, so nothing can be moved. Weights behind an
     * operation that isn't modelled are not known. */
    bool is_unmodelled = weighing->good->unmodelled != NONE || weighing->bad->unmodelled != NONE;
    if (weighing->has_table || is_unmodelled)
        return true;

    if (!agreement_of_weights(weighing, &weighing->base) && differ_by_equal_inputs(weighing))
        return true;

    if (!agree_wholly(weighing, &weighing->base))
        return false;
    if (!weighing->has_probe)
        return true;
    if (!agree_wholly(weighing, &weighing->probe))
        return false;

    struct evaluation other;
    bool differs = probes_evaluate_small(weighing, &other) && !agreement_of_values(&other);
    if (!differs) {
        probes_discard(&other);
        differs =
            probes_evaluate_near(weighing, PROBE_RISING, &other) && !agree_wholly(weighing, &other);
    }

    /* What follows explains the difference from the probe that shows it. */
    if (differs)
        weighing->probe = other;
    else
        probes_discard(&other);
    return !differs;
}

/* Gives false if the slices can't be evaluated on the same data. */
static bool evaluate_slices(struct weighing *weighing) {
    bool has_base = probes_evaluate_base(weighing);
    agreement_prepare(weighing);

    weighing->has_probe =
        has_base && probes_evaluate_near(weighing, PROBE_RANDOM, &weighing->probe);
    if (!weighing->has_probe)
        weighing->probe = weighing->base;
    return has_base;
}

static double sum_of_parts(const struct meaning *meaning) {
    double sum = 0;
    EACH(input, meaning->inputs) {
        double part = fabs(input->weight * (double)input->value);
        if (isfinite(part))
            sum += part * part;
    }
    return sqrt(sum);
}

static bool are_far_apart(const struct meaning *good, const struct meaning *bad) {
    if (numbers_are_equal(good->value, bad->value))
        return false;

    long double size = fmaxl(fabsl(good->value), fmin(sum_of_parts(good), sum_of_parts(bad)));
    return !(fabsl(good->value - bad->value) <= FAR_APART * size);
}

/* Whether a slice reads what an earlier launch wrote, where the other has no such value. */
static bool is_unshared_output(const struct meaning *meaning, const struct input_use *use,
                               const struct compared_input *input) {
    bool is_shared = input->good.index != NONE && input->bad.index != NONE;
    if (use->index == NONE || (is_shared && !input->has_other_value) ||
        !meaning->inputs.items[use->index].counts)
        return false;

    /* A launch may have written other parts of the tensor. --follow notes what wrote this one. */
    const struct event *load = trace_event(meaning->trace, use->load);
    bool is_followed_to_end = load->note && !meaning->element->gap;
    return meaning->trace->tensors.items[load->tensor].writer != NONE && !is_followed_to_end;
}

/* An earlier launch may have done the very work that one slice seems to lack. If so, this gives an
 * input that the launch wrote; otherwise NONE. */
static uint32_t find_intermediate(const struct weighing *weighing) {
    uint32_t found = NONE;
    EACH(use, weighing->tensors) {
        bool has_shared = false;
        uint32_t output = NONE;
        EACH(index, use->inputs) {
            const struct compared_input *input = weighing_input(weighing, *index);
            if (input->good.index != NONE && input->bad.index != NONE && !input->has_other_value)
                has_shared = true;
            if (is_unshared_output(weighing->good, &input->good, input) ||
                is_unshared_output(weighing->bad, &input->bad, input))
                output = *index;
        }

        /* Two slices that read one tensor, at whatever places, start from the same point. */
        if (output == NONE || has_shared)
            continue;
        if (!use->good_tensor || !use->is_read_by_bad ||
            weighing_input(weighing, output)->has_other_value)
            found = output;
    }
    return found;
}

/* Whether the slice that doesn't read an intermediate has inputs that it could be made from. */
static bool may_replace_inputs(const struct weighing *weighing,
                               const struct compared_input *intermediate) {
    if (intermediate->has_other_value)
        return !comparison_has_same_kernels(weighing->comparison);

    bool is_in_good = intermediate->good.index != NONE;
    EACH(input, weighing->comparison->inputs)
        if ((is_in_good ? input->good.index : input->bad.index) == NONE)
            return true;
    return false;
}

static bool is_made_by_launch(const struct trace *trace, const char *index) {
    const struct tensor *tensor = trace_index_tensor(trace, index);
    return tensor && tensor->writer != NONE;
}

/* Whether some index that the host gave, and that steered a load of each slice, differs. */
static bool gathers_by_other_data(const struct comparison *comparison) {
    struct gathers good = gathers_of(comparison->bad->pool, comparison->good);

    EACH(formula, comparison->bad->formulas) {
        const char *index = formula_gathered_index(formula);
        if (index && gathers_find_other(&good, index) && !is_made_by_launch(comparison->bad, index))
            return true;
    }
    return false;
}

static bool load_same_inputs(const struct weighing *weighing) {
    EACH(input, weighing->comparison->inputs) {
        const struct input_use *use = input->good.index == NONE ? &input->bad : &input->good;
        const struct meaning *meaning = input->good.index == NONE ? weighing->bad : weighing->good;
        bool is_one_sided = input->good.index == NONE || input->bad.index == NONE;
        if (is_one_sided && meaning->inputs.items[use->index].counts)
            return false;
    }
    return true;
}

static bool has_data_test(const struct weighing *weighing) {
    return weighing->branches_on_data || weighing->good->has_test || weighing->bad->has_test;
}

/* The slices disagree on the base or on a probe. */
static enum verdict_reason explain_disagreement(struct weighing *weighing, bool has_base) {
    struct comparison *comparison = weighing->comparison;

    uint32_t intermediate = find_intermediate(weighing);
    if (intermediate != NONE &&
        may_replace_inputs(weighing, weighing_input(weighing, intermediate))) {
        comparison->intermediate = weighing_input(weighing, intermediate)->tensor->name;
        bool is_known_wrong =
            weighing->has_same_data && are_far_apart(weighing->good, weighing->bad);
        return is_known_wrong ? REASON_OTHER_RESULTS : REASON_NOT_FOLLOWED;
    }

    bool are_same_inputs = load_same_inputs(weighing);
    bool has_other_indices = (weighing->has_other_data || !weighing->has_same_data ||
                              comparison_has_same_kernels(comparison)) &&
                             gathers_by_other_data(comparison);
    if (has_other_indices)
        return REASON_OTHER_SELECTION;

    bool may_take_other_path =
        weighing->has_other_data && (!has_base || weighing->branches_on_data);
    if (may_take_other_path && are_same_inputs)
        return REASON_OTHER_PATH;
    if (may_take_other_path && has_data_test(weighing))
        return REASON_OTHER_SELECTION;

    bool is_unmodelled = weighing->good->unmodelled != NONE || weighing->bad->unmodelled != NONE;
    if (is_unmodelled && !are_far_apart(&weighing->base.good, &weighing->base.bad))
        return REASON_NOT_MODELLED;
    return REASON_OTHER_OPERATIONS;
}

enum verdict_reason judge_meanings(struct weighing *weighing) {
    weighing->branches_on_data =
        probes_branches_on_data(weighing->good) || probes_branches_on_data(weighing->bad);

    bool has_base = evaluate_slices(weighing);
    if (slices_agree(weighing))
        return weighing->has_other_data ? REASON_INPUT_VALUES : REASON_OTHER_ORDER;

    /* Another alpha or beta accounts for another result. */
    if (weighing->comparison->changed_argument) {
        weighing->takes_arguments = true;
        evaluate_slices(weighing);
        if (slices_agree(weighing))
            return REASON_ARGUMENT_VALUE;

        weighing->takes_arguments = false;
        has_base = evaluate_slices(weighing);
    }

    /* A probe may also happen to hide what the runs' own data show. */
    weighing->comparison->is_hidden = agreement_of_values(&weighing->base);
    if (!weighing->comparison->is_hidden && agreement_of_values(&weighing->probe))
        weighing->probe = weighing->base;
    return explain_disagreement(weighing, has_base);
}

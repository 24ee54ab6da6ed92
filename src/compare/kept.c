/* A reference's function is gone once the run has ended. So the trace keeps the inputs that were
 * compared with it, from which the page draws the difference. */
#include "compare/compare.h"

void comparison_keep_inputs(struct trace *trace, const struct comparison *comparison) {
    const struct tensor *tensors = trace->tensors.items;
    const struct tensor *good_tensors = comparison->good->tensors.items;

    EACH(input, comparison->inputs) {
        /* The two traces have the same tensors, in the same order. */
        bool is_own = input->tensor >= tensors && input->tensor < tensors + trace->tensors.count;
        bool is_missing = input->change == INPUT_MISSING;
        PUSH(trace->pool, trace->reference_weights,
             {.element = comparison->element,
              .tensor = (uint32_t)(input->tensor - (is_own ? tensors : good_tensors)),
              .offset = input->offset,
              .value = input->bad.load != NONE ? input->bad.value : input->good.value,
              .weight = input->bad.weight,
              .wanted_weight = input->good.weight,
              .is_missing = is_missing,
              .is_extra = input->change == INPUT_EXTRA});
    }
}

static struct compared_input restore_input(const struct trace *trace,
                                           const struct reference_weight *kept) {
    const struct tensor *tensor = &trace->tensors.items[kept->tensor];
    struct compared_input input = {
        .tensor = tensor,
        .position = tensor_position(tensor, kept->offset, sizeof(float)),
        .offset = kept->offset,
        .good = {.index = NONE, .load = NONE, .value = kept->value, .weight = kept->wanted_weight},
        .bad = {.index = NONE, .load = NONE, .weight = kept->weight},
    };

    if (kept->is_missing)
        input.change = INPUT_MISSING;
    if (kept->is_extra)
        input.change = INPUT_EXTRA;
    return input;
}

bool compare_with_kept_inputs(const struct trace *trace, uint32_t element,
                              struct comparison *comparison) {
    *comparison = (struct comparison){.bad = trace, .element = element, .is_by_inputs = true};

    EACH(kept, trace->reference_weights) {
        if (kept->element != element)
            continue;
        struct compared_input input = restore_input(trace, kept);
        PUSH(trace->pool, comparison->inputs, input);

        struct factor factor = {.tensor = input.tensor, .position = input.position, .event = NONE};
        if (!kept->is_extra)
            PUSH(trace->pool, comparison->wanted, product_of_factor(trace->pool, &factor));
    }
    return comparison->inputs.count > 0;
}

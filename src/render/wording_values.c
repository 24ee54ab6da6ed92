/* The words for values that are wrong though their terms are right. */
#include <math.h>

#include "render/wording_kinds.h"

/* A function is shown with no more arguments than this. */
enum { MAX_ARGUMENTS_SHOWN = 2 };

const char *wording_value(const struct wording *wording, struct typed_value value) {
    if (value.type == TYPE_NONE)
        return "?";
    return number_text(wording->pool, value.type, value.bits);
}

/* "1.5, 2" */
static const char *operand_list(const struct wording *wording,
                                const struct operand_values *operands, uint32_t max_count) {
    struct text list = {.pool = wording->pool};
    for (uint32_t i = 0; i < MIN(operands->count, max_count); i++) {
        text_separate(&list, ", ");
        text_add(&list, "%s", wording_value(wording, operands->values[i]));
    }
    return text_string(&list);
}

static void add_results(struct wording *wording, const struct different_value_facts *facts) {
    const char *result = wording_value(wording, facts->result);
    if (facts->is_hidden)
        text_add(&wording->message, "these inputs give the right result, %s, but others would not",
                 result);
    else
        text_add(&wording->message, "the same inputs give %s in place of %s", result,
                 wording_value(wording, facts->wanted_result));
}

void word_different_value(struct wording *wording, const struct different_value_facts *facts) {
    struct text *message = &wording->message;
    if (facts->intermediate) {
        text_add(message,
                 "the result is %s in place of %s; one slice starts from %s, which an earlier "
                 "launch wrote, so trace it with --follow to see why",
                 wording_value(wording, facts->result),
                 wording_value(wording, facts->wanted_result), facts->intermediate);
        return;
    }

    add_results(wording, facts);
    text_add(message, "; ");
    if (facts->constant.is_known) {
        wording_add_constant(wording, &facts->constant);
        return;
    }

    if (facts->lacks_steps) {
        text_add(message, "the kernel's formula differs from the reference's");
        wording_add_weight(wording, &facts->heaviest);
        return;
    }

    if (facts->is_chosen) {
        text_add(message, "the result is chosen by tests such as this");
        return;
    }

    if (facts->is_stuck)
        text_add(message,
                 "a maximum or minimum never leaves the %s that it starts from here, since no "
                 "input passes that",
                 wording_value(wording, facts->starting_value));
    else
        text_add(message, "the first value that parts is %s, made here",
                 wording_value(wording, facts->value));

    const char *thread =
        trace_thread_text(wording->trace, facts->launch, facts->thread.block, facts->thread.thread);
    text_add(&wording->detail, "%s of %s, in %s", facts->op,
             operand_list(wording, &facts->operands, MAX_OPERANDS_KEPT), thread);
}

void word_mismatch(struct wording *wording, const struct mismatch_facts *facts) {
    text_add(&wording->message, "%s is %s, but the reference has %s",
             tensor_element_text(wording->pool, &facts->tensor, &facts->position),
             wording_value(wording, facts->got), wording_value(wording, facts->wanted));
    if (facts->wrong_count > 1)
        text_add(&wording->message, " (%" PRIu64 " of %" PRIu64 " values differ in all)",
                 facts->wrong_count, facts->count);

    if (facts->rounding_op) {
        bool is_tf32 = strstr(facts->rounding_op, "tf32");
        text_add(&wording->message, "; only %srounding differs there", is_tf32 ? "TF32's " : "");
        text_add(&wording->detail,
                 "the two agree in exact arithmetic; the kernel rounds most in this line's %s",
                 facts->rounding_op);
        if (is_tf32)
            text_add(&wording->detail, ", which keeps 10 bits of each factor (Triton's "
                                       "input_precision=\"ieee\" keeps all)");
    } else if (facts->is_reference_rounded)
        text_add(&wording->detail, "the two agree in exact arithmetic, and it is the reference "
                                   "that has rounded more; work it out in a wider type");
    else if (facts->is_reference_coarse)
        text_add(
            &wording->detail,
            "the reference is %s, whose own rounding could make this difference; raise --rtol, "
            "or save it in a wider type",
            type_name(facts->wanted.type));
}

static const char *accumulation_remedy(enum type type) {
    if (type == TYPE_F64)
        return "add the terms in pairs, or with compensation";
    if (type == TYPE_F32)
        return "keep the sum in a double, or add it in parts";
    return "keep the sum in a float";
}

static void add_loss(struct wording *wording, const struct precision_facts *facts) {
    struct text *message = &wording->message;
    const char *type = facts->type == TYPE_F16 ? "f16 (half precision)" : type_name(facts->type);

    switch (facts->cause) {
    case PRECISION_ACCUMULATION:
        text_add(message, "rounding in %s loses part of the sum; %s", type,
                 accumulation_remedy(facts->type));
        break;
    case PRECISION_CANCELLATION:
        text_add(message,
                 "two values near %.7Lg cancel, and their rounding in %s leaves %.7Lg in place of "
                 "%.7Lg; subtract before squaring or summing, or use a wider type",
                 facts->cancelled, type, facts->value, facts->exact_value);
        break;
    case PRECISION_UNDERFLOW:
        text_add(message, "%.7Lg underflows to %.7Lg in %s; rescale first, or use a wider type",
                 facts->exact_value, facts->value, type);
        break;
    case PRECISION_ONE_STEP:
        text_add(message,
                 "%.9Lg is rounded to %.9Lg in %s, and later steps magnify that; use a "
                 "wider type here",
                 facts->exact_value, facts->value, type);
        break;
    }
}

void word_precision(struct wording *wording, const struct precision_facts *facts) {
    add_loss(wording, facts);

    if (facts->result == facts->exact_result)
        text_add(&wording->detail, "a test of that 0 then makes the element %.7Lg", facts->result);
    else
        text_add(&wording->detail, "the element is %.7Lg, and would be %.7Lg without rounding",
                 facts->result, facts->exact_result);
    if (facts->absorbed_count)
        text_add(&wording->detail,
                 "; %zu steps left the sum unchanged, their terms being too small beside it",
                 facts->absorbed_count);
}

void word_integer_overflow(struct wording *wording, const struct integer_overflow_facts *facts) {
    text_add(&wording->message, "%" PRId64 " doesn't fit in %s, and wraps to %s; use a wider type",
             facts->exact, type_name(facts->result.type), wording_value(wording, facts->result));
    text_add(&wording->detail, "the first value that doesn't fit is %" PRId64 ", in %s",
             facts->first_exact, wording_thread(wording, facts->thread));
}

void word_float_bits(struct wording *wording, const struct float_bits_facts *facts) {
    text_add(&wording->message,
             "this atomic keeps %s as the %s and not %s, since it compares their bits as integers, "
             "and negative floats then order backwards; give those to an unsigned %s",
             wording_value(wording, facts->kept), facts->is_maximum ? "maximum" : "minimum",
             wording_value(wording, facts->wanted), facts->is_maximum ? "atomicMin" : "atomicMax");
}

void word_wrong_type(struct wording *wording, const struct wrong_type_facts *facts) {
    struct access_target target = {
        .has_tensor = true, .tensor = facts->tensor, .position = facts->position};
    text_add(&wording->message, "%s is the %s %s, but this takes its bits for the %s %s",
             wording_target(wording, &target), type_name(facts->value.type),
             wording_value(wording, facts->value), type_name(facts->taken.type),
             wording_value(wording, facts->taken));
}

void word_starting_value(struct wording *wording, const struct starting_value_facts *facts) {
    text_add(&wording->message,
             "the %s is the constant %s that it starts from or is padded with, since its %s input "
             "is %s; make that constant %s",
             facts->is_maximum ? "maximum" : "minimum", wording_value(wording, facts->constant),
             facts->is_maximum ? "greatest" : "least", wording_value(wording, facts->best_input),
             facts->is_maximum ? "the type's lowest value" : "the type's highest value");
}

static void add_operation(struct wording *wording, const struct operation_facts *operation,
                          enum type result_type) {
    const char *operands[MAX_OPERANDS_KEPT] = {"", "", ""};
    for (uint32_t i = 0; i < operation->operands.count; i++)
        operands[i] = wording_value(wording, operation->operands.values[i]);

    struct text *message = &wording->message;
    switch (operation->form) {
    case OPERATION_ADD: text_add(message, "%s + %s", operands[0], operands[1]); break;
    case OPERATION_SUBTRACT: text_add(message, "%s - %s", operands[0], operands[1]); break;
    case OPERATION_MULTIPLY: text_add(message, "%s * %s", operands[0], operands[1]); break;
    case OPERATION_DIVIDE: text_add(message, "%s / %s", operands[0], operands[1]); break;
    case OPERATION_MULTIPLY_ADD:
        text_add(message, "%s * %s + %s", operands[0], operands[1], operands[2]);
        break;
    case OPERATION_CONVERT:
        text_add(message, "converting %s to %s", operands[0], type_name(result_type));
        break;
    case OPERATION_NAMED:
        text_add(message, "%s(%s)", operation->name,
                 operand_list(wording, &operation->operands, MAX_ARGUMENTS_SHOWN));
        break;
    }
}

void word_not_finite(struct wording *wording, const struct not_finite_facts *facts) {
    struct text *message = &wording->message;
    const char *thread = wording_thread(wording, facts->thread);
    const char *value = wording_value(wording, facts->value);

    bool is_nan = isnan(number_value(facts->value.type, facts->value.bits));
    if (facts->framework_operation) {
        text_add(message, "the first %s is from PyTorch's %.200s, and reaches %s as %s",
                 is_nan ? "NaN" : "infinity", facts->framework_operation, wording_kernel(wording),
                 wording_target(wording, &facts->input));
        return;
    }
    if (facts->is_input) {
        const char *remedy = *trace_note(wording->trace, "front_end")
                                 ? "look at the Python that made it"
                                 : "trace what wrote it, with --follow";
        text_add(message, "the input %s is already %s when %s reads it; %s",
                 wording_target(wording, &facts->input), value, thread, remedy);
        return;
    }

    text_add(message, "the first %s is ", is_nan ? "NaN" : "infinity");
    add_operation(wording, &facts->operation, facts->value.type);
    if (facts->overflows)
        text_add(message, ", which overflows to %s", value);
    text_add(message, " (%s)", thread);
    if (facts->overflows && facts->is_exponential)
        text_add(message, "; subtract the largest value before taking exponentials");

    EACH(source, facts->sources) {
        const char *lead = wording->detail.count ? ", " : "its operands come from ";
        text_add(&wording->detail, "%s%s", lead,
                 box_text(wording->pool, &source->tensor, &source->box));
    }
}

#include <math.h>

#include "meaning/program.h"

/* A constant whose last few bits are all 0 is taken to be just what was meant, as 0.5 and 96 are.
 */
enum { ROUND_BITS_IF_WIDE = 9, ROUND_BITS_IF_NARROW = 4 };

static uint32_t place_of(const struct meaning *meaning, uint32_t event) {
    return event - meaning->element->first_event;
}

static const struct operation *operation_of(const struct meaning *meaning, uint32_t event) {
    return &meaning->program->operations[place_of(meaning, event)];
}

enum type meaning_type(const struct meaning *meaning, uint32_t event) {
    return operation_of(meaning, event)->type;
}

long double meaning_traced(const struct meaning *meaning, uint32_t event) {
    return meaning->program->traced[place_of(meaning, event)];
}

double meaning_local_error(const struct meaning *meaning, uint32_t event) {
    const struct slice_program *program = meaning->program;
    long double traced = meaning_traced(meaning, event);
    long double result = rule_apply(program, place_of(meaning, event), program->traced, NULL);

    /* An infinity or a NaN that was passed on is no error of this step's. */
    if (traced == result || isnan(result))
        return 0;
    return (double)(traced - result);
}

double meaning_slope(const struct meaning *meaning, uint32_t event, uint32_t n) {
    return meaning->slopes[operation_of(meaning, event)->first_slope + n];
}

bool meaning_varies(const struct meaning *meaning, uint32_t event) {
    return operation_of(meaning, event)->varies;
}

uint32_t meaning_input_of(const struct meaning *meaning, uint32_t event) {
    const struct operation *operation = operation_of(meaning, event);
    return operation->rule == RULE_INPUT ? operation->which : NONE;
}

double meaning_constant_error(const struct meaning *meaning, uint32_t event) {
    const struct operation *operation = operation_of(meaning, event);
    long double value = meaning_traced(meaning, event);
    if (operation->rule != RULE_CONSTANT || !type_is_float(operation->type) || !isfinite(value))
        return 0;

    /* A double is often only a float that was widened, as 0.1f is. */
    enum type type = operation->type;
    if (type == TYPE_F64 && (float)value == value)
        type = TYPE_F32;

    int spare_bits = type_size(type) > 2 ? ROUND_BITS_IF_WIDE : ROUND_BITS_IF_NARROW;
    long double spacing = float_spacing(type, value);
    bool is_small_integer = value == rintl(value) && spacing <= 1;
    if (is_small_integer || fmodl(value, ldexpl(spacing, spare_bits)) == 0)
        return 0;
    return (double)(spacing / 2);
}

void meaning_of_element(struct pool *pool, const struct trace *trace, const struct element *element,
                        struct meaning *meaning) {
    struct slice_program *program = program_of_element(pool, trace, element);
    *meaning = (struct meaning){.trace = trace, .element = element, .program = program};

    inputs_collect(pool, program, meaning);
    passes_run(pool, meaning, NULL, NULL);
}

void meaning_vary(struct pool *pool, const struct meaning *base, const struct variation *variation,
                  struct meaning *meaning) {
    struct slice_program *program = base->program;
    if (!program->has_sought_calls)
        library_find_calls(program, base);

    bool is_unchanged = !variation->inputs && !variation->constants.count;
    bool has_library = program->calls.count || program->has_approximations;
    if (is_unchanged && !has_library && !base->given) {
        *meaning = *base;
        return;
    }

    *meaning = (struct meaning){
        .trace = base->trace, .element = base->element, .program = program, .given = base->given};

    uint32_t refused = NONE;
    RESERVE(pool, meaning->inputs, base->inputs.count);
    for (size_t i = 0; i < base->inputs.count; i++) {
        struct meaning_input input = base->inputs.items[i];
        if (variation->inputs && !input.is_fixed)
            input.value = variation->inputs[i];
        else if (variation->inputs && variation->inputs[i] != input.value && !isnan(input.value))
            refused = MIN(refused, input.load);

        input.weight = 0;
        input.gross_weight = 0;
        input.counts = false;
        PUSH(pool, meaning->inputs, input);
    }

    if (meaning->given)
        given_run(pool, meaning);
    else
        passes_run(pool, meaning, base, variation);
    meaning->strayed = MIN(meaning->strayed, refused);
}

/* Evaluates two slices on the same data: that of one run, and then other data near it.
 *
 * Ones, zeros and repeated values can make a wrong kernel give the right result. On values that
 * are moved at random they don't. But a slice stands for its kernel only while the kernel's tests
 * would go as they did, so a probe that changes one is thrown away. */
#include <string.h>

#include "base/parallel.h"
#include "compare/steps.h"

/* The share of itself by which a value may move. The larger shows more, and the smaller is likelier
 * to leave every test as it was. */
static const double moves[] = {0x1p-2, 0x1p-6, 0x1p-9};

/* Squares of values that are this much smaller are about as large as the usual epsilons. */
#define SMALL_SIZE 0x1p-10

/* Its square is a double still. */
#define LARGEST_VALUE 0x1p500L

enum { MAX_INTEGER_MOVE = 3 };

/* As a load is at the place of the greatest value, or between two points that it interpolates. */
static bool is_steered_by_float(const struct trace *trace, const char *index) {
    const struct tensor *tensor = trace_index_tensor(trace, index);
    return tensor && type_is_float(tensor->type);
}

bool probes_branches_on_data(const struct meaning *meaning) {
    const struct trace *trace = meaning->trace;
    const struct element *element = meaning->element;

    /* Only a library's own branch is at the very column of a constant that looks like its own. */
    index_list coefficient_sites = {0};
    bool *is_listed = NEW(trace->pool, bool, trace->sites.count);
    for (uint32_t i = element->first_event; i < element->end_event; i++) {
        const struct event *event = trace_event(trace, i);
        if (event->kind != EVENT_CONSTANT || is_listed[event->site] ||
            meaning_constant_error(meaning, i) == 0)
            continue;
        is_listed[event->site] = true;
        PUSH(trace->pool, coefficient_sites, event->site);
    }

    EACH(formula, trace->formulas)
        if (formula_gathered_index(formula) &&
            is_steered_by_float(trace, formula_gathered_index(formula)))
            return true;

    EACH(decision, trace->decisions) {
        bool is_of_slice =
            decision->event >= element->first_event && decision->event < element->end_event;
        if (decision->kind != DECISION_ON_DATA || !is_of_slice)
            continue;

        /* A function of the library that isn't inlined has no lines, though the kernel has. */
        uint32_t root_site = trace_event(trace, element->root)->site;
        if (trace->sites.items[decision->site].file == NONE &&
            trace->sites.items[root_site].file != NONE)
            continue;

        unsigned coefficient_count = 0;
        EACH(site, coefficient_sites)
            coefficient_count += trace_same_call(trace, *site, decision->site);
        if (coefficient_count < 2)
            return true;
    }
    return false;
}

/* The bad launch's value for an argument of the good slice, or null. */
static const struct trace_argument *find_bad_argument(const struct weighing *weighing,
                                                      const struct event *event) {
    if (event->kind != EVENT_ARGUMENT || !event->note || !type_is_float(event->type))
        return NULL;

    EACH(argument, weighing->bad->trace->arguments)
        if (argument->type == event->type && !strcmp(argument->name, event->note))
            return argument;
    return NULL;
}

static void take_bad_arguments(struct pool *pool, const struct weighing *weighing,
                               struct variation *variation) {
    const struct element *element = weighing->good->element;
    for (uint32_t i = element->first_event; i < element->end_event; i++) {
        const struct trace_argument *argument =
            find_bad_argument(weighing, trace_event(weighing->good->trace, i));
        if (argument)
            PUSH(pool, variation->constants, {i, number_value(argument->type, argument->bits)});
    }
}

/* An input's value in a slice's own terms. Its bytes may be read as another type in the other. */
static long double own_value(const struct weighing *weighing, const struct meaning_input *own,
                             uint32_t index, long double value) {
    const struct compared_input *input = weighing_input(weighing, index);
    bool is_bad_value = input->bad.index != NONE &&
                        numbers_are_equal(value, weighing->bad->inputs.items[index].value);
    return is_bad_value && !input->has_other_value ? own->value : value;
}

struct variation probes_variation(struct pool *pool, const struct weighing *weighing,
                                  const struct meaning *side, const long double *values) {
    bool is_good = side == weighing->good;
    long double *own = NEW(pool, long double, side->inputs.count);
    struct variation variation = {0};

    for (uint32_t i = 0; i < side->inputs.count; i++) {
        uint32_t index = is_good ? weighing->from_good[i] : i;
        own[i] = own_value(weighing, &side->inputs.items[i], index, values[index]);
        if (!numbers_are_equal(own[i], side->inputs.items[i].value))
            variation.inputs = own;
    }
    if (is_good && weighing->takes_arguments)
        take_bad_arguments(pool, weighing, &variation);
    return variation;
}

/* Its values are a copy of `values`, or zeros if that is null. */
static struct evaluation start_evaluation(const struct weighing *weighing,
                                          const long double *values, double size) {
    size_t count = weighing->comparison->inputs.count;
    struct pool *pool = pool_child(weighing->pool);
    return (struct evaluation){
        .pool = pool,
        .values = values ? pool_copy(pool, values, count * sizeof *values)
                         : NEW(pool, long double, count),
        .size = size,
    };
}

void probes_discard(struct evaluation *evaluation) {
    if (evaluation->pool)
        pool_release(evaluation->pool);
    *evaluation = (struct evaluation){0};
}

/* One slice's half of an evaluation. */
struct side {
    const struct weighing *weighing;
    const struct meaning *meaning;
    const long double *values;
    struct meaning *result;
};

static void evaluate_side(void *sides, size_t part, struct pool *pool) {
    const struct side *side = (const struct side *)sides + part;
    struct pool *scratch = pool_child(pool);
    struct variation variation =
        probes_variation(scratch, side->weighing, side->meaning, side->values);
    meaning_vary(pool, side->meaning, &variation, side->result);
    pool_release(scratch);
}

/* Says whether both slices stayed on their paths. */
static bool evaluate(const struct weighing *weighing, struct evaluation *evaluation) {
    struct side sides[] = {
        {weighing, weighing->good, evaluation->values, &evaluation->good},
        {weighing, weighing->bad, evaluation->values, &evaluation->bad},
    };
    parallel_for_with_pools(evaluation->pool, COUNT_OF(sides), evaluate_side, sides);
    agreement_set_tolerance(weighing, evaluation);

    /* What is a maximum in one kernel may be a branch or an index in the other, and so no part of
     * its slice. */
    bool has_switched = evaluation->good.has_switched || evaluation->bad.has_switched;
    if (has_switched && weighing->branches_on_data)
        return false;
    return evaluation->good.strayed == NONE && evaluation->bad.strayed == NONE;
}

static bool evaluate_on_data_of(const struct weighing *weighing, const struct meaning *side,
                                struct evaluation *evaluation) {
    *evaluation = start_evaluation(weighing, NULL, 1);
    for (uint32_t i = 0; i < weighing->comparison->inputs.count; i++) {
        const struct compared_input *input = weighing_input(weighing, i);
        bool takes_good =
            input->bad.index == NONE || (input->has_other_value && side == weighing->good);
        if (takes_good)
            evaluation->values[i] = weighing->good->inputs.items[input->good.index].value;
        else
            evaluation->values[i] = weighing->bad->inputs.items[i].value;
    }
    return evaluate(weighing, evaluation);
}

bool probes_evaluate_base(struct weighing *weighing) {
    if (evaluate_on_data_of(weighing, weighing->bad, &weighing->base))
        return true;
    if (!weighing->has_other_data)
        return true;

    struct evaluation other;
    if (!evaluate_on_data_of(weighing, weighing->good, &other))
        return false;
    weighing->base = other;
    return true;
}

/* The type of a compared input, or TYPE_NONE if either slice can't be given another value of it. */
static enum type movable_type(const struct weighing *weighing, const struct compared_input *input) {
    const struct meaning_input *uses[] = {
        input->good.index == NONE ? NULL : &weighing->good->inputs.items[input->good.index],
        input->bad.index == NONE ? NULL : &weighing->bad->inputs.items[input->bad.index],
    };

    enum type type = TYPE_NONE;
    for (size_t i = 0; i < COUNT_OF(uses); i++) {
        if (!uses[i])
            continue;

        bool is_retyped = type != TYPE_NONE && type != uses[i]->type &&
                          !(type_is_float(type) && type_is_float(uses[i]->type));
        if (uses[i]->is_fixed || is_retyped)
            return TYPE_NONE;
        type = uses[i]->type;
    }
    return type;
}

static bool is_beyond(const struct tensor *tensor, const struct position *position) {
    for (uint32_t axis = 0; tensor && tensor->rank == position->rank && axis < tensor->rank; axis++)
        if (tensor->extents[axis] != EXTENT_ANY && position->coords[axis] >= tensor->extents[axis])
            return true;
    return false;
}

/* A zero that the bad kernel is given to fill out its tiles, beyond the good one's tensor. */
static bool is_padding(const struct tensor_use *use, const struct compared_input *input) {
    return input->good.index == NONE && input->bad.value == 0 && input->position.is_inside &&
           is_beyond(use->good_tensor, &input->position);
}

/* A value keeps its sign, and an integer its range, since a kernel may count on those. */
static long double move_value(long double value, enum type type, double typical_size, double move,
                              uint64_t random) {
    if (!type_is_float(type)) {
        long double step = (long double)(random % (MAX_INTEGER_MOVE + 1));
        return fabsl(value) > MAX_INTEGER_MOVE ? value - copysignl(step, value)
                                               : value + copysignl(step, value);
    }

    double share = ldexp((double)(random >> 32), -32);
    if (isnan(value))
        value = typical_size;
    if (value == 0)
        return typical_size * move * share;
    return value * (1 + move * (2 * share - 1));
}

static void move_values(const struct weighing *weighing, double move, enum probe_kind kind,
                        long double *values) {
    EACH(use, weighing->tensors) {
        EACH(index, use->inputs) {
            const struct compared_input *input = weighing_input(weighing, *index);
            enum type type = movable_type(weighing, input);
            if (use->is_held || type == TYPE_NONE || is_padding(use, input))
                continue;

            uint64_t key =
                kind == PROBE_KEEPING_TIES ? double_bits((double)values[*index]) : *index;
            uint64_t random = hash_mix(hash_mix(kind + 1, key), kind);
            if (kind == PROBE_RISING)
                random = UINT64_MAX / use->inputs.count * (uint64_t)(index - use->inputs.items);
            values[*index] = move_value(values[*index], type, use->typical_size, move, random);
        }
    }
}

/* Weights are doubles, and that of a step which is divided by a value beyond those is lost. */
static bool is_in_range(const struct meaning *meaning) {
    for (uint32_t i = meaning->element->first_event; i < meaning->element->end_event; i++)
        if (isfinite(meaning_exact(meaning, i)) && fabsl(meaning_exact(meaning, i)) > LARGEST_VALUE)
            return false;
    return isfinite(meaning->value);
}

bool probes_evaluate_near(const struct weighing *weighing, enum probe_kind kind,
                          struct evaluation *evaluation) {
    for (size_t i = 0; i < COUNT_OF(moves); i++) {
        *evaluation = start_evaluation(weighing, weighing->base.values, 1);
        move_values(weighing, moves[i], kind, evaluation->values);

        bool stays_on_paths = evaluate(weighing, evaluation);
        bool leaves_domain = !is_in_range(&evaluation->good) && is_in_range(&weighing->base.good);
        if (stays_on_paths && !leaves_domain)
            return true;
        probes_discard(evaluation);
    }
    return false;
}

bool probes_evaluate_small(const struct weighing *weighing, struct evaluation *evaluation) {
    *evaluation = start_evaluation(weighing, weighing->probe.values, SMALL_SIZE);
    EACH(use, weighing->tensors)
        EACH(index, use->inputs)
            if (!use->is_held &&
                type_is_float(movable_type(weighing, weighing_input(weighing, *index))))
                evaluation->values[*index] *= SMALL_SIZE;

    /* A guard such as max(norm, 1e-3) is in force at this size, and may not be at any real one. */
    return evaluate(weighing, evaluation) && isfinite(evaluation->good.value) &&
           evaluation->good.has_switched == evaluation->bad.has_switched;
}

/* Looks for one constant of the bad slice that accounts for the whole difference.
 *
 * A suspect is a number that no input flows into, and that the good slice doesn't have. Each value
 * that the good slice does have is tried in its place, and then Newton's method. A value counts
 * only if the two slices then agree in every weight, and on other data too. */
#include <string.h>

#include "compare/steps.h"
#include "model/sum.h"

#define SAME_CONSTANT 0x1p-18 /* relative */

enum {
    MAX_CONSTANTS = 48, /* in a slice; one with more computes them from its indices */
    MAX_ORIGINS_TRIED = 128,
    MAX_NEWTON_STEPS = 12,
    MAX_EVENTS_EVALUATED = 1 << 23, /* about a third of a second */
};

/* All the uses of one number on one line. */
struct constant {
    double value;
    index_list events; /* in order */
};

typedef VECTOR(struct constant) constant_list;

struct search {
    const struct weighing *weighing;
    struct pool *trial_pool; /* for what one trial of a constant needs */
    constant_list good;
    size_t events_left;
};

static bool is_same_constant(double a, double b) {
    return isfinite(b) && fabs(a - b) <= SAME_CONSTANT * fabs(b);
}

/* For each event: whether it is a constant float with weight, which meets something that varies. */
static bool *find_constant_operands(struct pool *pool, const struct meaning *meaning) {
    const struct element *element = meaning->element;
    bool *is_operand = NEW(pool, bool, element->end_event - element->first_event);

    for (uint32_t i = element->first_event; i < element->end_event; i++) {
        const struct event *event = trace_event(meaning->trace, i);
        for (uint32_t n = 0; meaning_varies(meaning, i) && n < event->edge_count; n++) {
            uint32_t source = event_source(meaning->trace, event, n);
            is_operand[source - element->first_event] =
                !meaning_varies(meaning, source) && meaning_weight(meaning, source) != 0 &&
                type_is_float(meaning_type(meaning, source)) &&
                isfinite((double)meaning_exact(meaning, source));
        }
    }
    return is_operand;
}

static constant_list list_constants(struct pool *pool, const struct meaning *meaning) {
    const struct trace *trace = meaning->trace;
    const struct element *element = meaning->element;
    const bool *is_operand = find_constant_operands(pool, meaning);
    constant_list constants = {0};

    for (uint32_t i = element->first_event; i < element->end_event; i++) {
        if (!is_operand[i - element->first_event])
            continue;

        double value = (double)meaning_exact(meaning, i);
        struct constant *found = NULL;
        EACH(constant, constants)
            if (constant->value == value &&
                trace_same_line(trace, trace_event(trace, constant->events.items[0])->site,
                                trace_event(trace, i)->site))
                found = constant;

        if (!found && constants.count < MAX_CONSTANTS) {
            PUSH(pool, constants, {.value = value});
            found = &LAST(constants);
        }
        if (found)
            PUSH(pool, found->events, i);
    }
    return constants;
}

enum { FORM_COUNT = 5 };

/* The forms that one constant may take in two kernels: as it is, negated, as a divisor, and folded
 * into the factor by which exp becomes exp2. */
static double constant_form(double value, unsigned form) {
    const double forms[FORM_COUNT] = {value, -value, 1 / value, value * M_LOG2E, M_LOG2E / value};
    return forms[form];
}

static bool is_in_good(const struct search *search, double value) {
    if (value == 0)
        return false;

    EACH(constant, search->good)
        for (unsigned form = 0; form < FORM_COUNT; form++)
            if (is_same_constant(value, constant_form(constant->value, form)))
                return true;
    return is_same_constant(fabs(value), 1) || is_same_constant(fabs(value), M_LOG2E) ||
           is_same_constant(fabs(value), M_LN2);
}

/* An evaluation, with the bad slice's constant changed. */
static struct evaluation evaluate_with(struct search *search, struct pool *pool,
                                       const struct evaluation *model,
                                       const struct constant *constant, double value) {
    const struct meaning *bad = search->weighing->bad;
    struct variation variation = probes_variation(pool, search->weighing, bad, model->values);
    EACH(event, constant->events)
        PUSH(pool, variation.constants, {*event, value});

    struct evaluation evaluation = *model;
    meaning_vary(pool, bad, &variation, &evaluation.bad);
    evaluation.tolerance += SAME_CONSTANT * (double)fabsl(model->good.value - model->bad.value);

    size_t cost = bad->element->end_event - bad->element->first_event;
    search->events_left -= MIN(cost, search->events_left);
    return evaluation;
}

/* Whether a value makes the slices agree. If not, it becomes the next one by Newton's method. */
static bool try_value(struct search *search, const struct constant *constant, double *value) {
    const struct weighing *weighing = search->weighing;
    if (!search->events_left)
        return false;

    struct pool *pool = search->trial_pool;
    pool_release(pool);

    struct evaluation probe = evaluate_with(search, pool, &weighing->probe, constant, *value);
    if (agreement_of_values(&probe)) {
        struct evaluation base = evaluate_with(search, pool, &weighing->base, constant, *value);
        if (agreement_of_values(&base) && agreement_of_weights(weighing, &probe))
            return true;
        *value = NAN;
        return false;
    }

    double slope = 0;
    EACH(event, constant->events)
        slope += meaning_weight(&probe.bad, *event);
    *value += (double)(probe.good.value - probe.bad.value) / slope;
    return false;
}

/* The value of a constant that makes the slices agree, or NaN. */
static double find_right_value(struct search *search, const struct constant *constant) {
    /* Padding may need to lose a maximum. A 0 can be nothing else: it is where any sum starts, and
     * another start would make up for many faults that are elsewhere. */
    double lowest = -INFINITY;
    if (try_value(search, constant, &lowest))
        return lowest;
    if (constant->value == 0)
        return NAN;

    /* A step that shouldn't be there, or has the wrong sign, shows in a constant that is in both.
     */
    double simple[] = {1, -constant->value, 1 / constant->value};
    for (size_t i = 0; i < COUNT_OF(simple); i++)
        if (try_value(search, constant, &simple[i]))
            return simple[i];
    if (is_in_good(search, constant->value))
        return NAN;

    EACH(good, search->good) {
        for (unsigned form = 0; form < FORM_COUNT; form++) {
            double value = constant_form(good->value, form);
            if (try_value(search, constant, &value))
                return value;
        }
    }

    double value = constant->value;
    for (int step = 0; step < MAX_NEWTON_STEPS && isfinite(value); step++)
        if (try_value(search, constant, &value))
            return value;
    return NAN;
}

static bool is_value_in_good(const struct weighing *weighing, double value) {
    const struct meaning *good = weighing->good;
    for (uint32_t i = good->element->first_event; i < good->element->end_event; i++) {
        double other = fabs((double)meaning_exact(good, i));
        if (!meaning_varies(good, i) &&
            (is_same_constant(fabs(value), other) || is_same_constant(1 / fabs(value), other)))
            return true;
    }
    return false;
}

static bool is_changed_argument(const struct weighing *weighing, const struct event *event) {
    EACH(argument, weighing->good->trace->arguments)
        if (event->kind == EVENT_ARGUMENT && event->note && !strcmp(argument->name, event->note))
            return number_value(argument->type, argument->bits) != event_value(event);
    return false;
}

/* A constant may be computed from arguments and indices. Its origin is then an argument that the
 * good launch has another value of, or else the earliest float that the good slice lacks. */
static uint32_t find_origin(const struct weighing *weighing, uint32_t constant) {
    const struct meaning *bad = weighing->bad;
    uint32_t first = bad->element->first_event;
    bool *is_behind = NEW(weighing->pool, bool, constant + 1 - first);
    is_behind[constant - first] = true;

    uint32_t origin = event_maker(bad->trace, constant);
    unsigned tried_count = 0;
    for (uint32_t i = constant + 1; i-- > first && tried_count < MAX_ORIGINS_TRIED;) {
        const struct event *event = trace_event(bad->trace, i);
        if (!is_behind[i - first])
            continue;
        if (is_changed_argument(weighing, event))
            return i;

        for (uint32_t n = 0; n < event->edge_count; n++)
            is_behind[event_source(bad->trace, event, n) - first] = true;

        bool is_arithmetic = event->kind >= EVENT_ADD && event->kind <= EVENT_DIVIDE;
        if (!is_arithmetic || !type_is_float(event->type) || meaning_weight(bad, i) == 0)
            continue;
        tried_count++;
        if (!is_value_in_good(weighing, (double)meaning_exact(bad, i)))
            origin = i;
    }
    return origin;
}

struct wrong_constant constants_find_wrong(const struct weighing *weighing) {
    const struct trace *trace = weighing->bad->trace;
    struct search search = {
        .weighing = weighing,
        .trial_pool = pool_child(weighing->pool),
        .good = list_constants(weighing->pool, &weighing->probe.good),
        .events_left = MAX_EVENTS_EVALUATED,
    };
    constant_list constants = list_constants(weighing->pool, &weighing->probe.bad);

    /* Those that the good slice lacks are tried first, and any of them wins over all the others. */
    struct wrong_constant wrong = {.event = NONE};
    for (int is_shared = 0; is_shared <= 1 && wrong.event == NONE; is_shared++) {
        EACH(constant, constants) {
            if (is_in_good(&search, constant->value) != is_shared)
                continue;
            double wanted = find_right_value(&search, constant);
            if (isnan(wanted))
                continue;

            uint32_t event = constant->events.items[0];
            if (wrong.event == NONE)
                wrong = (struct wrong_constant){
                    .event = event,
                    .origin = find_origin(weighing, event),
                    .wanted = wanted,
                    .is_sole = is_in_good(&search, wanted),
                };
            else if (!trace_same_line(trace, trace_event(trace, event)->site,
                                      trace_event(trace, wrong.event)->site))
                wrong.is_sole = false;
        }
    }
    return wrong;
}

/* The order in which a sum's terms were added, from which its partial sums can be shown. */
#include <stdlib.h>

#include "model/sum_walk.h"

/* Whether an operand of an addition looks like the running total: an earlier step, or the constant
 * that the sum starts from. */
static bool is_running_total(const struct sum_walk *walk, uint32_t operand) {
    uint32_t behind = event_maker(walk->trace, operand);
    return walk_is_step(walk, behind) || !walk_varies(walk, behind);
}

/* The step of an addition or a subtraction. */
static struct step describe_addition(const struct sum_walk *walk, uint32_t index) {
    const struct trace *trace = walk->trace;
    const struct event *event = trace_event(trace, index);
    uint32_t left = event_source(trace, event, 0);
    uint32_t right = event_source(trace, event, 1);

    /* The compiler may put the total on either side of an addition. */
    struct step step = {.event = index, .before = left, .a = right, .b = NONE};
    if (event->kind == EVENT_ADD && !is_running_total(walk, left) &&
        is_running_total(walk, right)) {
        step.before = right;
        step.a = left;
    }

    const struct event *added = trace_event(trace, event_maker(trace, step.a));
    if (event_is_product(added)) {
        step.a = event_source(trace, added, 0);
        step.b = event_source(trace, added, 1);
    }
    return step;
}

/* Gives a step's two factors the order that they have in its term. */
static struct step order_factors(const struct trace *trace, struct step step) {
    if (step.b == NONE)
        return step;

    /* Padding has no tensor to be ordered by, so it keeps the place that the code gave it. */
    bool are_inputs =
        trace_event(trace, step.a)->origin != NONE && trace_event(trace, step.b)->origin != NONE;
    if (are_inputs && factor_precedes(trace, step.b, step.a)) {
        uint32_t first = step.b;
        step.b = step.a;
        step.a = first;
    }
    return step;
}

static struct step describe_step(const struct sum_walk *walk, uint32_t index) {
    const struct trace *trace = walk->trace;
    const struct event *event = trace_event(trace, index);

    if (event->kind == EVENT_MATRIX) {
        uint32_t accumulator = event_source(trace, event, event->edge_count - 1);
        return (struct step){.event = index, .before = accumulator, .a = NONE, .b = NONE};
    }
    if (event->kind == EVENT_MULTIPLY_ADD) {
        struct step step = {
            .event = index,
            .before = event_source(trace, event, 2),
            .a = event_source(trace, event, 0),
            .b = event_source(trace, event, 1),
        };
        return order_factors(trace, step);
    }
    return order_factors(trace, describe_addition(walk, index));
}

static int compare_terms(const void *a, const void *b) {
    const struct term *term = a;
    const struct term *other = b;

    if (term->event != other->event)
        return ORDER(term->event, other->event);
    return ORDER(term->order, other->order);
}

void sum_find_steps(const struct sum_walk *walk) {
    const struct trace *trace = walk->trace;
    struct sum *sum = walk->sum;
    uint32_t first = walk->element->first_event;
    uint32_t end = walk->element->end_event;

    /* An event comes after its sources, so the order of the events is that of the steps. */
    uint32_t *step_of_event = pool_indices(trace->pool, end - first);
    for (uint32_t event = first; event < end; event++) {
        if (!walk_is_step(walk, event))
            continue;
        sum->top = event;

        /* Atomics add in no known order, so they have no partial sums. */
        if (trace_event(trace, event)->kind == EVENT_ATOMIC_SUM)
            continue;
        step_of_event[event - first] = (uint32_t)sum->steps.count;
        PUSH(trace->pool, sum->steps, describe_step(walk, event));
    }

    SORT(sum->terms, compare_terms);
    EACH(term, sum->terms)
        term->step = step_of_event[term->event - first];

    SORT(sum->padding, compare_terms);
    EACH(term, sum->padding)
        term->step = step_of_event[term->event - first];
}

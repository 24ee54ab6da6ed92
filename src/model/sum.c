/* The walk down a slice that finds the terms of its sum. sum.h gives the design. */
#include "model/sum.h"

#include "model/sum_walk.h"

enum {
    MAX_FACTOR_DEPTH = 8, /* negations and divisions that a factor is followed through */
    /* A sum that is added to itself doubles its terms each time, so the walk has a budget. */
    ADDITIONS_PER_EVENT = 8,
};

const struct event *term_input(const struct trace *trace, const struct term *term,
                               uint32_t factor) {
    if (factor >= term->factor_count)
        return NULL;

    uint32_t origin = trace_event(trace, term->factors[factor])->origin;
    return origin == NONE ? NULL : trace_event(trace, origin);
}

/* A tensor copy works out what it fills with from its map, so that is no constant. */
bool sum_is_fill(const struct trace *trace, const struct event *event) {
    const char *op = trace->sites.items[event->site].op;
    return event->kind == EVENT_MULTIPLY && op && text_starts_with(op, "cp.async.bulk.tensor");
}

/* An addition has all its operands only if the slice wasn't cut at it. */
static bool event_is_addition(const struct event *event) {
    switch (event->kind) {
    case EVENT_ADD:
    case EVENT_SUBTRACT: return event->edge_count == 2;
    case EVENT_MULTIPLY_ADD: return event->edge_count == 3;
    /* Its operands are pairs of factors, and then the accumulator. */
    case EVENT_MATRIX: return event->edge_count >= 3 && event->edge_count % 2 == 1;
    case EVENT_ATOMIC_SUM: return true;
    default: return false;
    }
}

/* Whether a value is the bits of an integer taken as a float, or the reverse, as inside expf. */
static bool is_reinterpreted(const struct trace *trace, const struct event *user, uint32_t value) {
    /* Copies keep the bits. A conversion changes the type properly, so the search ends at one. */
    const struct event *maker = trace_event(trace, value);
    while (maker->kind != EVENT_CONVERT) {
        uint32_t source = event_passed_on(trace, maker);
        if (source == NONE)
            break;
        maker = trace_event(trace, source);
    }

    bool is_arithmetic = maker->kind >= EVENT_ADD && maker->kind <= EVENT_DIVIDE;
    return is_arithmetic && type_is_float(maker->type) != type_is_float(user->type);
}

/* Such a factor is always kept, in place of the last if the term is full. */
static void add_reinterpreted_factor(struct sum_walk *walk, struct term *term, uint32_t factor) {
    if (term->factor_count < MAX_FACTORS)
        term->factor_count++;
    term->factors[term->factor_count - 1] = factor;
    walk->sum->has_bits = true;
}

static bool divides_by_constant(const struct sum_walk *walk, const struct event *event) {
    return event->kind == EVENT_DIVIDE && event->edge_count == 2 &&
           !walk_varies(walk, event_source(walk->trace, event, 1));
}

/* Multiplies a term by a value, taking products apart and folding constants into the scale.
 *
 * `depth` bounds the recursion. It is also at least the number of factors that the callers still
 * have to add, so a product is taken apart only while the term has room for them all. */
static void add_factor(struct sum_walk *walk, struct term *term, uint32_t factor, uint32_t depth) {
    const struct trace *trace = walk->trace;
    uint32_t behind = event_maker(trace, factor);
    const struct event *event = trace_event(trace, behind);

    if (!walk_varies(walk, behind)) {
        term->scale *= event_value(trace_event(trace, factor));
        bool may_pad = event->kind == EVENT_CONSTANT || sum_is_fill(trace, event);
        if (may_pad && event_value(event) == 0)
            term->zero = factor;
        return;
    }
    if (is_reinterpreted(trace, trace_event(trace, term->event), factor)) {
        add_reinterpreted_factor(walk, term, factor);
        return;
    }

    uint32_t left = event_source(trace, event, 0);
    uint32_t right = event_source(trace, event, 1);
    bool may_descend = depth < MAX_FACTOR_DEPTH;
    bool has_room_for_two = term->factor_count + depth + 2 < MAX_FACTORS;

    if (event->kind == EVENT_NEGATE && event->edge_count == 1 && may_descend) {
        term->scale = -term->scale;
        add_factor(walk, term, left, depth + 1);
    } else if (event_is_product(event) && has_room_for_two) {
        add_factor(walk, term, left, depth + 1);
        add_factor(walk, term, right, depth);
    } else if (divides_by_constant(walk, event) && may_descend) {
        term->scale /= event_value(trace_event(trace, right));
        add_factor(walk, term, left, depth + 1);
    } else if (term->factor_count < MAX_FACTORS) {
        term->factors[term->factor_count++] = factor;
    }
}

/* An insertion sort, which keeps the order of the factors that are not inputs. */
static void sort_factors(const struct trace *trace, struct term *term) {
    for (uint32_t i = 1; i < term->factor_count; i++) {
        uint32_t factor = term->factors[i];
        uint32_t at = i;
        while (at > 0 && factor_precedes(trace, factor, term->factors[at - 1])) {
            term->factors[at] = term->factors[at - 1];
            at--;
        }
        term->factors[at] = factor;
    }
}

/* The addition that is a term's only factor, so that the term is a scaled sum; or NONE. */
static uint32_t find_scaled_sum(const struct trace *trace, const struct term *term) {
    if (term->factor_count != 1 || term->zero != NONE)
        return NONE;

    uint32_t behind = event_maker(trace, term->factors[0]);
    if (!event_is_addition(trace_event(trace, behind)) ||
        is_reinterpreted(trace, trace_event(trace, term->event), term->factors[0]))
        return NONE;
    return behind;
}

static void add_pending(struct sum_walk *walk, uint32_t event, uint32_t parent, double scale) {
    PUSH(walk->trace->pool, walk->pending, {.event = event, .parent = parent, .scale = scale});
}

/* Takes in what an addition adds: scale * a * b, or scale * a if b is NONE. If that is itself a
 * sum, it is left pending. Anything else is a term. */
static void add_operand(struct sum_walk *walk, uint32_t addition, double scale, uint32_t a,
                        uint32_t b) {
    const struct trace *trace = walk->trace;
    struct sum *sum = walk->sum;
    bool is_product = b != NONE;

    /* A matrix instruction's terms keep the order of its operands, and others that of events. */
    bool is_matrix = trace_event(trace, addition)->kind == EVENT_MATRIX;
    struct term term = {
        .event = addition,
        .order = is_matrix ? (uint32_t)sum->terms.count : a,
        .scale = scale,
        .zero = NONE,
    };
    add_factor(walk, &term, a, is_product ? 1 : 0);
    if (is_product)
        add_factor(walk, &term, b, 0);

    /* A sum of nothing but padding doesn't vary, and is opened so that its padding is listed. */
    if (!is_product && !term.factor_count) {
        uint32_t behind = event_maker(trace, a);
        if (event_is_addition(trace_event(trace, behind))) {
            add_pending(walk, behind, addition, scale);
            return;
        }
    }

    uint32_t scaled_sum = find_scaled_sum(trace, &term);
    if (scaled_sum != NONE) {
        add_pending(walk, scaled_sum, addition, term.scale);
        return;
    }

    sort_factors(trace, &term);
    if (term.zero == NONE)
        PUSH(trace->pool, sum->terms, term);
    else if (is_product || term.factor_count) /* a lone 0 is just where a sum starts */
        PUSH(trace->pool, sum->padding, term);
}

static void open_addition(struct sum_walk *walk, uint32_t addition, double scale) {
    const struct trace *trace = walk->trace;
    const struct event *event = trace_event(trace, addition);

    /* 2 * x is compiled as x + x, which is a scaling and not a step. */
    uint32_t left = event_source(trace, event, 0);
    if (event->kind == EVENT_ADD && left == event_source(trace, event, 1)) {
        add_operand(walk, addition, 2 * scale, left, NONE);
        return;
    }
    walk->is_step[addition - walk->element->first_event] = true;

    /* These have pairs of factors and then an addend, whose partner is NONE. */
    if (event->kind == EVENT_MULTIPLY_ADD || event->kind == EVENT_MATRIX) {
        for (uint32_t i = 0; i < event->edge_count; i += 2)
            add_operand(walk, addition, scale, event_source(trace, event, i),
                        event_source(trace, event, i + 1));
        return;
    }

    /* The pending additions are a stack, so going backward opens the first operand first. */
    for (uint32_t i = event->edge_count; i-- > 0;) {
        double sign = event->kind == EVENT_SUBTRACT && i == 1 ? -1 : 1;
        add_operand(walk, addition, sign * scale, event_source(trace, event, i), NONE);
    }
}

/* The one operand of a function that varies; NONE if none does, or several do. */
static uint32_t sole_varying_source(const struct sum_walk *walk, const struct event *event) {
    uint32_t found = NONE;

    for (uint32_t i = 0; i < event->edge_count; i++) {
        uint32_t source = event_source(walk->trace, event, i);
        if (!walk_varies(walk, source))
            continue;
        if (found != NONE && found != source)
            return NONE;
        found = source;
    }
    return found;
}

/* Gives the event that the walk starts from. That is the sum below any functions that were applied
 * to it, which are noted in `afterwards`; or else the element's root. */
static uint32_t find_start(struct sum_walk *walk) {
    const struct trace *trace = walk->trace;
    index_list functions = {0};

    uint32_t at = walk->element->root;
    while (at != NONE) {
        at = event_maker(trace, at);
        const struct event *event = trace_event(trace, at);

        if (event_is_addition(event)) {
            if (!functions.count)
                break;
            walk->sum->afterwards = functions;
            return at;
        }

        /* A scaling above any function is left to the walk, which folds it into the terms. */
        if (functions.count || event->kind == EVENT_EXTREME || event->kind == EVENT_OTHER)
            PUSH(trace->pool, functions, at);
        at = sole_varying_source(walk, event);
    }
    return walk->element->root;
}

/* The walk must know this already of the event's sources. */
static bool event_varies(const struct sum_walk *walk, const struct event *event) {
    /* These are the kinds where the slice doesn't know how the value came about. */
    if (event->kind == EVENT_CANDIDATE || event->kind == EVENT_UNWRITTEN ||
        event->kind == EVENT_END)
        return true;

    for (uint32_t i = 0; i < event->edge_count; i++)
        if (walk_varies(walk, event_source(walk->trace, event, i)))
            return true;
    return event_is_input(walk->trace, event);
}

/* Once the budget is spent, each addition that is left becomes one term. */
static void open_pending_additions(struct sum_walk *walk, size_t budget) {
    for (size_t opened = 0; walk->pending.count; opened++) {
        struct pending_addition next = walk->pending.items[--walk->pending.count];
        if (opened < budget) {
            open_addition(walk, next.event, next.scale);
            continue;
        }

        struct term term = {
            .event = next.parent,
            .scale = next.scale,
            .factor_count = 1,
            .factors = {next.event},
            .zero = NONE,
        };
        PUSH(walk->trace->pool, walk->sum->terms, term);
    }
}

static bool all_factors_are_inputs(const struct trace *trace, const struct sum *sum) {
    EACH(term, sum->terms)
        for (uint32_t i = 0; i < term->factor_count; i++)
            if (!term_input(trace, term, i))
                return false;
    return true;
}

void sum_analyse(const struct trace *trace, const struct element *element, struct sum *sum) {
    *sum = (struct sum){.top = NONE};
    if (element->root == NONE)
        return;

    uint32_t event_count = element->end_event - element->first_event;
    struct sum_walk walk = {
        .trace = trace,
        .element = element,
        .sum = sum,
        .varies = NEW(trace->pool, bool, event_count),
        .is_step = NEW(trace->pool, bool, event_count),
    };
    for (uint32_t i = 0; i < event_count; i++)
        walk.varies[i] = event_varies(&walk, trace_event(trace, element->first_event + i));

    /* The root stands in for an addition whose only operand is the whole sum. */
    add_operand(&walk, element->root, 1, find_start(&walk), NONE);
    open_pending_additions(&walk, (size_t)ADDITIONS_PER_EVENT * event_count);

    sum_find_steps(&walk);
    sum->is_plain = all_factors_are_inputs(trace, sum);
}

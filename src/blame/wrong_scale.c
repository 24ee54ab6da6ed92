/* The line to fix, where some inputs' weights share a wrong factor.
 *
 * The factor comes in on a path that just those inputs take. So the suspects are the steps that
 * they flow through and that the other inputs of their tensors don't. */
#include <math.h>

#include "blame/producers.h"

#define WHOLE_FACTOR_TOLERANCE 1e-3

static bool is_nonzero_scalar(const struct trace *trace, uint32_t event) {
    enum event_kind kind = trace_event(trace, event_maker(trace, event))->kind;
    bool is_scalar = kind == EVENT_CONSTANT || kind == EVENT_ARGUMENT;
    return is_scalar && event_value(trace_event(trace, event)) != 0;
}

static bool is_scaling(const struct trace *trace, const struct event *event) {
    /* The compiler turns 2 * x into x + x. */
    if (event->kind == EVENT_ADD)
        return event_source(trace, event, 0) == event_source(trace, event, 1);

    if (event->kind != EVENT_MULTIPLY && event->kind != EVENT_DIVIDE &&
        event->kind != EVENT_MULTIPLY_ADD)
        return false;

    /* A third operand is an addend. */
    for (uint32_t i = 0; i < MIN(event->edge_count, 2); i++)
        if (is_nonzero_scalar(trace, event_source(trace, event, i)))
            return true;
    return false;
}

/* What flows into an event, along paths that have a slope. */
struct flow {
    double wrong_paths; /* from the inputs that have the wrong factor */
    bool has_right;     /* from any other input */
    bool has_neighbour; /* from another input of their tensors */
};

static bool is_rescaled(const struct compared_input *input) {
    return input->change == INPUT_REWEIGHED && !input->is_echo;
}

static struct flow *find_flows(const struct comparison *comparison) {
    const struct trace *trace = comparison->bad;
    const struct meaning *meaning = comparison->bad_meaning;
    uint32_t first = meaning->element->first_event;
    struct flow *flows = NEW(trace->pool, struct flow, meaning->element->end_event - first);

    struct map tensors = {0};
    EACH(input, comparison->inputs)
        if (is_rescaled(input))
            *map_slot(trace->pool, &tensors, (uintptr_t)input->tensor, 0) = 0;

    for (uint32_t i = first; i <= meaning->element->root; i++) {
        struct flow *flow = &flows[i - first];
        if (meaning_input_of(meaning, i) != NONE) {
            const struct compared_input *input =
                &comparison->inputs.items[meaning_input_of(meaning, i)];
            flow->wrong_paths = is_rescaled(input);
            flow->has_right = !is_rescaled(input);
            flow->has_neighbour =
                flow->has_right && map_get(&tensors, (uintptr_t)input->tensor, 0) != NONE;
        }

        const struct event *event = trace_event(trace, i);
        for (uint32_t n = 0; n < event->edge_count; n++) {
            const struct flow *source = &flows[event_source(trace, event, n) - first];
            if (meaning_slope(meaning, i, n) == 0)
                continue;

            flow->wrong_paths += source->wrong_paths;
            flow->has_right = flow->has_right || source->has_right;
            flow->has_neighbour = flow->has_neighbour || source->has_neighbour;
        }
    }
    return flows;
}

/* The steps that only the rescaled inputs go through. */
struct own_steps {
    uint32_t product; /* that the most of them go through, or NONE */
    uint32_t factor;  /* what that multiplies them by */
    double paths;
    uint32_t first_addition; /* of them to anything else, or NONE */
    uint32_t last_addition;
};

static struct own_steps find_own_steps(const struct comparison *comparison,
                                       const struct flow *flows) {
    const struct trace *trace = comparison->bad;
    const struct meaning *meaning = comparison->bad_meaning;
    uint32_t first = meaning->element->first_event;
    struct own_steps steps = {.product = NONE, .first_addition = NONE, .last_addition = NONE};

    for (uint32_t i = first; i <= meaning->element->root; i++) {
        const struct event *event = trace_event(trace, i);
        for (uint32_t n = 0; meaning_weight(meaning, i) != 0 && n < event->edge_count; n++) {
            const struct edge *edge = &trace->edges.items[event->first_edge + n];
            const struct flow *flow = &flows[edge->source - first];
            if (flow->wrong_paths == 0 || flow->has_neighbour)
                continue;

            if (edge->role == EDGE_FACTOR && (n ^ 1) < event->edge_count &&
                flow->wrong_paths >= steps.paths) {
                steps.product = i;
                steps.factor = event_source(trace, event, n ^ 1);
                steps.paths = flow->wrong_paths;
            } else if (edge->role == EDGE_ADDEND && !flow->has_right) {
                steps.first_addition = MIN(steps.first_addition, i);
                steps.last_addition = i;
            }
        }
    }
    return steps;
}

static uint32_t site_of(const struct trace *trace, uint32_t event) {
    return trace_event(trace, event)->site;
}

static enum scale_cause add_own_steps(struct trace *trace, const struct comparison *comparison,
                                      struct finding *finding) {
    const struct element *element = comparison_element(comparison);
    const struct flow *flows = find_flows(comparison);
    const struct flow *whole = &flows[element->root - element->first_event];
    if (!whole->has_right)
        return SCALE_UNKNOWN;

    struct own_steps steps = find_own_steps(comparison, flows);
    double factor = comparison->factor;
    bool is_multiple = round(factor) >= 2 && fabs(factor - round(factor)) < WHOLE_FACTOR_TOLERANCE;
    if (is_multiple && steps.first_addition != steps.last_addition) {
        finding_add_place(trace, finding, site_of(trace, steps.last_addition), "addition");
        finding_add_place(trace, finding, site_of(trace, steps.first_addition), "first addition");
        return SCALE_ADDED_AGAIN;
    }

    /* Each term has a factor of its own, which says nothing. */
    bool is_shared = steps.paths > 1 || comparison->rescaled.count == 1;
    if (steps.product != NONE && is_shared && whole->has_neighbour) {
        finding_add_place(trace, finding, site_of(trace, event_maker(trace, steps.factor)),
                          "factor");
        finding_add_place(trace, finding, site_of(trace, steps.product), "product");
        return SCALE_OWN_FACTOR;
    }

    if (steps.last_addition != NONE && !whole->has_neighbour)
        finding_add_place(trace, finding, site_of(trace, steps.last_addition), "addition");
    return SCALE_UNKNOWN;
}

static void add_scalings(struct trace *trace, const struct element *element,
                         struct finding *finding) {
    for (uint32_t i = element->root + 1; i-- > element->first_event;)
        if (is_scaling(trace, trace_event(trace, i)))
            finding_add_place(trace, finding, site_of(trace, i), "scaling");
}

void blame_wrong_scale(struct trace *trace, const struct comparison *comparison) {
    const struct element *element = comparison_element(comparison);
    const struct product *first = &comparison->rescaled.items[0];

    struct finding *finding = blame_add_finding(trace, comparison, FINDING_WRONG_SCALE);
    struct wrong_scale_facts *facts = &finding->facts.wrong_scale;
    *facts = (struct wrong_scale_facts){
        .terms = facts_terms(comparison, comparison->rescaled),
        .scale = comparison->is_by_inputs ? comparison->factor : first->scale,
        .wanted_scale = comparison->is_by_inputs ? 1 : comparison->wanted_scale,
    };

    if (comparison->constant.event != NONE) {
        facts->cause = SCALE_CONSTANT;
        facts->constant = blame_constant(trace, comparison, finding);
    } else if (comparison->cause == CAUSE_FACTOR) {
        facts->cause = add_own_steps(trace, comparison, finding);
    }
    if (facts->cause != SCALE_UNKNOWN)
        return;

    /* A wrong sign alone is likelier to be the addition's fault. */
    if (comparison->is_by_inputs && comparison->first_difference != NONE)
        finding_add_place(trace, finding, site_of(trace, comparison->first_difference),
                          "first different value");
    else if (facts->scale != -facts->wanted_scale)
        add_scalings(trace, element, finding);

    finding_add_place(trace, finding, site_of(trace, first->event), "addition");
    finding_add_place(trace, finding, site_of(trace, element->root), "store");
}

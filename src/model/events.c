/* The events of a trace, and the elements whose slices they make up. */
#include "model/trace.h"

bool event_is_input(const struct trace *trace, const struct event *event) {
    /* A load with a source read what some store of the trace wrote. */
    if (event->kind != EVENT_LOAD || event->edge_count || event->tensor == NONE)
        return false;

    enum ptx_space space = trace->tensors.items[event->tensor].space;
    return space == SPACE_GLOBAL || space == SPACE_CONST;
}

static bool may_pass_on(enum event_kind kind) {
    return kind == EVENT_LOAD || kind == EVENT_STORE || kind == EVENT_ATOMIC ||
           kind == EVENT_COPY || kind == EVENT_CONVERT;
}

/* The value that one half of a join was copied from, if it is that half of it; otherwise NONE. */
static uint32_t find_halved_value(const struct trace *trace, const struct event *join,
                                  uint32_t half) {
    const struct event *copy = trace_event(trace, event_source(trace, join, half));
    if (copy->kind != EVENT_COPY || copy->edge_count != 1 ||
        type_size(copy->type) != sizeof(uint32_t) ||
        (uint32_t)copy->bits != (uint32_t)(join->bits >> 32 * half))
        return NONE;

    uint32_t source = event_source(trace, copy, 0);
    const struct event *whole = trace_event(trace, source);
    return type_size(whole->type) == sizeof(uint64_t) && whole->bits == join->bits ? source : NONE;
}

uint32_t event_rejoined(const struct trace *trace, const struct event *event) {
    if (event->kind != EVENT_OTHER || event->edge_count != 2 ||
        type_size(event->type) != sizeof(uint64_t))
        return NONE;

    uint32_t low = find_halved_value(trace, event, 0);
    uint32_t high = find_halved_value(trace, event, 1);
    if (low == NONE || high == NONE)
        return NONE;

    /* A sum of integers has an event for each half, since the low one needs less of its operands.
     * The high one needs all. */
    const struct event *a = trace_event(trace, low);
    const struct event *b = trace_event(trace, high);
    return a->site == b->site && a->thread == b->thread ? high : NONE;
}

uint32_t event_passed_on(const struct trace *trace, const struct event *event) {
    if (event->kind == EVENT_OTHER)
        return event_rejoined(trace, event);
    if (!may_pass_on(event->kind) || !event->edge_count)
        return NONE;

    const struct edge *edges = &trace->edges.items[event->first_edge];
    if (edges[0].role != EDGE_VALUE)
        return NONE;

    /* A selection also has its condition as a source. Any other source is mixed into the value. */
    if (event->edge_count > 1 && edges[1].role != EDGE_CONDITION)
        return NONE;
    return edges[0].source;
}

uint32_t event_maker(const struct trace *trace, uint32_t event) {
    for (;;) {
        uint32_t source = event_passed_on(trace, trace_event(trace, event));
        if (source == NONE)
            return event;
        event = source;
    }
}

struct position event_position(const struct trace *trace, const struct event *event) {
    return tensor_position(&trace->tensors.items[event->tensor], event->offset,
                           type_size(event->type));
}

const char *event_element_text(const struct trace *trace, const struct event *event) {
    struct position position = event_position(trace, event);
    return tensor_element_text(trace->pool, &trace->tensors.items[event->tensor], &position);
}

const char *event_value_text(const struct trace *trace, const struct event *event) {
    if (event->type == TYPE_NONE)
        return "?";
    return number_text(trace->pool, event->type, event->bits);
}

struct position element_position(const struct trace *trace, const struct element *element) {
    /* An element's tensor is a declared one, so it needs no size of value. */
    return tensor_position(&trace->tensors.items[element->tensor], element->offset, 0);
}

const char *element_text(const struct trace *trace, const struct element *element) {
    if (element->tensor == NONE)
        return "the assertion";

    struct position position = element_position(trace, element);
    return tensor_element_text(trace->pool, &trace->tensors.items[element->tensor], &position);
}

static uint32_t find_origin(const struct trace *trace, uint32_t index) {
    const struct event *event = trace_event(trace, index);
    if (event_is_input(trace, event))
        return index;

    uint32_t source = event_passed_on(trace, event);
    if (source == NONE)
        return NONE;
    return trace_event(trace, source)->origin;
}

void element_find_origins(struct trace *trace, const struct element *element) {
    /* An event comes after its sources, so their origins are known by its turn. */
    for (uint32_t i = element->first_event; i < element->end_event; i++)
        trace_event(trace, i)->origin = find_origin(trace, i);
}

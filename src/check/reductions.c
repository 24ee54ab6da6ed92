#include "check/reductions.h"

enum {
    MIN_STEPS = 2,
    MAX_REDUCTIONS = 8, /* describing each takes a pass over the slice */
};

enum step_family { NO_STEP, STEP_OF_SUM, STEP_OF_EXTREME };

static enum step_family family_of(const struct event *event) {
    switch (event->kind) {
    case EVENT_ADD:
    case EVENT_MULTIPLY_ADD:
    case EVENT_ATOMIC_SUM: return STEP_OF_SUM;
    case EVENT_EXTREME: return STEP_OF_EXTREME;
    default: return NO_STEP;
    }
}

/* The earlier step of the same reduction that an edge of a step leads to, or NONE. */
static uint32_t earlier_step(const struct trace *trace, const struct event *step,
                             const struct edge *edge) {
    if (edge->role == EDGE_FACTOR)
        return NONE;

    uint32_t source = event_maker(trace, edge->source);
    return family_of(trace_event(trace, source)) == family_of(step) ? source : NONE;
}

static bool has_top_on_line(const struct trace *trace, const index_list *tops, uint32_t site) {
    EACH(top, *tops) {
        uint32_t other = trace_event(trace, *top)->site;
        if (trace_same_line(trace, other, site) &&
            trace->sites.items[other].call_line == trace->sites.items[site].call_line)
            return true;
    }
    return false;
}

index_list reductions_find(struct pool *pool, const struct trace *trace,
                           const struct element *element) {
    uint32_t first = element->first_event;
    bool *is_inner = NEW(pool, bool, element->end_event - first);
    index_list tops = {0};

    for (uint32_t i = element->end_event; i-- > first && tops.count < MAX_REDUCTIONS;) {
        const struct event *event = trace_event(trace, i);
        if (family_of(event) == NO_STEP)
            continue;

        uint32_t step_count = 1;
        for (uint32_t n = 0; n < event->edge_count; n++) {
            uint32_t earlier =
                earlier_step(trace, event, &trace->edges.items[event->first_edge + n]);
            if (earlier != NONE) {
                is_inner[earlier - first] = true;
                step_count++;
            }
        }

        bool is_top = !is_inner[i - first] && step_count >= MIN_STEPS;
        if (is_top && !has_top_on_line(trace, &tops, event->site))
            PUSH(pool, tops, i);
    }
    return tops;
}

/* What an event is to a reduction. Any other number names the one term that it is behind. */
enum { UNRELATED, IS_STEP, BEHIND_SEVERAL, FIRST_TERM };

struct description {
    struct pool *pool;
    const struct trace *trace;
    struct reduction reduction;
    uint32_t next_term;

    /* These have an item for each event, from the slice's first. A load may have a term of its
     * own and also be behind something shared, as it is in a variance. */
    uint32_t first_event;
    uint32_t *marks;
    bool *is_behind_shared;
};

static void mark_behind(struct description *description, uint32_t event, uint32_t term) {
    uint32_t *mark = &description->marks[event - description->first_event];
    if (*mark == UNRELATED)
        *mark = term;
    else if (*mark != term && *mark != IS_STEP)
        *mark = BEHIND_SEVERAL;
}

static void add_transfers(struct description *description, uint32_t from, uint32_t maker) {
    const struct trace *trace = description->trace;
    for (uint32_t at = from; at != maker; at = event_passed_on(trace, trace_event(trace, at))) {
        const struct event *event = trace_event(trace, at);
        bool is_join = event_rejoined(trace, event) != NONE;
        PUSH(description->pool, description->reduction.transfers,
             is_join ? event_source(trace, event, 0) : at);
    }
}

static void open_step(struct description *description, const struct event *step) {
    const struct trace *trace = description->trace;
    uint32_t product = description->next_term++;

    for (uint32_t n = 0; n < step->edge_count; n++) {
        const struct edge *edge = &trace->edges.items[step->first_edge + n];
        uint32_t earlier = earlier_step(trace, step, edge);
        if (earlier == NONE) {
            uint32_t term = edge->role == EDGE_FACTOR ? product : description->next_term++;
            mark_behind(description, edge->source, term);
            continue;
        }

        description->marks[earlier - description->first_event] = IS_STEP;
        add_transfers(description, edge->source, earlier);
    }
}

static void open_term(struct description *description, uint32_t index, uint32_t term) {
    const struct event *event = trace_event(description->trace, index);
    if (event_is_input(description->trace, event))
        PUSH(description->pool, description->reduction.inputs, index);

    for (uint32_t n = 0; n < event->edge_count; n++)
        mark_behind(description, event_source(description->trace, event, n), term);
}

static void open_shared(struct description *description, uint32_t index) {
    const struct event *event = trace_event(description->trace, index);
    if (family_of(event) != NO_STEP)
        PUSH(description->pool, description->reduction.shared_steps, index);

    for (uint32_t n = 0; n < event->edge_count; n++) {
        uint32_t source = event_source(description->trace, event, n);
        description->is_behind_shared[source - description->first_event] = true;
    }
}

struct reduction reduction_describe(struct pool *pool, const struct trace *trace,
                                    const struct element *element, uint32_t top) {
    uint32_t first = element->first_event;
    struct description description = {
        .pool = pool,
        .trace = trace,
        .reduction = {.top = top},
        .first_event = first,
        .marks = NEW(pool, uint32_t, top + 1 - first),
        .is_behind_shared = NEW(pool, bool, top + 1 - first),
        .next_term = FIRST_TERM,
    };

    description.marks[top - first] = IS_STEP;
    for (uint32_t i = top + 1; i-- > first;) {
        uint32_t mark = description.marks[i - first];
        if (mark == IS_STEP) {
            PUSH(pool, description.reduction.steps, i);
            open_step(&description, trace_event(trace, i));
        } else if (mark >= FIRST_TERM) {
            open_term(&description, i, mark);
        } else if (mark == BEHIND_SEVERAL || description.is_behind_shared[i - first]) {
            open_shared(&description, i);
        }
    }
    return description.reduction;
}

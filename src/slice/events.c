/* Turns the slicer's nodes into the trace's events.
 *
 * Events should read in the order that things happened, and each must come after its sources. The
 * log's order gives nearly that, but a node for a set of atomics or for an end sits at an instance
 * that may be earlier than its sources'. So the nodes are taken in the log's order, and a walk in
 * depth first adds any of a node's sources that are still missing. */
#include "slice/slicer.h"

struct timed_node {
    uint64_t time; /* its record, and then its site */
    uint32_t node;
};

struct walk {
    struct slicer *slicer;
    index_list stack;

    /* These have an item for each node. */
    bool *is_seen;
    uint32_t *edges_done;
    uint32_t *events; /* NONE until it is added */
};

/* Sorts by time, and keeps the order of equals. A slice may have a million nodes, and few of a
 * time's bytes ever differ, so this is a radix sort that skips the others. */
static struct timed_node *sort_by_time(struct pool *pool, struct timed_node *nodes, size_t count) {
    uint64_t differing = 0;
    for (size_t i = 0; i < count; i++)
        differing |= nodes[i].time ^ nodes[0].time;

    struct timed_node *sorted = NEW(pool, struct timed_node, count);
    for (unsigned shift = 0; shift < 64; shift += 8) {
        if (!(uint8_t)(differing >> shift))
            continue;

        uint32_t starts[UINT8_MAX + 2] = {0};
        for (size_t i = 0; i < count; i++)
            starts[(uint8_t)(nodes[i].time >> shift) + 1]++;
        for (unsigned byte = 1; byte <= UINT8_MAX; byte++)
            starts[byte] += starts[byte - 1];
        for (size_t i = 0; i < count; i++)
            sorted[starts[(uint8_t)(nodes[i].time >> shift)]++] = nodes[i];

        struct timed_node *spare = nodes;
        nodes = sorted;
        sorted = spare;
    }
    return nodes;
}

/* A byte that is masked out of a word is a conversion of its input, as one that a cvt widens is,
 * but only if it is all of that input. That can't be told until its sources are known. */
static void mark_extension(struct trace *trace, const struct node *node, struct event *event) {
    if (!node->extended_size || event->edge_count != 1)
        return;

    struct edge *edge = &trace->edges.items[event->first_edge];
    const struct event *input = trace_event(trace, event_maker(trace, edge->source));
    if (event_is_input(trace, input) && type_size(input->type) == node->extended_size) {
        event->kind = EVENT_CONVERT;
        edge->role = EDGE_VALUE;
    }
}

static bool have_same_sources(const struct trace *trace, const struct event *a,
                              const struct event *b) {
    if (a->kind != b->kind || a->edge_count != b->edge_count)
        return false;

    for (uint32_t i = 0; i < a->edge_count; i++)
        if (event_source(trace, a, i) != event_source(trace, b, i))
            return false;
    return true;
}

/* The event of another variant of a node, which is the same as the node's would be; or NONE. */
static uint32_t find_equal_variant(const struct walk *walk, uint32_t index,
                                   const struct event *event) {
    const struct trace *trace = walk->slicer->evidence->trace;
    const struct node *nodes = walk->slicer->nodes.items;

    for (uint32_t i = nodes[index].next_variant; i != index; i = nodes[i].next_variant) {
        uint32_t other = walk->events[i];
        if (other != NONE && have_same_sources(trace, event, trace_event(trace, other)))
            return other;
    }
    return NONE;
}

static void add_event(struct walk *walk, uint32_t index) {
    struct slicer *slicer = walk->slicer;
    struct trace *trace = slicer->evidence->trace;
    const struct node *node = &slicer->nodes.items[index];

    struct event event = node->event;
    event.first_edge = (uint32_t)trace->edges.count;
    for (uint32_t i = 0; i < node->event.edge_count; i++) {
        struct edge edge = slicer->edges.items[node->event.first_edge + i];

        /* A source that has no event yet is still on the stack, so this edge closes a cycle. Only
         * matching a flag to its store by value can make one. */
        if (walk->events[edge.source] == NONE)
            slicer->element->gap =
                "a value that was handed over by a flag seems to depend on itself";
        else
            PUSH(trace->pool, trace->edges, {walk->events[edge.source], edge.role});
    }
    event.edge_count = (uint32_t)trace->edges.count - event.first_edge;
    mark_extension(trace, node, &event);

    walk->events[index] = find_equal_variant(walk, index, &event);
    if (walk->events[index] != NONE) {
        trace->edges.count = event.first_edge;
        return;
    }

    walk->events[index] = (uint32_t)trace->events.count;
    PUSH(trace->pool, trace->events, event);
    PUSH(trace->pool, slicer->evidence->instances, node->instance);
}

static void push_if_unseen(struct walk *walk, uint32_t node) {
    if (walk->is_seen[node])
        return;
    walk->is_seen[node] = true;
    PUSH(walk->slicer->pool, walk->stack, node);
}

static void add_after_sources(struct walk *walk, uint32_t start) {
    const struct slicer *slicer = walk->slicer;
    push_if_unseen(walk, start);

    while (walk->stack.count) {
        uint32_t node = LAST(walk->stack);
        const struct event *event = &slicer->nodes.items[node].event;

        if (walk->edges_done[node] < event->edge_count) {
            uint32_t edge = event->first_edge + walk->edges_done[node]++;
            push_if_unseen(walk, slicer->edges.items[edge].source);
        } else {
            walk->stack.count--;
            add_event(walk, node);
        }
    }
}

const uint32_t *slicer_add_events(struct slicer *slicer) {
    size_t count = slicer->nodes.count;
    struct timed_node *times = NEW(slicer->pool, struct timed_node, count);

    /* Of two nodes at one place in the log, the one that was found later is nearer to the inputs.
     */
    for (uint32_t node = 0; node < count; node++) {
        struct instance at = slicer->nodes.items[node].instance;
        times[count - 1 - node] = (struct timed_node){(uint64_t)at.record << 32 | at.site, node};
    }
    times = sort_by_time(slicer->pool, times, count);

    struct walk walk = {
        .slicer = slicer,
        .is_seen = NEW(slicer->pool, bool, count),
        .edges_done = NEW(slicer->pool, uint32_t, count),
        .events = pool_indices(slicer->pool, count),
    };
    for (size_t i = 0; i < count; i++)
        add_after_sources(&walk, times[i].node);
    return walk.events;
}

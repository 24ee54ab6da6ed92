/* The stages of a slice: find its root, open every node that can be reached, and add the events. */
#include <inttypes.h>

#include "base/progress.h"
#include "slice/slicer.h"

static struct site describe_site(struct trace *trace, const struct ptx_kernel *kernel,
                                 uint32_t index) {
    const struct ptx_instruction *instruction = &kernel->code.items[index];
    const struct ptx_place *place = &instruction->place;
    struct site site = {
        .file = NONE,
        .line = place->line,
        .column = place->column,
        .ptx_line = instruction->ptx_line,
        .op = instruction->written_as ? instruction->written_as : instruction->mnemonic,
        .in_library = place->in_library,
        .call_line = place->call_line,
    };

    if (place->line)
        site.file = trace_add_file(trace, ptx_file_path(kernel->module, place->file));
    if (place->call_line)
        site.call_file = trace_add_file(trace, ptx_file_path(kernel->module, place->call_file));
    return site;
}

uint32_t evidence_site(struct evidence *evidence, uint32_t site) {
    if (evidence->sites[site] == NONE) {
        struct trace *trace = evidence->trace;
        evidence->sites[site] = (uint32_t)trace->sites.count;
        PUSH(trace->pool, trace->sites,
             describe_site(trace, evidence->objects.facts->kernel, site));
    }
    return evidence->sites[site];
}

static bool makes_data(const struct ptx_facts *facts, const struct ptx_instruction *instruction,
                       const bool *is_data) {
    bool reads_argument = ptx_argument_offset(facts, instruction) != NONE;
    if (ptx_effect(instruction) != EFFECT_COMPUTE && !reads_argument)
        return true;

    uint32_t sources[PTX_MAX_REGISTERS];
    uint32_t count = ptx_registers(instruction, "s", sources);
    for (uint32_t i = 0; i < count; i++)
        if (is_data[sources[i]])
            return true;
    return false;
}

/* A register is data if it may depend on memory or on another thread. The rest are computed from
 * arguments, thread indices and constants alone. */
static bool *find_data_registers(struct pool *pool, const struct ptx_facts *facts) {
    bool *is_data = NEW(pool, bool, facts->kernel->registers.count);

    bool has_changed = true;
    while (has_changed) {
        has_changed = false;
        EACH(instruction, facts->kernel->code) {
            if (!makes_data(facts, instruction, is_data))
                continue;

            uint32_t results[PTX_MAX_REGISTERS];
            uint32_t count = ptx_registers(instruction, "d", results);
            for (uint32_t i = 0; i < count; i++) {
                if (!is_data[results[i]])
                    has_changed = true;
                is_data[results[i]] = true;
            }
        }
    }
    return is_data;
}

static unsigned common_element_size(const struct trace *trace) {
    unsigned size = 0;
    EACH(tensor, trace->tensors) {
        if (!tensor->rank)
            continue;
        if (size && size != type_size(tensor->type))
            return 0;
        size = type_size(tensor->type);
    }
    return size;
}

struct slicer slicer_start(struct evidence *evidence, struct element *element) {
    const struct history *history = evidence->history;
    struct pool *pool = evidence->trace->pool;
    if (!evidence->is_data)
        evidence->is_data = find_data_registers(pool, history->facts);

    struct slicer slicer = {
        .evidence = evidence,
        .history = history,
        .pool = pool,
        .text_pool = pool,
        .element = element,
        .is_data = evidence->is_data,
        .element_size = common_element_size(evidence->trace),
    };

    for (uint32_t site = 0; site < history->kernel->code.count; site++) {
        const struct ptx_instruction *instruction = &history->kernel->code.items[site];
        if (ptx_writes_unseen(instruction))
            PUSH(pool, slicer.unseen_writers, site);
        if (slicer_takes_parameter_address(history->facts, instruction))
            PUSH(pool, slicer.parameter_addresses, site);
    }
    return slicer;
}

static bool is_float_operation(const struct slicer *slicer, const struct node *node) {
    return type_is_float(history_instruction(slicer->history, node->instance)->type);
}

static void open_node(struct slicer *slicer, uint32_t index) {
    const struct node *node = &slicer->nodes.items[index];
    switch (node->event.kind) {
    case EVENT_LOAD: slicer_open_load(slicer, index); break;
    case EVENT_STORE:
    case EVENT_ATOMIC: slicer_open_store(slicer, *node); break;
    default:
        if (node->reinterpreted != NONE)
            slicer_link(slicer, node->reinterpreted, EDGE_VALUE);
        else if (node->is_word)
            slicer_open_word(slicer, *node);
        else if (is_float_operation(slicer, node) || !slicer_open_bits(slicer, index))
            slicer_open_operation(slicer, *node);
    }
}

static uint32_t end_at_limit(struct slicer *slicer, struct instance instance) {
    const char *reason =
        pool_format(slicer->text_pool, "the slice reached %" PRIu64 " events (--max-events)",
                    slicer->evidence->max_events);
    return slicer_end(slicer, instance, reason);
}

void slicer_open_all(struct slicer *slicer) {
    uint32_t limit = NONE; /* once the slice is full, the end that every open node is linked to */

    for (uint32_t i = 0; i < slicer->nodes.count; i++) {
        if (!slicer->nodes.items[i].is_open)
            continue;
        progress_set_count(i, "events");
        if (limit == NONE && slicer->nodes.count >= slicer->evidence->max_events)
            limit = end_at_limit(slicer, slicer->nodes.items[i].instance);

        /* A load moves its first edge on, past those of any atomics that it finds. */
        slicer->nodes.items[i].event.first_edge = (uint32_t)slicer->edges.count;
        if (limit == NONE)
            open_node(slicer, i);
        else
            slicer_link(slicer, limit, EDGE_END);

        struct event *event = &slicer->nodes.items[i].event;
        event->edge_count = (uint32_t)slicer->edges.count - event->first_edge;
    }
}

static void slice_from(struct slicer *slicer, uint32_t root) {
    struct trace *trace = slicer->evidence->trace;
    struct element *element = slicer->element;
    slicer_open_all(slicer);

    element->first_event = (uint32_t)trace->events.count;
    const uint32_t *events = slicer_add_events(slicer);
    element->end_event = (uint32_t)trace->events.count;

    element->root = NONE;
    if (root != NONE) {
        element->root = events[root];
        const struct event *event = trace_event(trace, element->root);
        if (event->type != TYPE_NONE)
            element->bits = event->bits;
    }
    element_find_origins(trace, element);
}

void slice_element(struct evidence *evidence, struct element *element) {
    struct slicer slicer = slicer_start(evidence, element);
    slicer.pool = evidence->scratch;
    slice_from(&slicer, slicer_final_value(&slicer));
    pool_release(evidence->scratch);
}

/* An assertion's site is reached only when it fails, so its condition is the branch before it. */
static void find_assertion_condition(struct slicer *slicer, struct instance failure,
                                     edge_list *edges) {
    struct instance branch = decision_that_led_to(slicer->history, failure);
    if (instance_exists(branch))
        PUSH(slicer->pool, *edges, {slicer_condition(slicer, branch), EDGE_CONDITION});
}

static void find_assertion_operands(struct slicer *slicer, const struct ptx_annotation *assertion,
                                    struct instance failure, edge_list *edges) {
    EACH(operand, assertion->operands) {
        struct instance move = history_operand_move(slicer->history, assertion, failure,
                                                    (size_t)(operand - assertion->operands.items));
        if (!instance_exists(move))
            continue;

        struct value value = {
            .at = move,
            .operand = &history_instruction(slicer->history, move)->operands[1],
            .read_as = operand->type,
            .bytes = bytes_of_type(operand->type),
        };
        PUSH(slicer->pool, *edges, {slicer_value(slicer, value), EDGE_OPERAND});
    }
}

void slice_assertion(struct evidence *evidence, struct element *element,
                     const struct ptx_annotation *assertion, struct instance failure) {
    struct slicer slicer = slicer_start(evidence, element);
    edge_list edges = {0};
    find_assertion_condition(&slicer, failure, &edges);
    find_assertion_operands(&slicer, assertion, failure, &edges);

    struct node *node = slicer_node(&slicer, failure, NODE_ASSERTION, 0, NULL);
    node->event.kind = EVENT_ASSERTION;
    uint32_t root = slicer_index(&slicer, node);
    slicer_set_edges(&slicer, root, &edges);

    slice_from(&slicer, root);
}

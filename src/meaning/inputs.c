/* The inputs of a slice: the elements of memory that its loads read. */
#include "base/dense_map.h"
#include "meaning/program.h"

static const struct tensor *load_tensor(const struct trace *trace, const struct event *load) {
    return &trace->tensors.items[load->tensor];
}

/* Whether a load reads only some bytes of an element, as dp4a does of an int. */
static bool is_piece(const struct trace *trace, const struct event *load) {
    const struct tensor *tensor = load_tensor(trace, load);
    return tensor->rank && type_size(load->type) < type_size(tensor->type);
}

/* Each launch has tensors of its own, so an element is known by its place in an allocation. And by
 * its bits, since something may have changed it between two launches. */
struct known_inputs {
    struct dense_map by_place; /* the first input at each */
    struct map by_bits;        /* any others */
};

static uint64_t telling_bits(const struct trace *trace, const struct event *load) {
    return is_piece(trace, load) ? 0 : load->bits;
}

static uint32_t *input_slot(struct pool *pool, struct known_inputs *known,
                            const struct meaning *meaning, const struct event *load) {
    const struct trace *trace = meaning->trace;
    const struct tensor *tensor = load_tensor(trace, load);
    uint64_t offset = (uint64_t)load->offset;
    if (is_piece(trace, load))
        offset -= offset % type_size(tensor->type);

    if (tensor->allocation == NONE)
        offset += tensor->base + tensor->space;
    else
        offset += (uint64_t)tensor->allocation_offset;

    uint64_t bits = telling_bits(trace, load);
    uint32_t *first = dense_map_slot(pool, &known->by_place, tensor->allocation, offset);
    if (*first == NONE ||
        bits == telling_bits(trace, trace_event(trace, meaning->inputs.items[*first].load)))
        return first;
    return map_slot(pool, &known->by_bits, offset, hash_mix(tensor->allocation, bits));
}

enum use { USE_BITS = 1, USE_FIXED = 2 };

/* For each event, the flags of `enum use` that say what becomes of its integer. */
static uint8_t *find_integer_uses(struct pool *pool, const struct slice_program *program) {
    uint8_t *uses = NEW(pool, uint8_t, program->count);

    for (uint32_t at = program->count; at--;) {
        const struct operation *operation = &program->operations[at];
        if (operation->rule == RULE_BITS) {
            uses[at] |= USE_BITS;
            if (!operation->is_repeatable)
                uses[at] |= USE_FIXED;
        }

        for (uint32_t n = 0; uses[at] && n < program->events[at].edge_count; n++) {
            uint32_t source = program_source(program, at, n);
            if (!type_is_float(program->operations[source].type))
                uses[source] |= uses[at];
        }
    }
    return uses;
}

void inputs_collect(struct pool *pool, struct slice_program *program, struct meaning *meaning) {
    const struct trace *trace = program->trace;
    struct pool *scratch = pool_child(pool);
    const uint8_t *uses = find_integer_uses(scratch, program);
    struct known_inputs known = {0};

    for (uint32_t at = 0; at < program->count; at++) {
        struct operation *operation = &program->operations[at];
        if (operation->rule != RULE_INPUT)
            continue;

        const struct event *load = &program->events[at];
        uint32_t *index = input_slot(scratch, &known, meaning, load);
        if (*index == NONE) {
            *index = (uint32_t)meaning->inputs.count;
            PUSH(pool, meaning->inputs,
                 {.load = program->first_event + at,
                  .type = operation->type,
                  .value = program->traced[at]});
        }
        operation->which = *index;

        struct meaning_input *input = &meaning->inputs.items[*index];
        if (load_tensor(trace, load)->rank &&
            !load_tensor(trace, trace_event(trace, input->load))->rank)
            input->load = program->first_event + at;
        input->is_piece = is_piece(trace, load);
        if (uses[at] & USE_BITS || is_piece(trace, load))
            input->is_packed = true;
        if (uses[at] & USE_FIXED || is_piece(trace, load) || program->traced[at] != input->value)
            input->is_fixed = true;
    }
    pool_release(scratch);
}

/* Chooses each event's rule, from its kind, its instruction and the types of its sources.
 *
 * An edge doesn't say which bytes of its source were read. So wherever a source is not plainly what
 * the instruction takes, the rule is tried on the traced values, and dropped if it misses. */
#include "meaning/program.h"

#include <math.h>

/* A tensor core truncates its factors and its sums, and an approximate function has few more good
 * bits than a half. A rule that is wrong misses by far more than this share of its operands. */
#define LOOSE_TOLERANCE 0x1p-6L

long double float_spacing(enum type type, long double value) {
    long double smallest = number_value(type, 1);
    if (value == 0 || !isfinite(value))
        return smallest;
    return fmaxl(ldexpl(1, ilogbl(value) + 1 - type_precision(type)), smallest);
}

static bool is_scalar_float(enum type type) {
    return type_is_float(type) && type_part(type) == type;
}

static void decode_sites(struct pool *pool, struct slice_program *program) {
    const struct trace *trace = program->trace;
    program->instructions = NEW(pool, struct ptx_instruction *, trace->sites.count);

    for (uint32_t at = 0; at < program->count; at++) {
        uint32_t site = program->events[at].site;
        if (program->instructions[site])
            continue;

        const char *mnemonic = trace->sites.items[site].op;
        program->instructions[site] = NEW(pool, struct ptx_instruction, 1);
        ptx_decode_mnemonic(program->instructions[site], mnemonic ? mnemonic : "");
    }
}

/* Whether an event only moves the bits of its first source. */
static bool is_move(const struct slice_program *program, uint32_t at) {
    const struct event *event = &program->events[at];
    return event->kind != EVENT_CONVERT && event->kind != EVENT_OTHER &&
           event_passed_on(program->trace, event) != NONE;
}

/* The float type in which an event reads its operands, or TYPE_NONE. */
static enum type operand_float_type(const struct slice_program *program, uint32_t at) {
    const struct event *event = &program->events[at];
    const struct ptx_instruction *instruction = program_instruction(program, at);

    /* A bfloat16 becomes a float by a shift. */
    bool is_cvt = instruction->opcode == OP_CVT;
    if (event->kind == EVENT_CONVERT && !is_cvt && event->type == TYPE_F32)
        return TYPE_BF16;

    /* A comparison may look at half of a double as if it were a float. */
    if (event->kind == EVENT_COMPARE || event->kind == EVENT_MATRIX)
        return TYPE_NONE;

    enum type type = type_part(is_cvt ? instruction->source_type : instruction->type);
    return type_is_float(type) ? type : TYPE_NONE;
}

/* For each event, the float type in which its bits are read, or TYPE_NONE. */
static uint8_t *find_float_uses(struct pool *pool, const struct slice_program *program) {
    uint8_t *uses = NEW(pool, uint8_t, program->count);

    for (uint32_t at = program->count; at--;) {
        const struct event *event = &program->events[at];
        if (is_scalar_float(event->type))
            uses[at] = (uint8_t)event->type;

        enum type type = is_move(program, at) ? uses[at] : operand_float_type(program, at);
        if (type == TYPE_NONE)
            continue;

        for (uint32_t n = 0; n < event->edge_count; n++) {
            uint32_t source = program_source(program, at, n);
            bool is_condition = program_edges(program, at)[n].role == EDGE_CONDITION;
            if (!is_condition && type_size(program->events[source].type) == type_size(type))
                uses[source] = (uint8_t)type;
        }
    }
    return uses;
}

/* Adding 1.5 * 2^23 to a float leaves no bits for a fraction, which is how expf rounds. */
static bool rounds_by_adding(const struct slice_program *program, uint32_t at) {
    const struct event *event = &program->events[at];
    enum type type = program->operations[at].type;
    if (type != TYPE_F32 && type != TYPE_F64)
        return false;

    long double low = (long double)(1ULL << (type_precision(type) - 1));
    long double size = fabsl(program->traced[at]);
    if (!(size >= low && size < 2 * low))
        return false;

    for (uint32_t n = 0; n < event->edge_count; n++) {
        uint32_t source = program_source(program, at, n);
        long double addend = fabsl(program->traced[source]);
        bool is_literal = program->events[source].kind == EVENT_CONSTANT;
        if (is_literal && program_edges(program, at)[n].role != EDGE_FACTOR && addend >= low)
            return true;
    }
    return false;
}

static enum rule rule_if_operands(const struct event *event, uint32_t count, enum rule rule) {
    return event->edge_count == count ? rule : RULE_UNKNOWN;
}

static enum rule extreme_rule(const struct ptx_instruction *instruction) {
    if (instruction->opcode == OP_MIN || ptx_has(instruction, MOD_MIN))
        return RULE_MINIMUM;
    if (instruction->opcode == OP_MAX || ptx_has(instruction, MOD_MAX))
        return RULE_MAXIMUM;
    return RULE_UNKNOWN;
}

/* The rule of an instruction that works on numbers, whether floats or integers. */
static enum rule arithmetic_rule(const struct event *event,
                                 const struct ptx_instruction *instruction) {
    /* An instruction that was spelled out as several keeps its name, so the kind comes first. */
    switch (event->kind) {
    case EVENT_MATRIX:
    case EVENT_ATOMIC_SUM: return RULE_PRODUCTS;
    case EVENT_ADD:
    case EVENT_MULTIPLY: return rule_if_operands(event, 2, RULE_PRODUCTS);
    case EVENT_MULTIPLY_ADD: return rule_if_operands(event, 3, RULE_PRODUCTS);
    case EVENT_SUBTRACT: return rule_if_operands(event, 2, RULE_SUBTRACT);
    case EVENT_DIVIDE: return rule_if_operands(event, 2, RULE_DIVIDE);
    case EVENT_NEGATE:
    case EVENT_CONVERT: return rule_if_operands(event, 1, RULE_SCALE);
    default: break;
    }

    switch (instruction->opcode) {
    case OP_ADD:
    case OP_MUL: return rule_if_operands(event, 2, RULE_PRODUCTS);
    case OP_FMA:
    case OP_MAD: return rule_if_operands(event, 3, RULE_PRODUCTS);
    case OP_SUB: return rule_if_operands(event, 2, RULE_SUBTRACT);
    case OP_CVT: return rule_if_operands(event, 1, RULE_SCALE);
    case OP_COPYSIGN: return rule_if_operands(event, 2, RULE_COPY_SIGN);
    case OP_ABS:
    case OP_COS:
    case OP_EX2:
    case OP_LG2:
    case OP_RCP:
    case OP_RSQRT:
    case OP_SIN:
    case OP_SQRT:
    case OP_TANH: return rule_if_operands(event, 1, RULE_FUNCTION);
    default: return extreme_rule(instruction);
    }
}

static bool rounds_to_integer(const struct ptx_instruction *instruction) {
    return ptx_has(instruction, MOD_RNI) || ptx_has(instruction, MOD_RZI) ||
           ptx_has(instruction, MOD_RMI) || ptx_has(instruction, MOD_RPI);
}

/* Whether every source is a whole number of the type that the instruction reads. */
static bool has_plain_operands(const struct slice_program *program, uint32_t at) {
    enum type type = operand_float_type(program, at);
    for (uint32_t n = 0; n < program->events[at].edge_count; n++) {
        const struct operation *source = &program->operations[program_source(program, at, n)];

        /* A tensor core's factors and sums each have a type of their own. */
        if (program->events[at].kind == EVENT_MATRIX && is_scalar_float(source->type))
            type = source->type;
        if (source->type != type || source->is_pattern)
            return false;
    }
    return true;
}

/* Whether the event's rule gives about its traced value from its traced operands. */
static bool reproduces_float(const struct slice_program *program, uint32_t at) {
    const struct operation *operation = &program->operations[at];
    long double traced = program->traced[at];
    long double result = rule_apply(program, at, program->traced, NULL);
    if (!isfinite(traced) || !isfinite(result))
        return true;

    /* The terms of a sum may cancel, and their rounding doesn't. */
    long double size = fabsl(result);
    const struct event *event = &program->events[at];
    for (uint32_t n = 0; event->kind == EVENT_MATRIX && n < event->edge_count; n++) {
        long double term = program->traced[program_source(program, at, n)];
        if (program_edges(program, at)[n].role == EDGE_FACTOR && n + 1 < event->edge_count)
            term *= program->traced[program_source(program, at, ++n)];
        size += fabsl(term);
    }

    long double miss = fabsl(result - traced);
    return miss <= size * LOOSE_TOLERANCE || miss <= float_spacing(operation->type, traced);
}

static void choose_float_rule(struct slice_program *program, uint32_t at) {
    const struct ptx_instruction *instruction = program_instruction(program, at);
    struct operation *operation = &program->operations[at];

    operation->rule = arithmetic_rule(&program->events[at], instruction);
    if (program->events[at].kind == EVENT_NEGATE)
        operation->factor = -1;
    if (ptx_has(instruction, MOD_SAT))
        operation->clamp = CLAMP_UNIT;
    if (ptx_has(instruction, MOD_RELU))
        operation->clamp = CLAMP_POSITIVE;

    if (operation->rule == RULE_PRODUCTS && rounds_by_adding(program, at))
        operation->rule = RULE_ROUND;
    else if (!has_plain_operands(program, at) && !reproduces_float(program, at))
        operation->rule = RULE_UNKNOWN;
}

static bool has_float_source(const struct slice_program *program, uint32_t at) {
    for (uint32_t n = 0; n < program->events[at].edge_count; n++)
        if (type_is_float(program->operations[program_source(program, at, n)].type))
            return true;
    return false;
}

/* Whether an event is arithmetic on integers that some rule reproduces, which it is then given. */
static bool choose_integer_rule(struct slice_program *program, uint32_t at) {
    const struct ptx_instruction *instruction = program_instruction(program, at);
    const struct event *event = &program->events[at];
    struct operation *operation = &program->operations[at];
    if (has_float_source(program, at) ||
        (ptx_has(instruction, MOD_HI) && event->kind == EVENT_OTHER))
        return false;

    operation->rule = is_move(program, at) ? RULE_SCALE : arithmetic_rule(event, instruction);
    if (program->events[at].kind == EVENT_NEGATE)
        operation->factor = -1;
    if (operation->rule == RULE_UNKNOWN ||
        rule_apply(program, at, program->traced, NULL) != program->traced[at])
        return false;

    /* To keep only the low bytes of an input is to take a field of it. */
    if (operation->rule == RULE_SCALE && operation->factor == 1) {
        uint32_t source = program_source(program, at, 0);
        operation->is_field = program->operations[source].is_field;
        operation->unit = program->operations[source].unit;
        return !operation->is_field ||
               type_size(event->type) >= type_size(program->events[source].type);
    }
    return true;
}

/* A copy stands for the same number as its source, whatever type it is moved as. */
static void copy_operation(struct slice_program *program, uint32_t at, uint32_t source) {
    const struct operation *copied = &program->operations[source];
    struct operation *operation = &program->operations[at];

    operation->rule = RULE_SCALE;
    operation->type = copied->type;
    operation->is_pattern = copied->is_pattern;
    operation->is_field = copied->is_field;
    operation->top_bit = copied->top_bit;
    operation->unit = copied->unit;
    program->traced[at] = program->traced[source];
}

static bool is_whole_copy(const struct slice_program *program, uint32_t at) {
    const struct event *source = &program->events[program_source(program, at, 0)];
    const struct event *event = &program->events[at];
    return is_move(program, at) && type_size(source->type) == type_size(event->type) &&
           source->bits == event->bits;
}

static bool is_cut(const struct slice_program *program, uint32_t at) {
    const struct event *event = &program->events[at];
    for (uint32_t n = 0; n < event->edge_count; n++)
        if (program->events[program_source(program, at, n)].kind == EVENT_END)
            return true;
    return event->kind == EVENT_END || event->type == TYPE_NONE ||
           type_part(event->type) != event->type;
}

static bool is_float_arithmetic(const struct slice_program *program, uint32_t at) {
    const struct event *event = &program->events[at];
    if (!is_scalar_float(event->type) || is_move(program, at) || event->kind == EVENT_LOAD)
        return false;
    return event->kind == EVENT_CONVERT || event->kind == EVENT_MATRIX ||
           type_is_float(program_instruction(program, at)->type);
}

/* Whether an integer maximum or minimum is given floats, and picks the one that a float's would. An
 * unsigned one of the other direction is the usual way with negative floats. */
static bool choose_extreme_of_bits(struct slice_program *program, uint32_t at) {
    const struct ptx_instruction *instruction = program_instruction(program, at);
    const struct event *event = &program->events[at];
    struct operation *operation = &program->operations[at];
    enum rule rule = extreme_rule(instruction);
    if (rule == RULE_UNKNOWN || !is_scalar_float(operation->type) || !event->edge_count)
        return false;

    for (uint32_t n = 0; n < event->edge_count; n++) {
        const struct operation *source = &program->operations[program_source(program, at, n)];
        if (source->type != operation->type || source->is_pattern)
            return false;
    }

    operation->rule = rule;
    if (!type_is_signed(instruction->type) && program->traced[at] < 0)
        operation->rule = rule == RULE_MAXIMUM ? RULE_MINIMUM : RULE_MAXIMUM;
    return rule_apply(program, at, program->traced, NULL) == program->traced[at];
}

static void choose_computed_rule(struct slice_program *program, uint32_t at, enum type used_as) {
    const struct ptx_instruction *instruction = program_instruction(program, at);
    const struct event *event = &program->events[at];
    struct operation *operation = &program->operations[at];

    if (is_whole_copy(program, at))
        copy_operation(program, at, program_source(program, at, 0));
    else if (event->kind == EVENT_COMPARE)
        operation->rule = RULE_COMPARE;
    else if (event->type == TYPE_PRED)
        operation->rule = RULE_HELD;
    else if (instruction->opcode == OP_CVT && rounds_to_integer(instruction))
        operation->rule = RULE_ROUND;
    else if (is_float_arithmetic(program, at))
        choose_float_rule(program, at);
    else if (!choose_extreme_of_bits(program, at) &&
             (used_as != TYPE_NONE || !choose_integer_rule(program, at)))
        bits_choose_rule(program, at, used_as);
}

static void choose_rule(struct slice_program *program, uint32_t at, enum type used_as) {
    const struct event *event = &program->events[at];
    struct operation *operation = &program->operations[at];

    *operation = (struct operation){
        .type = (uint8_t)(used_as == TYPE_NONE ? event->type : used_as),
        .call = NONE,
        .first_slope = program->slope_count,
        .factor = 1,
    };
    program->slope_count += event->edge_count;
    if (event->type != TYPE_NONE)
        program->traced[at] = number_of_bits(operation->type, event->bits);
    for (uint32_t n = 0; n < event->edge_count; n++)
        if (program->operations[program_source(program, at, n)].varies)
            operation->varies = true;

    if (event_is_input(program->trace, event)) {
        operation->rule = RULE_INPUT;
        operation->varies = true;
        operation->is_field = !type_is_float(operation->type);
    } else if (event->kind == EVENT_UNWRITTEN) {
        operation->rule = RULE_CONSTANT;
    } else if (is_cut(program, at)) {
        operation->rule = RULE_UNKNOWN;
    } else if (event->edge_count) {
        choose_computed_rule(program, at, used_as);
    }
}

struct slice_program *program_of_element(struct pool *pool, const struct trace *trace,
                                         const struct element *element) {
    struct slice_program *program = NEW(pool, struct slice_program, 1);
    program->pool = pool;
    program->trace = trace;
    program->first_event = element->first_event;
    program->count = element->end_event - element->first_event;
    if (!program->count)
        return program;

    program->events = trace_event(trace, element->first_event);
    program->operations = NEW(pool, struct operation, program->count);
    program->traced = NEW(pool, long double, program->count);
    decode_sites(pool, program);

    const uint8_t *uses = find_float_uses(pool, program);
    for (uint32_t at = 0; at < program->count; at++)
        choose_rule(program, at, uses[at]);
    return program;
}

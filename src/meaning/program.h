/* A slice as a program: a rule for each event, which is chosen once and can be applied to any
 * values. This header is for the files of this folder. Events are counted from the slice's first.
 */
#ifndef MEANING_PROGRAM_H
#define MEANING_PROGRAM_H

#include "meaning/meaning.h"

enum __attribute__((packed)) rule {
    RULE_CONSTANT,
    RULE_INPUT,
    RULE_SCALE, /* `factor` times one source: a copy, a conversion, or work on a float's exponent */
    RULE_PRODUCTS, /* of each pair of factors, plus the addends */
    RULE_SUBTRACT,
    RULE_DIVIDE,
    RULE_MINIMUM,
    RULE_MAXIMUM,
    RULE_FUNCTION, /* of one float; the opcode says which */
    RULE_COPY_SIGN,
    RULE_BITS, /* an operation on integers that is none of the above */

    /* These are piecewise constant. */
    RULE_ROUND, /* a float, to an integer */
    RULE_COMPARE,
    RULE_HELD, /* any other, such as a float's sign or exponent */

    RULE_UNKNOWN,
};

enum __attribute__((packed)) clamp { CLAMP_NONE, CLAMP_UNIT, CLAMP_POSITIVE };

enum { TOP_BIT_UNKNOWN = -1 };

/* A slice may have millions, so this is kept small. */
struct operation {
    enum rule rule;
    enum clamp clamp;
    uint8_t type; /* an enum type: that of the number that the event stands for */
    bool varies;

    /* It is the bits of a float, partway through some work on them. Its number is still that
     * float, and `top_bit` is where the highest stored bit of the significand has got to. */
    bool is_pattern;
    /* It is an integer input, or only some bits of such. `unit` is where their lowest has got to.
     */
    bool is_field;
    bool is_repeatable;    /* RULE_BITS: all its operands are in the slice */
    bool is_approximation; /* it ends a polynomial, or some other work with many constants */
    bool is_one_piece;     /* and a branch in the same call may have chosen that polynomial */
    uint8_t unit;
    int16_t top_bit;

    uint32_t call;        /* of which it is the result, or NONE */
    uint32_t first_slope; /* it has one for each source */
    uint32_t which;       /* RULE_INPUT: the input. RULE_SCALE: the source, by its position */
    double factor;        /* RULE_SCALE; and for RULE_BITS, what a unit of its bits is worth */
};

/* A call of the mathematical library, as the function that it approximates. */
struct library_call {
    const struct library_function *function; /* null for a power */
    uint32_t argument;
    double sign;
    double exponent;
};

struct slice_program {
    struct pool *pool;
    const struct trace *trace;
    const struct event *events;
    uint32_t first_event;
    uint32_t count;
    uint32_t slope_count;

    struct operation *operations;
    long double *traced;
    struct ptx_instruction **instructions; /* for each site of the trace that the slice has */

    /* Only a variation needs these, so the first one finds them. */
    bool has_sought_calls;
    bool has_approximations;
    VECTOR(struct library_call) calls;
    index_list data_branches; /* their sites */
};

static inline const struct edge *program_edges(const struct slice_program *program, uint32_t at) {
    return &program->trace->edges.items[program->events[at].first_edge];
}

static inline uint32_t program_source(const struct slice_program *program, uint32_t at,
                                      uint32_t n) {
    return program_edges(program, at)[n].source - program->first_event;
}

static inline const struct ptx_instruction *program_instruction(const struct slice_program *program,
                                                                uint32_t at) {
    return program->instructions[program->events[at].site];
}

/* The number that some bits are in a type. Unlike a double, it holds any 64-bit integer. */
static inline long double number_of_bits(enum type type, uint64_t bits) {
    if (type_is_float(type))
        return number_value(type, bits);
    if (type_is_signed(type))
        return (long double)bits_signed(bits, type_size(type));
    return (long double)(type == TYPE_PRED ? bits & 1 : bits_truncate(bits, type_size(type)));
}

/* An integer's two's complement. */
static inline uint64_t bits_of_integer(long double integer) {
    if (integer >= -0x1p63L && integer < 0)
        return (uint64_t)(int64_t)integer;
    return integer >= 0 && integer < 0x1p64L ? (uint64_t)integer : 0;
}

/* program.c */

struct slice_program *program_of_element(struct pool *pool, const struct trace *trace,
                                         const struct element *element);
/* The distance between a float type's numbers, near a value. */
long double float_spacing(enum type type, long double value);

/* bits.c */

/* Chooses the rule of an event that works on bits, or that copies only some of them. `used_as` is
 * the float type in which its result is read, or TYPE_NONE. */
void bits_choose_rule(struct slice_program *program, uint32_t at, enum type used_as);
/* For RULE_BITS. */
long double bits_apply(const struct slice_program *program, uint32_t at, const long double *values,
                       double *slopes);

/* rules.c */

/* An event's result where its sources have these values. `slopes` gets one for each source, and
 * must be zeroed; it may be null. */
long double rule_apply(const struct slice_program *program, uint32_t at, const long double *values,
                       double *slopes);
/* Whether, with these values, the kernel would have left the path that the slice stands for. */
bool rule_strays(const struct slice_program *program, uint32_t at, const long double *base,
                 const long double *values);
/* Whether an event is at a corner, where it has no one slope. */
bool rule_is_tied(const struct slice_program *program, uint32_t at, const long double *values);

/* Whether an operand can change an event's value, though its slope is 0: by winning a maximum, say,
 * or by changing the outcome of a test. */
bool rule_selects_by(const struct slice_program *program, uint32_t at, uint32_t n);
/* For a cvt that rounds to an integer: its result on some operand. */
long double rule_round(const struct slice_program *program, uint32_t at, long double x);

/* library.c */

/* The meaning must be the program's own, on the traced inputs. */
void library_find_calls(struct slice_program *program, const struct meaning *meaning);
long double library_apply(const struct library_call *call, long double x, double *slope);

/* passes.c */

/* Works out a meaning that has only its program and its inputs' values. The variation and its base
 * are null for the slice as it was traced. */
void passes_run(struct pool *pool, struct meaning *meaning, const struct meaning *base,
                const struct variation *variation);

/* given.c: the same for a meaning that has a given function. */
void given_run(struct pool *pool, struct meaning *meaning);

/* inputs.c */

/* Lists the inputs, and gives each load of one its index. */
void inputs_collect(struct pool *pool, struct slice_program *program, struct meaning *meaning);

#endif

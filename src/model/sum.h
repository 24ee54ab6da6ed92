/* An element's slice, read as a sum of products.
 *
 * Nothing here knows what a matrix is. The walk starts at the store and goes down through copies
 * and through any function of one varying operand, such as a ReLU. Additions then branch into their
 * operands, and a factor that doesn't come from memory scales all that is below it. What is left at
 * the leaves are the terms. An element that is no sum has one term. */
#ifndef MODEL_SUM_H
#define MODEL_SUM_H

#include "model/trace.h"

enum { MAX_FACTORS = 4 };

/* One product of the sum: its scale times its factors. Events are indices into the trace. */
struct term {
    uint32_t event; /* the addition that took it in */
    uint32_t step;  /* that addition's index in the sum's steps, or NONE */
    uint32_t order; /* among the terms of one addition */
    double scale;   /* the product of its constants and scalar arguments, with its sign */
    uint32_t factor_count;
    /* Inputs come first, in the order that their tensors were declared. */
    uint32_t factors[MAX_FACTORS];
    uint32_t zero; /* a constant 0 among its factors, which makes it padding; or NONE */
};

/* One accumulation: event = before + a * b. Any but `event` may be NONE: `a` and `b` are, for
 * an instruction that adds several products at once. */
struct step {
    uint32_t event;
    uint32_t before;
    uint32_t a;
    uint32_t b;
};

struct sum {
    VECTOR(struct term) terms; /* in the order that they were added */
    VECTOR(struct term)
    padding; /* terms with a constant 0 in place of an input, as at a tile's edge */
    VECTOR(struct step) steps;
    uint32_t top;          /* the last addition, or NONE */
    index_list afterwards; /* the functions applied to the sum, the last first */
    bool is_plain;         /* every factor is a copy of an input */
    /* Some factor is made as an integer, so its value is not the one that was added. */
    bool has_bits;
};

/* The sum's memory comes from the trace's pool. An element that nothing wrote has no terms. */
void sum_analyse(const struct trace *trace, const struct element *element, struct sum *sum);
/* Whether an event makes what a tensor copy puts where its box lies outside the tensor. */
bool sum_is_fill(const struct trace *trace, const struct event *event);
/* The input load behind a term's factor, or null. */
const struct event *term_input(const struct trace *trace, const struct term *term, uint32_t factor);

#endif

/* What a slice means: a function from input elements to one number.
 *
 * The slice is evaluated again in long double, with conversions between float types as the
 * identity, which tells a wrong formula from rounding in any storage type. It is then
 * differentiated in reverse mode, which gives each event and each input its weight:
 * d(element)/d(it). Two correct kernels have the same weights, however they tile, reorder, rescale
 * or fuse. Both passes take time linear in the slice.
 *
 * Whatever is piecewise constant keeps the value that it had: a comparison, a rounding to an
 * integer, the exponent of a float. Integers are exact, and wrap as they did. A packed input weighs
 * the sum of what its unpacked fields weigh.
 *
 * A slice holds neither the branches that were taken nor the operand that a selection passed over.
 * So on other inputs it stands for the kernel only while those would go the same way. */
#ifndef MEANING_MEANING_H
#define MEANING_MEANING_H

#include "model/trace.h"

/* An element of memory that the slice loads, once or several times, in any of its launches. */
struct meaning_input {
    long double value;
    double weight;
    /* The sum of the magnitudes of all that adds up to the weight. It is far greater than the
     * weight where paths cancel, and 0 only if no path has any slope. */
    double gross_weight;

    uint32_t load; /* one of its loads: the first that has a declared tensor, if any has */
    enum type type;

    /* It bears on the element: by its weight, or as the loser of a maximum, the operand of a test
     * or of a rounding. One that is only multiplied by zero doesn't. */
    bool counts;
    bool is_packed; /* it is taken apart into fields, or goes through other work on bits */
    bool is_piece;  /* it is loaded in pieces, and its type and value are those of the first */
    bool is_fixed;  /* the slice can't be evaluated with another value of it */
    bool is_opaque; /* of a given function: its weight isn't known */
};

struct meaning;

/* A function that stands for all of a slice's work, as a reference in PyTorch does. From the values
 * of a meaning's inputs it sets the rest of each, and the meaning's value and uncertainty. */
struct given_function {
    bool (*evaluate)(void *context, struct pool *pool, struct meaning *meaning);
    void *context;
};

struct meaning {
    const struct trace *trace;
    const struct element *element;
    struct slice_program *program;
    const struct given_function *given; /* or null */

    long double value; /* of the element, without rounding; NaN if nothing wrote it */
    VECTOR(struct meaning_input) inputs; /* in the order of their first loads */

    /* The last event that has weight and whose operation can't be modelled, or NONE. It counts as
     * a constant, so the weights of all behind it are unknown. */
    uint32_t unmodelled;
    /* Some maximum, test or the like has equal operands, so the weights are only one of several
     * right answers. */
    bool has_tie;
    bool has_test; /* some comparison of inputs bears on the element */

    /* How far the value may be from what the kernel's author meant, since constants are rounded and
     * functions approximated. */
    double uncertainty;
    /* How much it would change if each rounding to an integer that could go either way did. */
    double rounding_step;

    /* Of a variation. The first event that would have left the slice's path, or NONE. */
    uint32_t strayed;
    bool has_switched; /* some minimum, maximum, clamp, absolute value or rounding went the other
                          way */

    /* Read these with the functions below. */
    long double *exact;
    double *weights;
    double *slopes;
    bool *is_decisive; /* for each event: it bears on the element, by paths that don't cancel */
};

/* All of a meaning's memory comes from the pool. */
void meaning_of_element(struct pool *pool, const struct trace *trace, const struct element *element,
                        struct meaning *meaning);

/* The same for a slice that has only loads, and then one event that takes them all in order. */
void meaning_of_given(struct pool *pool, const struct trace *trace, const struct element *element,
                      const struct given_function *given, struct meaning *meaning);

/* Another value for an event that no input flows into. */
struct new_constant {
    uint32_t event;
    long double value;
};

/* A change to a slice. */
struct variation {
    const long double *inputs; /* in the order of the meaning's; null for the traced values */
    VECTOR(struct new_constant) constants; /* in the order of their events */
};

/* The slice with a change, which may be none. `base` is from meaning_of_element. Each call of the
 * mathematical library that can be recognised counts as the very function that it approximates, so
 * it is right for any argument, and the events inside it have no weight. */
void meaning_vary(struct pool *pool, const struct meaning *base, const struct variation *variation,
                  struct meaning *meaning);

/* These take an event of the element's slice, by its index in the trace. */

static inline long double meaning_exact(const struct meaning *meaning, uint32_t event) {
    return meaning->exact[event - meaning->element->first_event];
}

static inline double meaning_weight(const struct meaning *meaning, uint32_t event) {
    return meaning->weights[event - meaning->element->first_event];
}

/* The type of the number that an event stands for. A float that is moved or worked on as bits still
 * stands for that float. */
enum type meaning_type(const struct meaning *meaning, uint32_t event);
/* That number, as it was in the trace. */
long double meaning_traced(const struct meaning *meaning, uint32_t event);
/* What this one step added by rounding: its traced value, less its exact result on its traced
 * operands. Times its weight, that is its share of the element's error, to first order. */
double meaning_local_error(const struct meaning *meaning, uint32_t event);
/* d(event)/d(its nth source) */
double meaning_slope(const struct meaning *meaning, uint32_t event, uint32_t n);
/* Whether any input flows into it. */
bool meaning_varies(const struct meaning *meaning, uint32_t event);
/* The index in `inputs` of what it loads, or NONE if it is no load of an input. */
uint32_t meaning_input_of(const struct meaning *meaning, uint32_t event);
/* How far a float constant or argument may be from the number that its author meant; else 0. */
double meaning_constant_error(const struct meaning *meaning, uint32_t event);

#endif

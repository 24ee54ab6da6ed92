/* The steps of a comparison, for the files of this folder. */
#ifndef COMPARE_STEPS_H
#define COMPARE_STEPS_H

#include <math.h>

#include "compare/compare.h"

/* What the two slices take from one tensor. */
struct tensor_use {
    const struct tensor *tensor;
    const struct tensor *good_tensor; /* null if the good slice loads nothing from it */
    index_list inputs;                /* among the compared inputs, by their offsets */

    bool is_read_by_bad;

    double typical_size; /* of its values; never 0 */
    bool is_table;       /* one slice alone reads it, and its values are no mere 1s and 0s */
    bool is_held;        /* a probe leaves its values alone */
    bool is_unweighed;   /* two right kernels needn't give it the same weights */
};

/* Both slices, evaluated on the same data. */
struct evaluation {
    struct pool *pool; /* has all that is its own; null for the slices as they were traced */
    struct meaning good;
    struct meaning bad;
    long double *values; /* for each compared input */
    double size;         /* of those values, as against the traced ones */
    double tolerance;    /* how far apart the two results may be */
};

/* The state of a comparison of two slices by their meanings. */
struct weighing {
    struct comparison *comparison;
    struct pool *pool; /* for what the comparison doesn't keep */
    const struct meaning *good;
    const struct meaning *bad;

    /* For each input of the good meaning, its index among the compared inputs. Those of the bad
     * meaning keep their indices. */
    uint32_t *from_good;
    VECTOR(struct tensor_use) tensors;
    bool has_other_data;
    bool has_same_data; /* some tensor has the same values in both, and not just ones and zeros */

    bool has_table;
    bool branches_on_data; /* either kernel does */
    bool takes_arguments;  /* the good slice is given the bad launch's scalar arguments */
    struct evaluation base;
    struct evaluation probe; /* the same as the base if no probe stays on both slices' paths */
    bool has_probe;
};

static inline struct compared_input *weighing_input(const struct weighing *weighing,
                                                    uint32_t index) {
    return &weighing->comparison->inputs.items[index];
}

/* Unlike ==, this takes a NaN for itself. */
static inline bool numbers_are_equal(long double a, long double b) {
    return a == b || (isnan(a) && isnan(b));
}

/* Whether a value is one that fills test data, so that its turning up twice shows nothing. */
static inline bool number_is_trivial(long double value) {
    return value == 0 || value == 1 || !isfinite(value);
}

/* match.c: fills the comparison's inputs, with no weights yet, and the weighing's indices. */
void match_inputs(struct weighing *weighing);

/* probes.c */

/* Evaluates both slices on the data of one. False if neither's data keeps the other on its path. */
bool probes_evaluate_base(struct weighing *weighing);

enum probe_kind {
    PROBE_RANDOM,
    PROBE_SECOND_RANDOM,
    PROBE_KEEPING_TIES, /* equal values stay equal */
    PROBE_RISING,       /* later values grow more, so that a running maximum has to move */
};

/* Evaluates both near the base. False if that takes one off its path. */
bool probes_evaluate_near(const struct weighing *weighing, enum probe_kind kind,
                          struct evaluation *evaluation);
/* The same with every value made far smaller, which shows up an epsilon. */
bool probes_evaluate_small(const struct weighing *weighing, struct evaluation *evaluation);
/* Frees an evaluation before the comparison ends. Its copies go with it. */
void probes_discard(struct evaluation *evaluation);
/* The variation that gives a slice an evaluation's values. */
struct variation probes_variation(struct pool *pool, const struct weighing *weighing,
                                  const struct meaning *side, const long double *values);
/* Whether a slice's kernel lets floats steer a load, or has a branch on data that is not inside a
 * function of the library. */
bool probes_branches_on_data(const struct meaning *meaning);

/* agreement.c */

/* Decides which tensors are held or unweighed. The base must have been evaluated. */
void agreement_prepare(struct weighing *weighing);
void agreement_set_tolerance(const struct weighing *weighing, struct evaluation *evaluation);
bool agreement_of_values(const struct evaluation *evaluation);
bool agreement_of_weights(const struct weighing *weighing, const struct evaluation *evaluation);
/* The same, but it doesn't tell apart the elements of a tensor that have one value. */
bool agreement_of_weights_by_value(const struct weighing *weighing,
                                   const struct evaluation *evaluation);
bool agreement_of_input(const struct weighing *weighing, const struct evaluation *evaluation,
                        const struct tensor_use *use, uint32_t input);

/* judge.c: the reason for the verdict on two whole slices. */
enum verdict_reason judge_meanings(struct weighing *weighing);

/* changes.c */

/* Gives each compared input its weights. */
void changes_weigh(struct weighing *weighing);
/* And then its change. */
void changes_classify(struct weighing *weighing);
/* Finds the cause, and marks the echoes. The slices must differ. */
void changes_explain(struct weighing *weighing);

/* stand_ins.c: pairs inputs that are missing or reweighed with those that took their places. */
void stand_ins_find(struct weighing *weighing);

/* factors.c: whether some inputs share a wrong factor. If so, all others become echoes. */
bool factors_find(struct weighing *weighing);

/* constants.c */
struct wrong_constant constants_find_wrong(const struct weighing *weighing);

/* counterparts.c: the event at which the bad slice's values stop having any in the good one. */
uint32_t counterparts_first_difference(const struct weighing *weighing);

/* fields.c: the first field of a packed input that only the bad slice takes, or NONE. */
uint32_t fields_first_difference(const struct weighing *weighing);

/* rounding.c: the step of the bad slice that makes its error far greater than the good's, or NONE.
 */
uint32_t rounding_find_excess(const struct weighing *weighing);

/* function.c: the meaning of the same element by a reference's function; or null, with the reason.
 */
const struct meaning *function_find_meaning(const struct meaning *bad,
                                            const struct reference_call *call,
                                            struct failure *failure);

/* slices.c: compares the comparison's two meanings. Its verdict is left to be set. */
enum verdict_reason slices_compare(struct comparison *comparison);

/* terms.c: fills the lists of products that differ, from `wanted` and `got`. */
void terms_find_differences(struct comparison *comparison);
/* terms.c: leaves out what a cut slice can't show. */
void terms_drop_unproved(struct comparison *comparison);
bool terms_have_same_order(const struct comparison *comparison);

#endif

/* Signs that a change mends the output by luck, or by working round the fault.
 *
 * Many changes can give the right output for one set of inputs. The programmer's own fix also suits
 * other inputs, spoils nothing else, and leaves no part of the kernel with nothing to do. */
#ifndef TRIAL_FLAWS_H
#define TRIAL_FLAWS_H

#include "trial/change.h"

struct flaws {
    bool is_unexamined; /* time ran out, so it may have any of the others */
    bool was_run_on_other_inputs;
    bool fails_on_other_inputs;
    bool overflows; /* on large inputs, where the right kernel doesn't */
    bool spoils_other_output;

    uint32_t idle_lines; /* that ran before, and no longer do */
    double disturbance; /* the share of all the values that the user's code makes that it changes */
    bool leaves_name_unused; /* it takes away the only use of a variable or an argument */
    bool drops_input;        /* it takes away a load, whose data may be what is wrong */
};

/* How much less likely they make a change, in bits. On large inputs even the right repair may
 * stray, so an overflow counts only against rivals: it is in the cost, but not in the doubt. */
double flaws_cost(const struct flaws *flaws);
double flaws_doubt(const struct flaws *flaws);

/* What a run of the sandbox did. */
struct activity {
    const struct survey *survey; /* of one kernel */
    bool *has_run;               /* for each basic block */
    int32_t *value_counts;       /* how often each site made each value, by a hash of the two */
};

/* Runs a change, and gives the activity of each of the sandbox's kernels. */
struct activity *flaws_observe(struct pool *pool, struct sandbox *sandbox,
                               const struct change *change);

/* Sets the flaws that need no other inputs. `usual` is the activity with no change. */
void flaws_find(struct sandbox *sandbox, const struct change *change, const struct activity *usual,
                struct flaws *flaws);

#endif

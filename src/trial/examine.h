/* Looks for the flaws of the changes that mend an output.
 *
 * That takes several runs of the whole grid for each, and inputs that hide a fault let dozens of
 * changes through. So it has a budget, and the likeliest go first. One that there was no time for
 * counts as flawed. */
#ifndef TRIAL_EXAMINE_H
#define TRIAL_EXAMINE_H

#include "trial/search.h"
#include "trial/trial.h"

/* The work on one element. */
struct trial {
    const struct trial_request *request;
    struct pool pool;
    struct sandbox bad;
    struct sandbox good;
    struct target target;
    enum repair_obstacle obstacle; /* why the target was last not found */
    bool may_vary;                 /* the right output can be had for other inputs */
    double examining_seconds;      /* that are left */
};

/* trial.c. Runs both sandboxes as they are, on the bad one's inputs. */
bool trial_find_target(struct trial *trial);

/* A search's `examine`. The context is the trial. */
void examine_repairs(void *context, success_list repairs);

#endif

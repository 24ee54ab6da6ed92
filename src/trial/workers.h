/* Runs numbered jobs on every core, each core in a process of its own. A job may change all its
 * process's memory, or crash it, and only its result comes back. */
#ifndef TRIAL_WORKERS_H
#define TRIAL_WORKERS_H

#include "base/pool.h"

struct work {
    void *context;
    size_t count;
    size_t result_size;
    bool has_long_jobs; /* so that even one is worth a process */

    /* Jobs are taken in order, and one whose key is past the limit is skipped. What a job returns
     * lowers the limit, if it is less. With no `key`, none is skipped. */
    double (*key)(void *context, size_t index);
    double (*run)(void *context, size_t index, void *result);
    double key_limit;

    /* Processor time, over all the workers. No job starts once it is spent. */
    double seconds;
    double seconds_used;
};

/* Gives the results, in a row. That of a job which didn't run is zeros. */
void *workers_run(struct pool *pool, struct work *work);

/* Runs one job in a process that is killed if it takes more than some processor time of its own.
 * Says whether it ended by itself; if not, the result is zeros. */
bool workers_run_apart(void (*run)(void *context, void *result), void *context, void *result,
                       size_t size, double seconds);

/* The same, for the job that starts all the others. Meanwhile a Ctrl-C spends all the time of its
 * workers, so that it ends with what it has; a second one kills it. */
bool workers_run_alone(void (*run)(void *context, void *result), void *context, void *result,
                       size_t size, double seconds);

#endif

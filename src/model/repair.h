/* What trials found: a change that makes the output right, or nearer to right.
 *
 * It holds no pointers, since it is made in another process. */
#ifndef MODEL_REPAIR_H
#define MODEL_REPAIR_H

#include <limits.h>

#include "model/trace.h"

enum repair_extent {
    REPAIR_NONE,
    REPAIR_PARTIAL, /* some values become right, or all come nearer */
    REPAIR_WHOLE,
};

/* Why no change was tried. */
enum repair_obstacle {
    OBSTACLE_NONE,
    OBSTACLE_NOT_SAVED,
    OBSTACLE_CANT_RUN,
    OBSTACLE_TOO_LONG,
    OBSTACLE_GOOD_TOO_LONG,
    OBSTACLE_NO_TARGET,
    OBSTACLE_UNFINISHED,
};

enum repair_step_kind {
    STEP_EXPRESSION, /* `now` in place of `was` */
    STEP_SKIP,       /* a store is left out */
    STEP_SETTING,    /* an argument or an extent of the launch, `name`, is `now` and not `was` */
    STEP_CLEAR,      /* `name` is set to zero before the launch */
    STEP_OTHER,      /* `name` says it all */
};

enum { MAX_REPAIR_STEPS = 4, REPAIR_TEXT_SIZE = 160 };

/* The texts are expressions of C, or of Python. */
struct repair_step {
    enum repair_step_kind kind;
    char name[REPAIR_TEXT_SIZE];
    char was[REPAIR_TEXT_SIZE];
    char now[REPAIR_TEXT_SIZE];
    char condition[REPAIR_TEXT_SIZE]; /* where the step is made; empty if everywhere */
    uint32_t line;                    /* 0 if it is that of the first place */
    bool is_repeated;                 /* it is made wherever the line has the like */
};

struct repair_place {
    bool is_of_host;
    uint32_t launch; /* its number */

    /* For a line of the kernel. */
    char path[PATH_MAX];
    uint32_t line;
    uint32_t ptx_line;
    bool is_optimised; /* so the instruction may have been moved there from another line */

    /* For the host. Of several things that are changed, this is the first. */
    bool changes_value; /* and doesn't only clear a buffer */
    enum launch_part part;
    uint32_t index;
    uint32_t argument_offset; /* in bytes, among all the arguments; or NONE */
    bool is_exchange;         /* of two arguments or axes */
    bool changes_argument_and_shape;
    /* If the launch is at this line of `path`, then `line` is where what was changed is set. */
    uint32_t launch_line;
};

struct repair {
    enum repair_extent extent;
    enum confidence confidence;
    enum repair_obstacle obstacle;
    struct failure refusal; /* the executor's own words for an OBSTACLE_CANT_RUN */

    struct repair_step steps[MAX_REPAIR_STEPS];
    uint32_t step_count;
    /* The change's own line, and then others where some change does as well. */
    struct repair_place places[MAX_PLACES];
    uint32_t place_count;

    /* Of the output's values. */
    uint64_t value_count;
    uint64_t wrong_before;
    uint64_t wrong_after;
    bool mends_element;
    bool is_permuted;        /* with no change, it has the right values in other places */
    bool is_on_other_inputs; /* the program's own hide the fault, so they were varied */
    bool is_on_plain_inputs; /* they may hide a fault, and couldn't be varied */

    uint64_t trial_count;
    bool ran_out_of_time;
};

#endif

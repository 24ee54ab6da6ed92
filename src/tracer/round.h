/* One round of tracing: the blocks to record, their log, and what is made of it. */
#ifndef TRACER_ROUND_H
#define TRACER_ROUND_H

#include "tracer/grid.h"

struct round {
    struct tracer *tracer;

    /* What to record. These only grow from one round to the next. */
    range_list watched;
    VECTOR(struct pass_block) blocks;
    struct map block_indices;
    bool *targets; /* for each site: whether it has stored to a watched address */
    uint64_t max_blocks;
    const char *gap; /* why some writer is not in the log */
    struct grid_check grid;

    /* What was recorded. */
    struct plan plan;
    struct log log;
    struct pass_result record;
    struct history history;
    struct memory_image after; /* of a whole launch's recording: what the launch left */

    /* What the slicer and the checks have made of it. */
    struct evidence evidence;
    struct checker checker;
    bool is_indexed; /* the history, and its stores */
};

/* record.c. The first two say whether the next log will hold more than the last. A block's
 * `focus` has a bit for each warp that stores to a watched address. */
bool round_add_block(struct round *round, uint64_t block, uint64_t focus);
bool round_add_writers(struct round *round, const struct pass_result *result);
/* Adds the block that was asked for, and those that crashed, hung or failed an assertion. */
void round_add_blocks_to_check(struct round *round);
/* Runs the record pass, and no more. */
bool round_record_once(struct round *round, struct failure *failure);
/* Records the blocks, reads the elements' values, undoes the pass, and opens the history. */
bool round_record(struct round *round, struct failure *failure);

/* last_pass.c: whether the log shows that slicing and checking it will ask for no further pass. */
bool round_is_last(const struct round *round);

/* assemble.c */
void round_start_trace(struct round *round);
/* Says which allocation holds each tensor. Finishing the trace does that too. */
void round_note_allocations(struct round *round);
void round_finish_trace(struct round *round);
uint32_t round_host_site(struct trace *trace, const struct call_site *call);

#endif

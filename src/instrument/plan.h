/* What the record pass logs, and where in each record it goes. The rewriter prints the plan as
 * code, and the slicer reads the log with it.
 *
 * A segment is a run of code that is entered only at its start and never waits inside. Lanes that
 * enter one make one record. An instruction that waits for other threads (save a run of matrix
 * instructions) comes first in its segment, before the record is reserved: the previous record
 * shows the thread arriving, and this one shows it leaving.
 *
 * A stretch is a run of segments that is entered only at its first, left only from its last, and
 * has no loop and no wait inside. Its records share one reservation in the ring. That shows only
 * there: the log has a record for each segment.
 *
 * Every thread logs its addresses, and whatever feeds an address, a branch or a value that other
 * threads may read. Which way a branch went is seen from the next record. What feeds only a watched
 * store is logged just by the warps that made one, which are called the focus. */
#ifndef INSTRUMENT_PLAN_H
#define INSTRUMENT_PLAN_H

#include "ptx/facts.h"

/* Which warps log a register. */
enum plan_level { LEVEL_NONE, LEVEL_FOCUS, LEVEL_ALL };

/* The value of a register at a site, and the row of the record that holds it. */
struct plan_capture {
    uint32_t reg;
    uint16_t row;   /* a 64-bit value takes the next row too */
    bool is_result; /* taken after the instruction, not before */
    bool is_new;    /* otherwise an earlier site of the segment logged the same value */
};

struct plan_site {
    uint32_t segment;
    uint32_t first_capture;
    uint32_t capture_count;
    uint16_t guard_row;   /* 0 for none */
    uint16_t address_row; /* likewise */
    bool is_derived;      /* its result has no row: see derived.c */
};

struct plan_segment {
    uint32_t first;
    uint32_t opens_at; /* the record is reserved just before this site */
    uint32_t end;
    uint32_t function;

    /* The size of a record, its header included, outside the focus and in it. */
    uint16_t rows;
    uint16_t focus_rows;

    uint32_t stretch;
    uint16_t row_before; /* the row of the reservation that stands for the record's header */

    bool arrives;        /* the next segment starts by waiting */
    index_list accesses; /* sites */
    index_list unshared; /* those of them whose space isn't SPACE_SHARED */
    index_list stores;   /* sites, those of atomics included */
};

struct plan_stretch {
    uint32_t first; /* segment */
    uint32_t count;

    /* The size of a reservation, outside the focus and in it. */
    uint16_t rows;
    uint16_t focus_rows;
};

struct plan {
    const struct ptx_facts *facts;
    uint64_t key;    /* differs between plans of one kernel */
    uint8_t *levels; /* a plan_level for each register */
    struct plan_site *sites;
    VECTOR(struct plan_segment) segments;
    VECTOR(struct plan_stretch) stretches;
    VECTOR(struct plan_capture) captures;
};

/* `targets` says for each site whether it is a global store whose value is wanted. */
void plan_build(struct pool *pool, const struct ptx_facts *facts, const bool *targets,
                struct plan *plan);

/* The row in which a site logs a register, or 0. A waiting site's operands are in the record of
 * the segment before its own. */
uint16_t plan_row(const struct plan *plan, uint32_t site, uint32_t reg, bool is_result);

/* Whether an instruction waits for other threads. */
bool plan_waits(const struct ptx_instruction *instruction);
/* Whether control may leave at an instruction, or it may order this thread with others. */
bool plan_ends_segment(const struct ptx_instruction *instruction);
/* Whether a pass ends the thread here, in place of a trap or a failed assert(). */
bool plan_is_fatal(const struct ptx_kernel *kernel, uint32_t site);

/* levels.c and derived.c: the first steps of plan_build. */
void plan_find_levels(struct pool *pool, struct plan *plan, const bool *targets);
void plan_find_derived(struct pool *pool, struct plan *plan);
/* stretches.c: its last step. */
void plan_find_stretches(struct pool *pool, struct plan *plan, uint32_t max_segments);

#endif

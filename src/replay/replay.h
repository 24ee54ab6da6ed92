/* Runs instrumented copies of a launch, ahead of the real one, and undoes what they did.
 *
 * replay.c has the order of the steps. A pass is set up by prepare.c, run by pass.c and undone by
 * undo.c, and reach.c finds the memory that it may use. */
#ifndef REPLAY_REPLAY_H
#define REPLAY_REPLAY_H

#include <signal.h>

#include "replay/copy.h"
#include "replay/log.h"
#include "replay/memory_image.h"
#include "replay/regions.h"
#include "replay/snapshot.h"

struct replay_limits {
    double timeout;     /* seconds, for each pass */
    double patience;    /* seconds for which the device waits on a full ring */
    uint64_t ring_rows; /* a power of two, and at least RING_LONGEST_RESERVATION */
    uint64_t log_bytes;
};

/* What it takes to undo a pass: see undo.h. */
struct undo {
    struct snapshot snapshot;
    bool has_guessed;     /* the snapshot holds a guess at what the launch writes */
    uint64_t table_lines; /* the capacity that the undo table is known to need */

    /* Of the last pass, until it is undone. */
    struct pass_range dirty;              /* holds all that it may have changed */
    const struct kernel_copy *table_user; /* its copy, if the undo table may have entries */
    struct launch launch;
};

struct replay {
    /* Set by the caller. */
    struct pool *pool;
    struct backend *backend;
    const struct launch *launch;
    const struct ptx_facts *facts;
    struct regions *regions;
    struct replay_limits limits;
    bool wants_values;                  /* memory will be read after a watch pass */
    volatile sig_atomic_t *interrupted; /* stops a pass, as a timeout does */
    /* The caller keeps these from one launch of the kernel to the next. */
    struct kernel_copy *watch_copy;
    struct kernel_copy *record_copy;
    struct kernel_copy *screening_copy;
    /* Where small buffers wait for the next replay in this context, of any kernel, since to
     * allocate them takes longer than a small pass does. If it is null, each replay frees its own.
     */
    struct pass_buffers *spare_buffers;

    /* Set by replay_open. The first two are as in struct instrument_request. */
    bool *is_pointer;
    bool *is_borrowed;
    uint64_t *variable_addresses;

    double pass_seconds; /* that the device has spent on passes */

    /* What replay_read gives once the backend is null. The caller may fill it. */
    struct memory_image before;

    /* Private. */
    struct backend_module *running;
    struct pass_buffers buffers;
    struct undo undo;
    bool has_faulted;           /* in a pass that spared blocks their checks */
    struct screen_state screen; /* of the last screening pass */
};

struct pass_request {
    range_list watched; /* sorted, and apart */
    bool declaring;     /* stop after the declarations */

    /* Instead of hits, report which units of the one watched range are stored to. */
    bool wants_coverage;
    unsigned coverage_shift;

    const struct screening *screening; /* makes it a screening pass, which watches nothing */

    struct log *log;                 /* with its plan and blocks set; null for a watch pass */
    const struct pass_result *watch; /* for a record pass: what the watch pass found, or null */
};

#define PASS_DEADLOCK "its threads wait for each other for ever"

/* A warp stored to a watched address. */
struct pass_hit {
    uint64_t block;
    uint32_t warp;
    uint32_t site;
};

/* What a screening pass found. trace/screen.h describes the two arrays. */
struct screen_report {
    uint64_t *nominees;
    struct screen_block *blocks; /* null if each would be all zeros */

    /* What there was room for. */
    bool lacks_global_shadow;
    uint64_t shadowed_blocks;
};

/* All that it points to is in the replay's pool, and outlasts replay_close. */
struct pass_result {
    VECTOR(struct pass_hit) hits; /* sorted */
    bool too_many_hits;
    uint32_t *coverage;
    struct pass_declared *declared;
    struct pass_assertion *assertions; /* for each annotation, from a watch pass */
    struct screen_report screen;

    struct pass_range stored; /* holds every global store that could be seen */
    /* If `has_footprint`, every store was to plain device memory, in one of these ranges. */
    bool has_footprint;
    range_list footprint;

    const char *cut_reason; /* why the pass didn't run to its end, or null */
    bool timed_out;         /* or was interrupted. The log then ends at that point. */
    bool is_stuck;          /* no thread can go on or be ended, so the device is of no more use */
    bool others_ran;        /* whether a record pass also ran the blocks that it didn't record */
    uint64_t rows_taken;

    /* As in struct pass_state. The first two are UINT64_MAX for none. */
    uint64_t stuck_block;
    uint64_t overwritten;
    uint64_t fault_count;
    uint64_t fault_block;
    uint64_t fault_address;
    uint32_t fault_thread;
    uint32_t fault_site;
};

bool replay_open(struct replay *replay, struct failure *failure);
/* Memory stays as the pass left it until the next one, or replay_undo. */
bool replay_run(struct replay *replay, const struct pass_request *request,
                struct pass_result *result, struct failure *failure);
bool replay_undo(struct replay *replay, struct failure *failure);
bool replay_read(const struct replay *replay, uint64_t address, void *bytes, size_t size,
                 struct failure *failure);
/* Stops any pass, undoes it, and frees what the replay had on the device. Takes a replay that
 * failed part way, and takes nothing from any pool. */
bool replay_close(struct replay *replay, struct failure *failure);

/* The eight bytes at an offset among a launch's arguments. */
uint64_t launch_word(const struct launch *launch, uint64_t offset);

/* prepare.c: fills the variables of a copy's module for a pass. */
bool replay_prepare(struct replay *replay, struct kernel_copy *copy,
                    const struct pass_request *request, struct pass_state *state,
                    struct failure *failure);
size_t pass_coverage_words(const struct pass_request *request);

#endif

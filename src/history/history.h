/* A history is a log, indexed so that it can be asked what each thread did and in what order.
 *
 * The log is a sequence of records. Each says that some lanes of one warp ran one segment, which is
 * a straight run of the kernel's code, and holds the values that the plan chose for that segment. A
 * record, a site within its segment and a lane therefore name an instance: one thread's execution
 * of one instruction. Nothing is kept for each instance. Every question about one is answered from
 * its record, so the index stays small beside the log.
 *
 * There are two orders, and they must not be confused. The log's order (instance_precedes) agrees
 * with each thread's own, but between threads it is an accident of timing. Happens-before
 * (history_ordered) holds in every run, because synchronisation makes it so. Most of it comes from
 * a block's count of finished barriers, which is its epoch. The rest comes from __syncwarp(),
 * partial barriers and hand-offs through a fence and a flag, and is kept in clocks.
 *
 * A history can't see the blocks that weren't recorded, or values that the plan left out.
 *
 * A block's slot is its index among the recorded blocks. Each slot has room for WARP_SIZE warps,
 * the most that a block can have, so a logged warp's number is slot * WARP_SIZE + warp. */
#ifndef HISTORY_HISTORY_H
#define HISTORY_HISTORY_H

#include "protocol/launch.h"
#include "ptx/cluster.h"
#include "replay/log.h"

/* One thread's execution of one instruction. The site may also be the end of the record's segment.
 * That stands for the thread as it leaves the record, or as it arrives at an instruction that
 * waits, which is always the first of the next segment. */
struct instance {
    uint32_t record;
    uint32_t site;
    uint32_t lane;
};
#define NO_INSTANCE ((struct instance){.record = NONE, .site = NONE, .lane = NONE})

/* From just after a record, some lanes of a warp are ordered after all that a clock holds. */
struct warp_sync {
    uint32_t record;
    uint32_t lanes;
    const struct clock *clock;
};

/* The lanes that met at a warp operation. All had arrived by a record, and none had left. */
struct meeting {
    uint32_t record;
    uint32_t lanes;
};

struct logged_warp {
    index_list records;
    VECTOR(struct meeting) meetings;
    VECTOR(struct warp_sync) syncs;
    index_list
        copy_steps; /* records that end by committing asynchronous copies, or awaiting them */
    uint32_t ended; /* lanes that reached their end */
};

/* A barrier that the threads of a block didn't all reach at one place. */
struct odd_barrier {
    struct instance waiter; /* the thread's record ends where it waits */
    struct instance other;  /* a thread that waited elsewhere, or had ended */
    bool other_ended;
    uint32_t waiter_count; /* threads that waited at the waiter's place */
};

/* The threads that a fence or a strong access can synchronise with. Within one launch, PTX's .gpu
 * and .sys are both the grid. */
enum scope { SCOPE_BLOCK, SCOPE_GRID, SCOPE_COUNT };

/* A strong read whose value decides a branch. */
struct flag_poll {
    struct instance read;
    uint32_t resumed; /* its thread's next record; any write that it saw is logged before that */
};
typedef VECTOR(struct flag_poll) poll_list;

/* Some lanes' wait at an mbarrier, which ends a record, and which found its phase complete. */
struct passed_wait {
    uint32_t record;
    uint32_t lanes;
    uint32_t resumed; /* their next record; any arrival that ended the wait is logged before it */
    uint32_t
        completed; /* how many phases they then knew to be over, or NONE if that can't be told */
};

/* One life of an mbarrier, from its init on, as the log's arrivals and bytes have left it. */
struct mbarrier {
    uint32_t slot;
    uint64_t address;
    struct instance init; /* NO_INSTANCE if its counts can't be followed */

    uint32_t count;   /* of the arrivals that each phase needs */
    uint32_t pending; /* those that this one still needs */
    int64_t bytes;    /* PTX's tx-count: those that are expected, less those that have come */
    VECTOR(const struct clock *) phases; /* for each that is over: all that was released by then */
    VECTOR(struct passed_wait) waits;

    /* The last of each, or NO_INSTANCE, and their totals. */
    struct instance arrival;
    struct instance expectation;
    struct instance completion;
    uint64_t expected_bytes;
    uint64_t copied_bytes;
};

/* A thread's word to an mbarrier that its copies are done. */
struct copy_signal {
    uint32_t mbarrier;
    uint32_t phase;
};

struct block_history {
    VECTOR(const struct clock *) clocks; /* for each epoch: what all its threads know, or null */
    index_list epoch_starts;             /* for each epoch: its first record */
    VECTOR(struct odd_barrier) odd_barriers;
    const struct clock
        *released; /* all that it released to the grid, if some blocks are unrecorded */

    /* Its rank in its cluster, and the slot of each rank. A block that isn't recorded has none. */
    uint32_t rank;
    uint32_t peers[MAX_CLUSTER_SIZE];
};

struct history {
    struct pool *pool;
    const struct log *log;
    const struct ptx_facts *facts;
    const struct ptx_kernel *kernel;
    const struct launch *launch;

    /* These have an item for each record. */
    uint32_t *epochs;
    uint32_t *stopped; /* lanes that a fault ended */
    uint32_t *jumped;  /* lanes that went on to any segment but the next */

    struct map stop_sites; /* from a record and a stopped lane, to the site of the fault */
    struct logged_warp *logged_warps;
    struct block_history *blocks; /* for each slot */
    bool has_releases;            /* the kernel has a fence, an mbarrier or a store that releases */
    bool has_clusters;            /* a cluster may be more than one block */

    VECTOR(struct mbarrier) mbarriers;
    struct map mbarrier_indices; /* from a slot and an address, to the last that lived there */
    VECTOR(struct copy_signal) signals;
    struct map signal_indices; /* by a record and a lane */

    bool *is_poll; /* for each site */
    bool has_polls;
    VECTOR(poll_list) poll_lists; /* those that one block made of one flag, in order */
    struct map by_flag;           /* to the index of their list */

    /* The records that one warp made of one segment, in order. */
    VECTOR(index_list) record_lists;
    struct map by_segment; /* from a logged warp and a segment, to the index of their list */
};

/* An address, and the state space that it is in. */
struct access {
    enum ptx_space space; /* never generic */
    int32_t peer;         /* in another block's shared memory: its slot, less the accessor's */
    uint64_t address;
};

/* Shared and local memory each appear among generic addresses as a window of this many bytes. */
enum { HISTORY_WINDOW_SIZE = 1 << 24 };

/* The log and the launch must outlive the history. If the log has no stops, an open history can
 * already tell which lanes made an access, and where. */
void history_open(struct pool *pool, const struct log *log, const struct launch *launch,
                  struct history *history);
/* Any other question needs this first, once. */
void history_index(struct history *history);

static inline struct instance instance_at(uint32_t record, uint32_t site, uint32_t lane) {
    return (struct instance){.record = record, .site = site, .lane = lane};
}

static inline bool instance_exists(struct instance instance) {
    return instance.record != NONE;
}

static inline bool instance_equals(struct instance a, struct instance b) {
    return a.record == b.record && a.site == b.site && a.lane == b.lane;
}

/* In the log's order. NO_INSTANCE comes after every other. */
static inline bool instance_precedes(struct instance a, struct instance b) {
    if (a.record != b.record)
        return a.record < b.record;
    return a.site < b.site;
}

/* The later of two in the log's order, or `a` if neither is. Either may be NO_INSTANCE. */
static inline struct instance instance_latest(struct instance a, struct instance b) {
    if (!instance_exists(a) || (instance_exists(b) && instance_precedes(a, b)))
        return b;
    return a;
}

static inline const struct log_record *history_record(const struct history *history,
                                                      uint32_t record) {
    return &history->log->records.items[record];
}

static inline const struct plan_segment *history_segment(const struct history *history,
                                                         uint32_t record) {
    return &history->log->plan->segments.items[history_record(history, record)->segment];
}

static inline const struct ptx_instruction *history_instruction(const struct history *history,
                                                                struct instance instance) {
    return &history->kernel->code.items[instance.site];
}

static inline uint32_t history_logged_warp(const struct history *history, uint32_t record) {
    return history_record(history, record)->logged_warp;
}

static inline uint32_t history_slot(const struct history *history, uint32_t record) {
    return history_logged_warp(history, record) / WARP_SIZE;
}

/* The slot of the block whose shared memory an access is in. */
static inline uint32_t history_owner(const struct history *history, struct instance instance,
                                     struct access access) {
    return history_slot(history, instance.record) + (uint32_t)access.peer;
}

/* Commits, waits and operations on mbarriers each end their segment. */
static inline struct instance history_last_of(const struct history *history, uint32_t record,
                                              uint32_t lane) {
    return instance_at(record, history_segment(history, record)->end - 1, lane);
}

/* The number of an instance's block within the grid. */
static inline uint64_t history_block(const struct history *history, struct instance instance) {
    return history->log->blocks.items[history_slot(history, instance.record)].block;
}

/* The number of an instance's thread within its block. */
static inline uint32_t history_thread(const struct history *history, struct instance instance) {
    uint32_t warp = history_logged_warp(history, instance.record) % WARP_SIZE;
    return warp * WARP_SIZE + instance.lane;
}

static inline bool history_same_thread(const struct history *history, struct instance a,
                                       struct instance b) {
    return a.lane == b.lane &&
           history_logged_warp(history, a.record) == history_logged_warp(history, b.record);
}

/* A cluster's scope counts as the grid's, which errs toward order. */
static inline enum scope history_scope(const struct history *history,
                                       const struct ptx_instruction *instruction) {
    bool is_lone_cluster = ptx_has(instruction, MOD_CLUSTER) && !history->has_clusters;
    return ptx_has(instruction, MOD_CTA) || is_lone_cluster ? SCOPE_BLOCK : SCOPE_GRID;
}

/* history.c: where each thread went. */

/* The lanes of a record that came to a site. */
uint32_t history_reached(const struct history *history, uint32_t record, uint32_t site);
/* Those of them that the site's guard let through. For a branch, those that took it. */
uint32_t history_executed(const struct history *history, uint32_t record, uint32_t site);
/* The same, asked of one thread. */
bool history_was_executed(const struct history *history, struct instance instance);
/* Where a fault ended a lane of a record, or NONE. */
uint32_t history_stop_site(const struct history *history, uint32_t record, uint32_t lane);
/* The last time before an instance that its thread executed a site. */
struct instance history_last_execution(const struct history *history, struct instance before,
                                       uint32_t site);
/* The last time that it reached the site, whatever the site's guard then said. */
struct instance history_last_visit(const struct history *history, struct instance before,
                                   uint32_t site);
/* The end of a thread's last record before another record. With NONE, its last of all. */
struct instance history_thread_before(const struct history *history, uint32_t logged_warp,
                                      uint32_t lane, uint32_t record);
/* Whether any thread of a block entered the segment that holds a site. */
bool history_block_entered(const struct history *history, uint32_t slot, uint32_t site);
/* How many of a sorted list's items are below a value. */
size_t list_count_below(const index_list *list, uint32_t value);

/* accesses.c: where loads, stores and atomics went. */

struct access history_access(const struct history *history, struct instance instance);
/* The same for several lanes at once, though not of a texture fetch. */
void history_accesses(const struct history *history, uint32_t record, uint32_t site, uint32_t lanes,
                      struct access accesses[WARP_SIZE]);
/* Whether two records of one warp are known to give a site the same addresses. */
bool history_repeats_addresses(const struct history *history, uint32_t record, uint32_t other,
                               uint32_t site);
/* False only if no lane of a record starts a site's access in a range. This is quick, and is for
 * sites whose space is SPACE_GLOBAL. */
bool history_may_start_in(const struct history *history, uint32_t record, uint32_t site,
                          struct pass_range range);
/* Of some lanes, which must not be none, those with the lowest and the highest address. */
void history_extremes(const struct history *history, uint32_t record, uint32_t site, uint32_t lanes,
                      struct instance extremes[2]);
/* The texture of a tex1Dfetch, or null if it is not one that can be followed. */
const struct texture *history_texture(const struct history *history, struct instance fetch);

/* definitions.c: where values came from. Each gives NO_INSTANCE if there is no such thing. */

/* What wrote the value that a register has at an instance. */
struct instance history_definition(const struct history *history, struct instance use,
                                   uint32_t reg);
/* The call that entered the function which an instance is in. The kernel's entry has none. */
struct instance history_enclosing_call(const struct history *history, struct instance at);
/* The st.param that wrote a byte of what a ld.param reads, across a call or a return. */
struct instance history_parameter_store(const struct history *history, struct instance load,
                                        uint64_t offset);
/* The mov that gave an annotation its nth operand, for an instance of the annotation's site. */
struct instance history_operand_move(const struct history *history,
                                     const struct ptx_annotation *annotation, struct instance at,
                                     size_t n);

/* values.c: what the values were. Each is false for a value that the log doesn't give. */

/* What an instance wrote to a register. */
bool history_result(const struct history *history, struct instance instance, uint32_t reg,
                    uint64_t *bits);
/* What an operand held at an instance, when read as a type. */
bool history_value(const struct history *history, struct instance use,
                   const struct ptx_operand *operand, enum type type, uint64_t *bits);
/* The same for one of the instruction's own operands, by its position. */
bool history_source(const struct history *history, struct instance use, uint32_t operand,
                    uint64_t *bits);

/* order.c: happens-before. */

/* Whether synchronisation puts one instance before another. */
bool history_ordered(const struct history *history, struct instance first, struct instance second);
/* The same for the issue of asynchronous work, whether or not that is done by then. */
bool history_issued_before(const struct history *history, struct instance first,
                           struct instance second);
/* Whether the two may be ordered by way of a block that wasn't recorded: the first was released to
 * the grid, and the second comes after an acquire from it. */
bool history_may_be_ordered(const struct history *history, struct instance first,
                            struct instance second);
/* PTX's term for two strong accesses whose scopes each include the other's thread. */
bool history_morally_strong(const struct history *history, struct instance a, struct instance b);

/* polls.c: the polls that a block made of a flag, or null if it made none. */
const poll_list *history_polls(const struct history *history, uint32_t slot, struct access flag);

/* meetings.c: which lanes met at a shuffle, a vote or their like. */

/* The lanes that met at a warp operation, given one lane's execution of it. Null if none did. */
const struct meeting *history_meeting(const struct history *history, struct instance departure);
/* Where one of those lanes arrived at the operation. Its operands are to be read there. */
struct instance history_meeting_arrival(const struct history *history, struct instance departure,
                                        const struct meeting *meeting, uint32_t lane);
/* The lane that a shuffle reads, or NONE if the log doesn't give its operands. */
uint32_t history_shuffle_source(const struct history *history, struct instance shuffle);

/* mbarriers.c: the phases of mbarriers. */

/* The lanes whose wait at an mbarrier, which ends a record, succeeded. */
uint32_t history_passed_wait(const struct history *history, uint32_t record);
/* The last mbarrier that lived where an instruction points, or null. */
const struct mbarrier *history_mbarrier(const struct history *history, struct instance use);
/* The last wait there that a thread passed before an instance, or null. */
const struct passed_wait *history_own_wait(const struct history *history,
                                           const struct mbarrier *mbarrier, struct instance later);
/* Where a complete_tx or a cp.async.mbarrier.arrive went, or null. */
const struct copy_signal *history_signal(const struct history *history, struct instance signal);

/* async.c: when asynchronous work is done. That is a copy's access to shared memory, or a wgmma's
 * read or product. */

/* Whether some wait before an instance covers it. `*last_wait` is its own thread's wait that does,
 * or failing that its last one. It is NO_INSTANCE if an mbarrier covers it, or is meant to. */
bool history_async_is_done(const struct history *history, struct instance work,
                           struct instance later, struct instance *last_wait);
/* history_ordered, where the first instance is asynchronous. */
bool history_async_ordered(const struct history *history, struct instance work,
                           struct instance later);
/* The complete_tx by which a bulk copy reports one of its stores, or NO_INSTANCE. */
struct instance history_completion(const struct history *history, struct instance store);

#endif

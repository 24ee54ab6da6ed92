/* The checks, and what they share. */
#ifndef CHECK_CHECKS_H
#define CHECK_CHECKS_H

#include "check/check.h"

/* Each is in the file of its name. check.c has their order. */
void check_annotations(struct checker *checker);
void check_freed(struct checker *checker);
void check_bounds(struct checker *checker);
void check_faults(struct checker *checker);
void check_wraps(struct checker *checker);
void check_races(struct checker *checker);
void check_unwritten(struct checker *checker);
void check_engine_reads(struct checker *checker);
void check_accumulators(struct checker *checker);
void check_byte_counts(struct checker *checker);
void check_barriers(struct checker *checker);
void check_missing_stores(struct checker *checker);
void check_dropped_values(struct checker *checker);
void check_self_differences(struct checker *checker);
void check_shared_aliases(struct checker *checker);
void check_hang(struct checker *checker);
void tiles_collect(struct checker *checker);

/* budget.c: which accesses are looked at. */

/* Sets the checker's `is_repeat`, `record_end`, `checked` and `unchecked`. */
void budget_plan(struct checker *checker);

/* The sites of a record's accesses, less any shared ones that only repeat an earlier epoch's. */
static inline const index_list *checker_new_accesses(const struct checker *checker,
                                                     uint32_t record) {
    const struct plan_segment *segment = history_segment(checker->history, record);
    return checker->is_repeat[record] ? &segment->unshared : &segment->accesses;
}

/* checker.c: questions about an access. A site is the kernel's here, not the trace's. */

/* The first element whose slice holds an access, or NONE. */
uint32_t checker_element(const struct checker *checker, struct instance access);
/* The array that an access belongs to. This may add a tensor, and so move the trace's tensors. */
struct location checker_locate(struct checker *checker, struct instance access);
/* The position of an access. Its location must have a tensor. */
struct position checker_position(const struct checker *checker, struct instance access,
                                 struct location location);
/* A number that is the same for two sites on one line of source. */
uint64_t checker_line_key(const struct checker *checker, uint32_t site);
/* Whether a site is an access like the model, from the same line, as unrolling makes them. */
bool checker_is_copy(const struct checker *checker, uint32_t site, uint32_t model);
/* The byte offset of the one argument that an access's pointer comes from, or NONE. */
uint32_t checker_argument(const struct checker *checker, struct instance access);

static inline bool checker_is_load(const struct checker *checker, struct instance access) {
    return ptx_effect(history_instruction(checker->history, access)) == EFFECT_LOAD;
}

static inline const struct tensor *checker_tensor(const struct checker *checker, uint32_t tensor) {
    return &checker->trace->tensors.items[tensor];
}

/* unused_loads.c: whether no store, branch or call of a load's warp depends on what it read. */
bool load_is_unused(const struct history *history, struct instance load);

/* report.c: making a finding, and facts for it. */

/* Adds a finding about the launch. Its facts and places are for the caller to fill in, before it
 * adds another. */
struct finding *checker_add_finding(struct checker *checker, enum finding_kind kind,
                                    uint32_t element);
/* Adds an instance's line to a finding's places, unless it is NO_INSTANCE. */
void checker_add_place(struct checker *checker, struct finding *finding, struct instance instance,
                       const char *role);
void checker_add_host_place(struct checker *checker, struct finding *finding,
                            const struct call_site *call, const char *role);
void checker_add_launch_place(struct checker *checker, struct finding *finding);

/* A copy of a string that lives as long as the trace. */
const char *checker_keep(const struct checker *checker, const char *string);
/* Warps log in any order on a GPU, so a finding takes its example from the lowest thread. */
bool checker_is_lower_thread(const struct checker *checker, struct instance a, struct instance b);
struct thread_id checker_thread(const struct checker *checker, struct instance instance);
struct code_line checker_line(const struct checker *checker, struct instance instance);
struct thread_at_line checker_thread_at_line(const struct checker *checker,
                                             struct instance instance);
struct access_target checker_target(struct checker *checker, struct instance access);

/* How an access's index was computed. */
struct access_index {
    struct access_formula formula;
    struct instance loaded;  /* a load whose value is part of it, or NO_INSTANCE */
    struct instance scaled;  /* a product behind it on another line, or NO_INSTANCE */
    struct instance wrapped; /* an operation whose result didn't fit 32 bits, or NO_INSTANCE */
    int64_t exact;           /* then, the index that was meant */
};
struct access_index checker_access_index(struct checker *checker, struct instance access);

/* deadlocks.c: threads that wait at mbarriers for ever. */

/* The wait that a thread's last records keep trying, or NO_INSTANCE. */
struct instance deadlock_find_wait(const struct history *history, uint32_t logged_warp,
                                   uint32_t lane);
/* Whether a log that was cut short ends with nothing but such tries. */
bool deadlock_is_complete(const struct checker *checker);
/* Gives the hang of a block the waits that it is made of, and their places. */
void deadlock_explain(struct checker *checker, uint32_t slot, struct finding *hang);

/* Causes of a bad access that several checks look for. */

/* tests.c: the test of blockIdx against one number that let an instance run, or NO_INSTANCE. */
struct instance checker_find_choice_of_block(const struct checker *checker, struct instance at);
/* tests.c: adds a decision's line to a finding's places. Before it comes the line of a division
 * that rounded the test's bound down, if there is one. */
struct test_facts checker_blame_test(struct checker *checker, struct finding *finding,
                                     struct instance decision, const char *role);
/* indices.c: what slice_find_indices finds that is likeliest to be wrong, or null. This may add a
 * tensor, and so move the trace's tensors. */
const struct loaded_index *indices_find_suspect(struct checker *checker, struct instance access,
                                                struct instance branch);
/* wraps.c: adds a finding if the index wrapped, unless the trace has one such already. */
void wraps_report(struct checker *checker, struct instance access,
                  const struct access_index *index);
/* bounds.c: if the access is to dynamic shared memory, adds the launch to the finding's places. */
struct dynamic_shared_facts bounds_blame_dynamic_shared(struct checker *checker,
                                                        struct finding *finding,
                                                        struct instance access);
/* freed.c: if the access is to a freed allocation, makes the free the finding's first place and
 * returns that allocation. Otherwise returns null. */
const struct region *freed_blame_free(struct checker *checker, struct finding *finding,
                                      struct instance access);

#endif

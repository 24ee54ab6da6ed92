/* Which launches of a process are wanted, and what has come of each thing that was asked for. */
#ifndef SESSION_SELECTION_H
#define SESSION_SELECTION_H

#include "protocol/filter.h"
#include "session/launch_file.h"
#include "session/lookout.h"
#include "session/rerun.h"

/* A launch whose trace is kept. */
struct traced_launch {
    struct tracer tracer;
    /* The elements and checks that it is the answer to. A later launch may be a better one, and at
     * 0 the trace is dropped. */
    uint32_t uses;
    bool is_recording;  /* of the whole launch, which has no trace until it is sliced */
    bool is_only_saved; /* for trials; it has no trace at all */
    /* What the program's own launch left in each element of a tensor, as far as that was read. */
    VECTOR(uint64_t) real_values;

    /* For --save-launch: what has been captured of it, or else why that failed. Both may be null.
     */
    const struct launch_file *file;
    const char *unsaved;
};

/* One of the process's kernels, and what is still wanted of it. */
struct session_kernel {
    struct known_kernel known;
    bool is_seen;  /* its image has been looked at */
    bool is_named; /* -k names it, or there is no -k */
    bool has_failed_assertion;
    bool is_too_long_to_record;
    bool was_checked;
    struct traced_launch *checked; /* the launch in which it was, or null */
    uint64_t searched_shape; /* a hash of the extents that were last searched for a mismatch */
    struct lookout lookout;
};

/* Why a launch didn't hold an element. The user is told the last reason of the highest rank. */
enum miss_rank { MISS_UNUSABLE, MISS_MISFIT, MISS_DECLARED };

struct miss {
    enum miss_rank rank;
    size_t count; /* of launches with a reason of that rank */
    struct failure reason;
};

/* What has come of one --trace-elem. */
struct element_outcome {
    struct traced_launch *answer; /* or null */
    bool is_found; /* as against an answer that only says that a search found nothing wrong */
    bool is_lead;  /* the answer is a CHOICE_LEAD */
    struct miss miss;
};

struct selection {
    const struct options *options;
    const struct rerun *rerun; /* null in the program's first run */
    bool is_active;            /* false once nothing more can come of tracing */
    uint32_t final_launch;     /* as in struct launch_filter */
    int64_t named_count;       /* launches of named kernels so far */

    uint64_t recorded_bytes;

    struct element_outcome *elements;
    struct miss block_miss; /* of --trace-block */
};

/* What a launch is wanted for. */
struct goals {
    bool elements;
    bool block;
    bool assertions;
    bool rerun;
    bool recording;
    bool saving;
};

/* `process` is the ordinal of the process. The rerun may be null. */
void selection_start(struct pool *pool, struct selection *selection, const struct options *options,
                     const struct rerun *rerun, uint32_t process);

/* Call this once for each launch, in order. */
struct goals selection_find_goals(struct selection *selection, const struct launch *launch,
                                  const struct session_kernel *kernel);
/* A filter that holds every later launch which could have a goal, and a kernel's flags for it. */
struct launch_filter selection_filter(const struct selection *selection, uint32_t next_launch);
uint32_t selection_kernel_flags(const struct selection *selection,
                                const struct session_kernel *kernel);
/* A kernel's lookout, which is posted only if a NaN is all that it would be held for. */
struct lookout selection_lookout(const struct selection *selection,
                                 const struct session_kernel *kernel);
bool selection_has_all_elements(const struct selection *selection);
/* Whether a later launch may yet be the answer for one. */
bool selection_wants_elements(const struct selection *selection);

void miss_note(struct miss *miss, enum miss_rank rank, const char *reason);
/* Notes for every element that a kernel can't be traced. */
void selection_note_obstacle(struct selection *selection, const struct known_kernel *kernel,
                             enum miss_rank rank, const char *obstacle);

/* unmet.c: why an element or block that was asked for wasn't traced, or null. */
const char *selection_describe_unmet(struct pool *pool, const struct selection *selection,
                                     const struct timeline *timeline, bool has_traces);

#endif

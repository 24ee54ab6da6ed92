/* `tigertail run`: build, run the program with an agent inside it, and make a trace of each of its
 * processes. */
#ifndef CLI_RUN_H
#define CLI_RUN_H

#include "cli/cli.h"
#include "cli/input.h"
#include "cli/process.h"

/* A source, built with no optimisation. */
struct debug_build {
    pid_t process; /* 0 once it has ended */
    const char *path;
    const char *ptx; /* null until it has been read */
    struct ptx_module module;
};

struct run {
    struct pool *pool;
    struct options options;
    word_list words;    /* as typed */
    const char *folder; /* private, and removed at the end */
    bool uses_gpu;
    word_list command; /* the program and its arguments */
    double build_seconds;
    VECTOR(struct debug_build) debug_builds;
    pid_t reference_process; /* that serves --reference FILE.py:NAME, or 0 */

    bool is_replay;
    const struct launch_file *saved; /* that it plays, once that has been read */

    /* Of the program's first run. */
    struct program_input input;
    int status; /* as a shell would give it */
    int signal; /* that killed the program, or 0 */

    /* One for each run of the program. The traces point into their sessions. */
    VECTOR(struct server *) servers;
};

/* build.c: sets the command. */
bool run_build(struct run *run, struct failure *failure);

/* debug_build.c. The flags name the target, and then are the user's own. */
void debug_builds_start(struct run *run, const char *nvcc, word_list flags);
/* The PTX of a kernel's module as it is built for a debugger, or null. It may wait for that. */
const char *debug_builds_find(struct run *run, const char *symbol);
/* Gives each saved launch its own. */
void debug_builds_attach(struct run *run, struct trace *trace);
void debug_builds_stop(struct run *run);

/* reference.c */

/* Checks a reference that is a file, or starts to load one that is a function. */
bool references_prepare(struct run *run, struct failure *failure);
/* Fails if the function couldn't be loaded. */
bool references_await(struct run *run, struct failure *failure);
void references_stop(struct run *run);
/* The function's call for an element's output, or null. */
const struct reference_call *references_find_call(const struct session *session,
                                                  const struct trace *trace,
                                                  const struct element *element);
/* Compares each element that has such a call by its weights, and adds the findings. */
void references_judge(const struct run *run, const struct session *session, struct trace *trace);

/* program.c */

#define RERUN_DIFFERS                                                                              \
    "the program made other launches when it ran again, so it isn't repeatable and can't be "      \
    "followed"

/* Runs the program for the first time, and gives the server that holds its sessions; or null. */
const struct server *program_run(struct run *run, struct failure *failure);
/* Why the program can't be run again, as a clause that may follow "since"; or null. */
const char *program_forbids_rerun(const struct run *run);
/* Runs it again, to the end that it had the first time, with its output dropped. Gives the session
 * that stands for the `first`, or null. This fills in the rerun's process and final launch. */
const struct session *program_rerun(struct run *run, const struct session *first,
                                    struct rerun rerun, struct failure *failure);

/* operations.c. Each may run the program again. */

struct writer_walk;

struct framework_operation {
    const char *text; /* null if it wasn't found */
    const char *frames;
};

/* The walk must have ended at a copy of the hooks'. The kind is "nan", "infinity" or "index", and
 * only an index has bits. */
struct framework_operation operations_find(struct run *run, const struct session *session,
                                           const struct writer_walk *walk, const char *kind,
                                           uint64_t bits);
/* Goes on from a NaN that a search found among a kernel's inputs. */
void operations_explain_nan(struct run *run, const struct session *session, struct trace *trace);

/* first_nan.c */
void first_nan_note(const struct run *run, const struct session *session, struct trace *trace);

/* gather.c */

/* Makes the whole trace of a process. The session is null if no process used CUDA. */
bool gather_trace(struct run *run, const struct session *session, struct trace *trace,
                  struct failure *failure);
/* Adds a traced launch to a trace that lists it, or all of a session's. In a rerun, a launch that
 * differs from the one that is listed is left out. */
bool gather_lists_launch(const struct trace *trace, const struct traced_launch *traced);
void gather_traced_launch(const struct traced_launch *traced, struct trace *trace);
void gather_traced_launches(const struct session *session, struct trace *trace);
/* Why an element or block that was asked for wasn't traced, or null. */
const char *gather_unmet(const struct run *run, const struct session *session);

/* failures.c: names the launch that failed, running the program again for the evidence. */
void failures_explain(struct run *run, const struct session *session, struct trace *trace);
/* stream_races.c */
void stream_races_find(struct run *run, const struct session *session, struct trace *trace);
/* stale_output.c: the slices must not have been followed into earlier launches yet. */
void stale_outputs_find(const struct session *session, struct trace *trace);
/* Once they have, this does the same for the sums of those launches. */
void stale_sums_find(const struct session *session, struct trace *trace);
/* memset_value.c */
void memset_values_find(const struct run *run, const struct session *session, struct trace *trace);
/* folded_constants.c: the findings must not have been ranked yet. */
void folded_constants_find(struct run *run, const struct session *session, struct trace *trace);
/* shared_aliases.c, short_loops.c and unset_variables.c: likewise. */
void shared_aliases_find(struct run *run, const struct session *session, struct trace *trace);
void short_loops_find(struct run *run, const struct session *session, struct trace *trace);
void unset_variables_find(struct run *run, const struct session *session, struct trace *trace);
/* bad_index.c: likewise. It may run the program again. */
void bad_index_find(struct run *run, const struct session *session, struct trace *trace);
/* follow.c */
void follow_slices(struct run *run, const struct session *session, struct trace *trace);

/* callers.c: finds the source lines of the trace's host calls. */
void callers_resolve(struct trace *trace);
/* "file.cu:12" for some frames, or null. */
const char *callers_place(struct pool *pool, const char *frames);
/* Whether a call is a copy by which the hooks give the CPU backend one of PyTorch's tensors. */
bool callers_is_mirroring(const char *frames);
/* The same frames, such that they need no file of this machine. This adds their source files to a
 * trace. `kernel` is the name of the one that the call launched, or null. */
const char *callers_portable(struct trace *trace, const char *frames, const char *kernel);

/* origins.c */

/* The flag for nvcc that the next function needs, or null if the build can't be given it. */
const char *origins_flag(const struct run *run);
/* Finds where the host makes each launch's values. The host's calls must have their lines. */
void origins_find(const struct run *run, struct trace *trace);

/* save_launch.c: the first refuses a bad --save-launch before the program runs. */
bool save_launch_check(const struct run *run, struct failure *failure);
bool save_launch_write(struct run *run, const struct session *session, const struct trace *trace,
                       struct failure *failure);

/* replay.c */

/* Reads the file that the options name, and adds those of its own. */
bool replay_load(struct run *run, struct failure *failure);
/* In place of run_build and program_run. */
const struct server *replay_play(struct run *run, struct failure *failure);
/* Gives a gap to each slice that reads what the file lacks, and adds its races between streams. */
void replay_amend_trace(const struct run *run, struct trace *trace);
/* Gives a finding the words and places that the file has for its value. False if it has none. */
bool replay_recall_finding(const struct run *run, struct trace *trace, struct finding *finding);
/* Adds the origins of the launch's values, which took the program's source to find. */
void replay_recall_origins(const struct run *run, struct trace *trace);

/* output.c */

/* The path of a file in the same folder. It can't be taken for one of SQLite's special names. */
const char *output_sibling(struct pool *pool, const char *path, const char *name);
bool output_check(const struct run *run, struct failure *failure);
const char *output_path(const struct run *run, int64_t process, bool is_first);
/* The draft may be null. */
bool output_save(const struct run *run, const char *path, const struct trace *trace,
                 struct draft *draft, struct failure *failure);

#endif

/* Traces one launch: runs its passes, and makes a trace of their log.
 *
 * The caller opens a tracer, declares the tensors and chooses the elements, and then has it run.
 * All of that needs the launch to be held. What is left after that, if anything, doesn't: see
 * tracer_finish. */
#ifndef TRACER_TRACER_H
#define TRACER_TRACER_H

#include "check/check.h"
#include "protocol/lookout.h"
#include "reference/function.h"
#include "reference/reference.h"
#include "request/array.h"
#include "request/options.h"
#include "tracer/catalog.h"
#include "tracer/description.h"
#include "tracer/wanted.h"

/* Where in the host's code a CUDA call was made. agent/call_sites.c describes the text. */
struct call_site {
    const char *frames;
};

/* What a tracer is opened with. It keeps a copy of the launch; the rest must outlive it. */
struct tracer_setup {
    const struct options *options;
    struct known_kernel *kernel;
    const struct launch *launch;
    const struct call_site *call;     /* may be null */
    const source_list *saved_sources; /* as in struct trace */

    struct backend *backend;
    struct pass_buffers *spare_buffers;
    double timeout;
    volatile sig_atomic_t *interrupted;
};

struct tracer {
    struct pool pool;
    const struct options *options;
    const struct known_kernel *kernel;
    const struct call_site *call;

    struct launch launch;
    /* The caller fills these before it opens the tracer. What a pass finds is added to them alone.
     * So it is forgotten with the launch, and can't outlive its module or its context. */
    struct regions regions;
    struct replay replay;

    /* The launch, its arguments and declared tensors, and the elements to trace. */
    struct trace plan;
    VECTOR(struct ptx_origins) origins; /* of each declared tensor's pointer */
    bool may_be_unwritten;              /* the elements are only looked for here */
    unsigned excused; /* as in struct lookout. The caller sets it, and a search adds to it */
    bool has_block;
    uint64_t block; /* one to check as well */

    VECTOR(struct mismatch_facts) mismatches; /* of each output that differs from --reference */
    VECTOR(struct reference_call) reference_calls; /* for each output that a function gave */

    struct wanted_output wanted;
    uint64_t saved_bytes; /* of the memory that is saved with the launch */

    struct pass_result watch;
    bool is_hung;
    bool is_misdeclared;

    /* These two are renewed as the slice widens. */
    struct pool log_pool;
    struct pool slice_pool;
    struct pool scratch_pool;
    VECTOR(struct pool) earlier_slice_pools; /* of a recording that has been sliced before */

    struct round *unfinished; /* what is left for tracer_finish, or null */
    struct trace trace;       /* the result */
};

/* tracer.c. The rest of the tracer must be zeroed. It is to be closed and released even if this
 * fails. */
bool tracer_open(struct tracer *tracer, const struct tracer_setup *setup, struct failure *failure);
/* Gives the program its memory back. If this fails, that memory is not as the program left it. */
bool tracer_close(struct tracer *tracer, struct failure *failure);
/* Frees all but what the trace points to. */
void tracer_trim(struct tracer *tracer);
void tracer_release(struct tracer *tracer);

/* The bytes that one log may take. */
uint64_t tracer_log_limit(const struct options *options);
/* Says what is going on, for the command to show if it takes long. */
void tracer_announce(const struct tracer *tracer, const char *stage);
/* The addresses of the elements, sorted and apart. */
range_list tracer_addresses(struct tracer *tracer);
/* Runs a watch pass. */
bool tracer_watch(struct tracer *tracer, struct pass_request request, struct pass_result *result,
                  struct failure *failure);
/* Adds the values that the launch leaves in its outputs to the plan. */
bool tracer_save_outputs(struct tracer *tracer, struct failure *failure);

/* rounds.c: records, slices and checks, widening as needed. It stops after the last pass if it can
 * tell by then that there will be no other, and leaves the rest `unfinished`. */
bool tracer_run(struct tracer *tracer, struct failure *failure);
/* Does that rest. It uses no device, so it may run after tracer_close, and on any thread. */
void tracer_finish(struct tracer *tracer);
/* Its two halves. The first says whether the second will leave the events and edges alone, as it
 * does unless an assertion may have failed. */
bool tracer_slice(struct tracer *tracer);
void tracer_check(struct tracer *tracer);

/* assemble.c: a trace of the launch with no slices: its place, arguments, tensors and memory. */
struct trace tracer_outline(struct pool *pool, const struct tracer *tracer);

/* save.c: adds the launch itself to the plan, if it is small and its memory fits in `room`. */
bool tracer_save_launch(struct tracer *tracer, uint64_t room, struct failure *failure);
/* Adds to `saved` the variables that the kernel names, without their bytes. */
void tracer_list_variables(struct tracer *tracer, struct saved_launch *saved);
/* Adds those and all that pointers lead to, with their bytes. False if that is over `limit`. */
bool tracer_read_reachable(struct tracer *tracer, uint64_t limit, struct saved_launch *saved);

/* wanted.c: adds as elements those of some values that concern this launch. */
void tracer_add_wanted_values(struct tracer *tracer, const struct wanted_value *values,
                              size_t count);

/* recording.c: in place of tracer_run, records the whole of a launch that is small. `*size` is the
 * memory that the recording takes, or 0 if it proved too large after all. */
bool tracer_may_record(const struct launch_shape *shape);
bool tracer_record(struct tracer *tracer, uint64_t *size, struct failure *failure);
/* Makes a new trace, of some values. This uses no device, and may be done again until the trim. */
void tracer_slice_recording(struct tracer *tracer, const struct wanted_value *values, size_t count);

/* lines.c: gives an access that the optimiser moved its own line back. */
void lines_correct(struct tracer *tracer);

/* arguments.c: adds the launch's arguments to the plan, with their names from the source. */
bool arguments_describe(struct tracer *tracer, struct failure *failure);

/* tensors.c: adds the tensors of the macros, of --tensor and of the launch's description. `*miss`
 * is set if these don't fit the launch, which is no error while another launch may. */
bool tensors_declare(struct tracer *tracer, const char **miss, struct failure *failure);
/* Adds a tensor of global memory, and returns its index. `origins` may be null. */
uint32_t tensors_add(struct tracer *tracer, struct tensor tensor,
                     const struct ptx_origins *origins);
/* A tensor whose first extent, if that is unknown, is all that its allocation holds. */
struct tensor tensors_bounded(const struct tracer *tracer, const struct tensor *tensor);
/* The addresses from its first element to its last, as far as its allocation goes. */
struct pass_range tensors_range(const struct tracer *tracer, const struct tensor *tensor);

/* outputs.c: says which of the declared tensors are outputs. */
bool outputs_mark(struct tracer *tracer, struct failure *failure);

enum choice {
    CHOICE_MISSED,       /* the launch has no such element */
    CHOICE_FOUND,        /* it has */
    CHOICE_LEAD,         /* a search for a NaN found only an infinity that was an input */
    CHOICE_NOTHING_WRONG /* a search for a NaN or a mismatch found none */
};

/* elements.c: adds the elements that a spec names, or says in `*miss` why there are none. */
bool elements_choose(struct tracer *tracer, const struct element_spec *spec, enum choice *choice,
                     const char **miss, struct failure *failure);
/* Whether the launch has the output that a spec is about. */
bool elements_have_output(const struct tracer *tracer, const struct element_spec *spec);
/* Adds the value at a byte offset from a tensor's base, unless the plan has it. */
void elements_add(struct tracer *tracer, uint32_t tensor, int64_t offset);
/* Whether a tensor has the extents that --shape gives, if it gives any. */
bool elements_fit_shape(const struct options *options, const struct tensor *tensor);

/* Which of a tensor's values the launch stores to. */
struct coverage {
    const uint32_t *bits; /* one for each value, or null if the pass didn't finish */
    int64_t start;        /* the byte offset that the first bit stands for */
    unsigned shift;       /* the log2 of a value's size */
    bool is_overwritten;  /* some value is stored to more than once */
};

/* search.c. An index counts a tensor's values in row-major order, with the parts of an element side
 * by side. The tensor's extents must all be known. */
bool search_read(struct tracer *tracer, const struct tensor *tensor, struct array *array,
                 struct failure *failure);
struct position search_position(const struct tensor *tensor, uint64_t index);
bool search_coverage(struct tracer *tracer, const struct tensor *tensor, struct coverage *coverage,
                     struct failure *failure);
bool coverage_has(const struct coverage *coverage, int64_t offset);
/* Whether any value is stored to. `end` is where the tensor's span ends. */
bool coverage_has_any(const struct coverage *coverage, int64_t end);

/* not_finite.c: declares the floats that a kernel with no tensors stores, if `nan` needs that. */
void not_finite_infer_outputs(struct tracer *tracer);
/* Adds the element that `nan` stands for among some outputs of floats, if there is one. */
bool not_finite_choose(struct tracer *tracer, index_list outputs, enum choice *choice,
                       struct failure *failure);

/* mismatch.c: compares an output with --reference or --expect. The index is the worst value's, even
 * if that is within the tolerance. `*miss` starts as null, and is set if the reference doesn't fit.
 */
bool mismatch_search(struct tracer *tracer, uint32_t output, uint64_t *index, bool *is_wrong,
                     const char **miss, struct failure *failure);
/* Adds a finding to the trace for each output that was found to differ from --reference. */
void mismatch_report(struct tracer *tracer);

/* function.c: as reference_load, for a reference that is a function. */
bool function_find_output(struct tracer *tracer, uint32_t output, struct reference *reference,
                          struct failure *failure);

/* missing_store.c: learns why nothing writes an element, and which block comes nearest. */
bool missing_store_probe(struct tracer *tracer, struct missing_store *missing_store,
                         uint64_t *nearest_block, struct failure *failure);

#endif

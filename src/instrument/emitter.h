/* The state that the parts of the rewriter share, and the pieces of code that they all emit.
 *
 * The kernel's own registers are printed as %t0, %t1 and so on. Each function also gets these:
 *
 *   %tt_test, %tt_other      predicates; the first says whether to take the slow path
 *   %tt_address              the address of the access that is being checked
 *   %tt_low                  its low 32 bits
 *   %tt_limit                a 32-bit temporary, for the end of shared memory
 *   %tt_start, %tt_span      64-bit temporaries
 *   %tt_word, %tt_half       32-bit and 16-bit temporaries
 *   %tt_turns                counts backward branches, to poll now and then
 *   %tt_lowest, %tt_highest  the range of the thread's global stores in this function
 *
 * emit_log.c and emit_screening.c list those that other copies add. */
#ifndef INSTRUMENT_EMITTER_H
#define INSTRUMENT_EMITTER_H

#include "instrument/instrument.h"
#include "ptx/print.h"

struct screening_emitter {
    bool *is_covered;         /* for each site: an earlier test has covered its access */
    uint32_t *variable_words; /* for each variable: the thread's word for its address, or NONE */
    bool shares_registers;    /* the hash and the epoch are kept among the thread's words */
    bool exits_in_callee;
};

struct emitter {
    struct pool *pool;
    const struct instrument_request *request;
    const struct ptx_kernel *kernel;
    struct instrumented *result;
    struct text *out;

    const char *table_space;     /* "const" or "global" */
    bool runs_other_blocks;      /* so a record copy also has threads that log nothing */
    bool has_generic_parameters; /* the kernel takes the address of a __grid_constant__ */

    /* For each site. */
    const bool *is_kept;        /* in a lean watch copy; null if all are */
    const bool *is_alike;       /* likewise; null if every block checks every access */
    const bool *ends_declaring; /* it is the first from which no declaration can be reached */
    bool *is_checked;           /* an earlier check has covered its access */
    uint32_t *store_routines;   /* the number of the routine that tests it, or NONE */

    const struct plan_segment *segment; /* being emitted; null in a watch copy */
    struct screening_emitter screening;
    uint32_t label_count;
};

#define EMIT(emitter, ...) text_add((emitter)->out, __VA_ARGS__)

/* emitter.c */

enum { MAX_ROUTINE_ARGUMENTS = 6 };

struct routine_argument {
    unsigned bits;
    const char *operand;
};

/* A call to the routine of ring.cu whose name is __tt_ and then `name`. */
struct routine_call {
    const char *name;
    const char *condition; /* a predicate register, or null to call always */
    struct routine_argument arguments[MAX_ROUTINE_ARGUMENTS];
    unsigned result_size;    /* in bytes; 0 if the routine returns nothing */
    const char *read_result; /* code that reads [tt_result], or null */
};

/* Declares those that are listed above. */
void emit_registers(struct emitter *emitter);
void emit_call(struct emitter *emitter, struct routine_call call);
/* Branches over the code up to emit_skip_end, unless a predicate holds. Returns the label. */
uint32_t emit_skip_unless(struct emitter *emitter, const char *predicate);
void emit_skip_end(struct emitter *emitter, uint32_t label);

void emit_table_load(struct emitter *emitter, const char *target, uint32_t word);
/* Sets %tt_test to whether a word of the table is nonzero. */
void emit_table_test(struct emitter *emitter, uint32_t word);
/* Gives a predicate a value in the threads that an instruction's guard turns away. */
void emit_if_guard_fails(struct emitter *emitter, const struct ptx_instruction *instruction,
                         const char *predicate, bool value);

static inline bool origins_share_window(struct ptx_origin a, struct ptx_origin b) {
    return a.kind == b.kind && a.index == b.index;
}

/* An origin's window, which is made if need be. The pointer lasts until the next call. */
struct instrument_window *emitter_window(struct emitter *emitter, struct ptx_origin origin,
                                         bool is_for_stores);

/* emit_sites.c */

/* An instruction with the checks before it, and the logging of its results after it. */
void emit_site(struct emitter *emitter, uint32_t site);
/* Only the instruction, or what stands in for it. */
void emit_instruction(struct emitter *emitter, uint32_t site);

/* emit_checks.c */

/* Sets %tt_address. */
void emit_address(struct emitter *emitter, const struct ptx_instruction *access);
/* An unrolled loop makes many accesses at fixed offsets from one register, and one check serves
 * them all. Marks those that follow a site, and returns how far past its address they reach. */
int64_t emitter_cover_neighbours(const struct emitter *emitter, uint32_t site, bool *is_covered);

/* Sets %tt_checks_alike, which says whether this block checks the accesses that all make. */
void emit_checks_entry(struct emitter *emitter);
/* The checks of a global or generic access, once its address is set. `access` stands for the site's
 * instruction, and the operand `description` holds its PASS_ACCESS. */
void emit_global_tests(struct emitter *emitter, uint32_t site, const struct ptx_instruction *access,
                       const char *description);
/* After the checks of a global store, %tt_test says whether to hold it back. */
void emit_access_checks(struct emitter *emitter, uint32_t site);
/* If %tt_test is set, goes to the handler, which is at the end of each function. */
void emit_fault(struct emitter *emitter, uint32_t site);
void emit_fault_handler(struct emitter *emitter);

/* store_routines.c */

/* Fills `store_routines`, and gives the routines' text, which belongs in the prelude. */
const char *store_routines_define(struct emitter *emitter);
/* In place of emit_global_tests. */
void emit_store_routine_call(struct emitter *emitter, uint32_t site, const char *description);

/* emit_log.c */

void emit_log_entry(struct emitter *emitter);
/* Starts the record of the present segment. */
void emit_log_open(struct emitter *emitter);
void emit_log_operands(struct emitter *emitter, uint32_t site);
void emit_log_results(struct emitter *emitter, uint32_t site);
/* Emits and logs an instruction whose result can't be read without changing it, if the site has
 * one. Says whether it did. */
bool emit_log_twin(struct emitter *emitter, uint32_t site);

/* emit_markers.c */

const bool *markers_find_ends_of_declaring(struct pool *pool, const struct ptx_facts *facts);
/* Reports the tensor's declaration or the failed TT_ASSERT that ends at a site, if one does. */
void emit_marker_reports(struct emitter *emitter, uint32_t site);

/* emit_screening.c */

void screening_start(struct emitter *emitter);
void emit_screening_entry(struct emitter *emitter, uint32_t function);
void emit_screening_before(struct emitter *emitter, uint32_t site);
void emit_screening_after(struct emitter *emitter, uint32_t site);
/* Reports what a function has seen, before an instruction that leaves it. */
void emit_screening_leave(struct emitter *emitter, const struct ptx_instruction *leave);

/* alike.c */

/* For each site of a kernel that has a skeleton, whether it makes the same accesses in all blocks.
 */
const bool *alike_find_accesses(struct pool *pool, const struct ptx_facts *facts);

/* skeleton.c */

/* The sites that a lean watch copy keeps, or null if the kernel can't have one. */
const bool *skeleton_find(struct pool *pool, const struct instrument_request *request);

#endif

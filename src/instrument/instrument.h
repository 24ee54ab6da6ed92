/* Rewrites a kernel into a copy that a pass can run.
 *
 * A copy checks each access before it makes it, so that a wild one ends its thread instead of the
 * context, and so that each store can be undone. It reports stores to watched addresses, polls for
 * an abort in every loop, and prints nothing. A watch copy can also stop after the tensors'
 * declarations, having reported them. A record copy logs what a plan asks for. A screening copy is
 * a watch copy that also makes the tests of screening.h.
 *
 * Whatever is rare is a call to a routine of trace/ring.cu. The code in line is only the test of
 * whether to make the call. */
#ifndef INSTRUMENT_INSTRUMENT_H
#define INSTRUMENT_INSTRUMENT_H

#include "instrument/effects.h"
#include "instrument/plan.h"
#include "instrument/screening.h"

/* The variables of an instrumented module that the host reads and writes. */
#define INSTRUMENT_STATE "__tt_state"       /* a struct pass_state */
#define INSTRUMENT_TABLE "__tt_table"       /* 64-bit words that stay fixed in a pass */
#define INSTRUMENT_DECLARED "__tt_declared" /* a struct pass_declared for each word of a marker */
#define INSTRUMENT_FAILED "__tt_assertions" /* a struct pass_assertion for each annotation */
#define INSTRUMENT_SCREEN "__tt_screen"     /* a struct screen_state, in a screening copy */

/* The first words of the table. A screening copy then has the start and size of each of its arrays.
 * The windows come last. */
enum instrument_table_word {
    TABLE_WATCH_START, /* the range in which a watched store may start */
    TABLE_WATCH_SPAN,
    TABLE_SHARED_LIMIT,
    TABLE_DECLARING, /* threads end after their last declaration */
    TABLE_UNDOING,   /* the launch only puts back what the undo table holds */
    TABLE_ZERO,      /* a zero that ptxas can't fold away */
    TABLE_FIXED_WORDS
};

/* A window is a range in which accesses through one argument or variable need no further check.
 * Stores have windows of their own, which lie in memory that is saved. */
struct instrument_window {
    struct ptx_origin origin;
    uint32_t word; /* of the table, for its start; the next one holds its span */
    bool is_for_stores;
    unsigned widest_store; /* in bytes */
};

struct instrument_request {
    const struct ptx_facts *facts;
    const struct plan *plan;           /* null for a watch copy */
    const struct screening *screening; /* null but for a screening copy */
    const bool *is_pointer;            /* for each byte offset among the arguments */
    /* For each variable: whether the copy uses the program's own, in place of a new one. Such a
     * variable has a window, which starts at its address. */
    const bool *is_borrowed;
    bool may_be_lean;
};

/* A copy can be lean if none of the kernel's addresses or branches depends on data. */
enum copy_kind {
    COPY_WATCH,
    COPY_RECORD,
    COPY_LEAN_WATCH,  /* computes only addresses, and stores nothing */
    COPY_LEAN_RECORD, /* checks nothing, since a watch pass has shown its accesses to be safe */
};

struct instrumented {
    const char *ptx;
    enum copy_kind kind;
    bool can_spare_blocks; /* see pass_state.spares_blocks */
    uint32_t table_words;
    uint32_t thread_words; /* of global memory, that a screening copy needs for each thread */
    VECTOR(struct instrument_window) windows;
};

static inline bool instrumented_is_lean(const struct instrumented *code) {
    return code->kind == COPY_LEAN_WATCH || code->kind == COPY_LEAN_RECORD;
}

void instrument_kernel(struct pool *pool, const struct instrument_request *request,
                       struct instrumented *result);

/* Whether a thread may write global memory before its last declaration. */
bool instrument_stores_while_declaring(struct pool *pool, const struct ptx_facts *facts);

#endif

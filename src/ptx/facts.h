/* What can be known about a kernel without running it. */
#ifndef PTX_FACTS_H
#define PTX_FACTS_H

#include "ptx/ptx.h"

enum { MARKER_MAX_RANK = 4 };

/* A tensor's declaration leaves a marker in the PTX: a mov for each of these words, as tigertail.h
 * lays them out. */
enum marker_word {
    MARKER_IS_OUTPUT,
    MARKER_NAME,
    MARKER_TYPE,
    MARKER_BASE,
    MARKER_RANK,
    MARKER_EXTENTS,
    MARKER_STRIDES = MARKER_EXTENTS + MARKER_MAX_RANK,
    MARKER_WORDS = MARKER_STRIDES + MARKER_MAX_RANK
};

struct ptx_marker {
    const char *name;
    bool is_output;
    uint32_t site; /* its words are the sources of the movs from here on */
};

struct ptx_annotation_operand {
    uint32_t site;
    enum type type;
};

typedef VECTOR(struct ptx_annotation_operand) ptx_annotation_operands;

/* A TT_VALUE or TT_ASSERT. An assertion's site is reached only when it fails. */
struct ptx_annotation {
    const char *text; /* the label; or the condition, a newline and the format */
    bool is_assertion;
    uint32_t site;
    ptx_annotation_operands operands; /* each is the source of a mov */
};

/* Where a pointer may have come from. */
enum origin_kind {
    ORIGIN_ARGUMENT, /* index: a byte offset among the kernel's arguments */
    ORIGIN_VARIABLE, /* index: the variable; offset: where one array starts in a local depot */
};

struct ptx_origin {
    enum origin_kind kind;
    uint32_t index;
    uint32_t offset; /* or NONE */
};

enum { MAX_ORIGINS = 6 };

/* An argument that is added to a pointer looks like one until its value is known, so a register
 * has a set of origins. With too many, or one that can't be seen, it is unknown. */
struct ptx_origins {
    bool unknown;
    uint8_t count;
    struct ptx_origin items[MAX_ORIGINS];
};

/* A branch that decides whether a block runs: one that the block is control dependent on. */
struct ptx_decider {
    uint32_t site;
    bool when_taken; /* the outcome that leads to the block */
};

/* A basic block. */
struct ptx_block {
    uint32_t first; /* its sites, from the first to just past the last */
    uint32_t end;
    index_list successors; /* blocks; where a branch leads comes before where it falls through */
    VECTOR(struct ptx_decider) deciders;
};

struct ptx_facts {
    const struct ptx_kernel *kernel;
    index_list *definitions;     /* for each register: the sites that write it */
    struct ptx_origins *origins; /* for each register */

    VECTOR(struct ptx_marker) markers;
    VECTOR(struct ptx_annotation) annotations;

    bool *is_target;    /* for each site: whether it is a label that a branch can reach */
    uint32_t *block_of; /* for each site */
    VECTOR(struct ptx_block) blocks; /* the last is empty, and stands for having left a function */

    index_list
        collectives; /* the sites of the shuffles, votes and their like that the user wrote */
};

/* The kernel must be normalised. */
bool ptx_gather_facts(struct pool *pool, const struct ptx_kernel *kernel, struct ptx_facts *facts,
                      struct failure *failure);

/* The only instruction that writes an operand's register, or null. */
const struct ptx_instruction *ptx_sole_definition(const struct ptx_facts *facts,
                                                  const struct ptx_operand *operand);

/* Whether an operand is a literal, or a copy of one. */
bool ptx_constant(const struct ptx_facts *facts, const struct ptx_operand *operand, int64_t *value);

/* The string literal whose address an operand holds, or null. */
const char *ptx_string(struct pool *pool, const struct ptx_facts *facts,
                       const struct ptx_operand *operand);

/* The offset among the kernel's arguments that a load reads, or NONE. */
uint32_t ptx_argument_offset(const struct ptx_facts *facts, const struct ptx_instruction *load);

/* The origins of an access's pointer. */
const struct ptx_origins *ptx_access_origins(const struct ptx_facts *facts, uint32_t site);

/* For each site, whether control can pass from it to one of the `goals`, itself included. Calls
 * and returns are followed loosely: the answer errs toward yes. */
bool *ptx_sites_reaching(struct pool *pool, const struct ptx_facts *facts, const bool *goals);

/* collectives.c */

/* The lanes that one waits for at a collective. PTX leaves it undefined what happens to a lane that
 * isn't in its own mask, so that one is taken to meet no other. */
static inline uint32_t ptx_members(uint32_t mask, uint32_t lane) {
    return mask >> lane & 1 ? mask : 1U << lane;
}

/* Whether lanes that wait at two instructions meet, if they give the same mask. */
bool ptx_same_collective(const struct ptx_instruction *a, const struct ptx_instruction *b);
/* Whether some lanes may well be at one site while those that they meet are at another, as in the
 * two arms of a test. A collective that every thread executes is taken to meet only itself. */
bool ptx_are_partners(const struct ptx_facts *facts, uint32_t a, uint32_t b);

/* The steps of ptx_gather_facts, in flow.c, collectives.c, origins.c and markers.c. */
void ptx_find_collectives(struct pool *pool, struct ptx_facts *facts);
void ptx_find_flow(struct pool *pool, struct ptx_facts *facts);
void ptx_find_origins(struct pool *pool, struct ptx_facts *facts);
void ptx_find_annotations(struct pool *pool, struct ptx_facts *facts);
bool ptx_find_markers(struct pool *pool, struct ptx_facts *facts, struct failure *failure);

#endif

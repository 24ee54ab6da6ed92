/* Chooses a vector routine for an op. */
#include "executor/machine.h"

#define MAYBE_UNUSED __attribute__((unused))
#define INLINE static inline __attribute__((always_inline))

/* Rows are read as whichever type an instruction names. */
typedef uint32_t __attribute__((may_alias)) u32;
typedef int32_t __attribute__((may_alias)) s32;
typedef uint64_t __attribute__((may_alias)) u64;
typedef int64_t __attribute__((may_alias)) s64;
typedef float __attribute__((may_alias)) f32;
typedef double __attribute__((may_alias)) f64;

#define FOUR_BITS(first) 1U << (first), 2U << (first), 4U << (first), 8U << (first)
static const uint32_t lane_bits[WARP_SIZE] = {FOUR_BITS(0),  FOUR_BITS(4),  FOUR_BITS(8),
                                              FOUR_BITS(12), FOUR_BITS(16), FOUR_BITS(20),
                                              FOUR_BITS(24), FOUR_BITS(28)};

#define COMMIT(type)                                                                               \
    INLINE void commit_##type(type *restrict row, const type *restrict values, uint32_t lanes) {   \
        if (lanes == ALL_LANES) {                                                                  \
            for (uint32_t lane = 0; lane < WARP_SIZE; lane++)                                      \
                row[lane] = values[lane];                                                          \
            return;                                                                                \
        }                                                                                          \
        for (uint32_t lane = 0; lane < WARP_SIZE; lane++) {                                        \
            type chosen = lanes & lane_bits[lane] ? (type)-1 : 0;                                  \
            row[lane] = (values[lane] & chosen) | (row[lane] & ~chosen);                           \
        }                                                                                          \
    }
COMMIT(u32) // NOLINT(bugprone-macro-parentheses)
COMMIT(u64) // NOLINT(bugprone-macro-parentheses)

INLINE void commit_mask(struct warp *warp, const struct op *op, uint32_t mask, uint32_t lanes) {
    u32 *row = row_lanes(warp, op->result);
    *row = (mask & lanes) | (*row & ~lanes);
}

INLINE void commit_comparison(struct warp *warp, const struct op *op, uint32_t mask,
                              uint32_t lanes) {
    if (ptx_has(op->instruction, MOD_AND))
        mask &= row_mask(warp, op->in[2]);
    else if (ptx_has(op->instruction, MOD_OR))
        mask |= row_mask(warp, op->in[2]);
    commit_mask(warp, op, mask, lanes);
}

INLINE uint32_t canonical(float value) {
    return __builtin_isnan(value) ? 0x7fffffff : float_bits(value);
}

#define NAME(name) name##_portable
#define TARGET
#include "executor/lanes.inc"
#undef NAME
#undef TARGET

#ifdef __x86_64__
#define NAME(name) name##_avx2
#define TARGET __attribute__((target("avx2,fma")))
#include "executor/lanes.inc"
#endif

static op_routine *best(size_t index) {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return routines_avx2[index];
#endif
    return routines_portable[index];
}

static const char *const forms[] = {
#define LANES(name, mnemonics, ...) " " mnemonics " ",
#include "executor/lanes.def"
#undef LANES
};

static bool has_size(struct row row, enum type type) {
    return row.size == (type == TYPE_PRED ? 0 : type_size(type));
}

static bool loads_shared_words(const struct op *op) {
    bool fits = op->run == run_load && op->space == SPACE_SHARED && !op->is_strong &&
                op->in[0].size == 4 && type_size(op->instruction->type) == 4;
    for (uint32_t i = 0; i < op->part_count; i++)
        fits &= op->parts[i].size == 4;
    return fits;
}

op_routine *lanes_routine(const struct op *op) {
    const struct ptx_instruction *instruction = op->instruction;
    if (loads_shared_words(op))
        return best(COUNT_OF(forms));
    if (op->run != run_evaluate || op->part_count > 1 ||
        !has_size(op->result, ptx_operand_type(instruction, 0)))
        return NULL;
    for (uint32_t i = 1; i < instruction->operand_count; i++)
        if (!has_size(op->in[i - 1], ptx_operand_type(instruction, i)))
            return NULL;

    char form[40] = " ";
    strncat(form, instruction->mnemonic, sizeof form - 3);
    char *combiner = instruction->opcode != OP_SETP  ? NULL
                     : ptx_has(instruction, MOD_AND) ? strstr(form, ".and.")
                                                     : strstr(form, ".or.");
    if (combiner)
        memmove(combiner, strchr(combiner + 1, '.'), strlen(strchr(combiner + 1, '.')) + 1);
    strncat(form, " ", 2);
    for (size_t i = 0; i < COUNT_OF(forms); i++)
        if (strstr(forms[i], form))
            return best(i);
    return NULL;
}

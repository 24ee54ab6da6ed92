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

/* False if a lane's access is outside shared memory, or misaligned. */
INLINE bool find_shared_words(const struct warp *warp, const struct op *op, uint32_t lanes,
                              const u32 *restrict bases, u32 *restrict words) {
    u32 highest = 0, low_bits = 0, size = 4 * op->part_count;
    for (uint32_t lane = 0; lane < WARP_SIZE; lane++) {
        u32 address = (bases[lane] + (u32)op->offset) & (lanes & lane_bits[lane] ? UINT32_MAX : 0);
        highest = MAX(highest, address);
        low_bits |= address;
        words[lane] = address / 4;
    }
    return highest <= warp->block->shared_limit - size && !(low_bits & (size - 1));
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

/* The routines that follow those of lanes.def. */
enum access_routine { LOAD_SHARED, STORE_SHARED, LOAD_GLOBAL, LOAD_FIXED, NO_ROUTINE };

static enum access_routine access_routine(const struct op *op) {
    unsigned size = type_size(op->instruction->type);
    bool fits = (op->run == run_load || op->run == run_store) && !op->is_strong,
         loads = op->run == run_load;
    for (uint32_t i = 0; fits && i < op->part_count; i++)
        fits = op->parts[i].size == size;
    if (fits && size == 4 && op->space == SPACE_SHARED && op->in[0].size == 4)
        return loads ? LOAD_SHARED : STORE_SHARED;
    if (fits && loads && size == 4 && op->space == SPACE_GLOBAL && op->in[0].size == 8)
        return LOAD_GLOBAL;
    return fits && loads && size == 8 && op->part_count == 1 && op->space == SPACE_CONST &&
                   op->in[0].size == 8
               ? LOAD_FIXED
               : NO_ROUTINE;
}

op_routine *lanes_routine(const struct op *op) {
    const struct ptx_instruction *instruction = op->instruction;
    enum access_routine access = access_routine(op);
    if (access != NO_ROUTINE)
        return best(COUNT_OF(forms) + access);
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

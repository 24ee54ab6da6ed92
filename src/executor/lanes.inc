/* Routines that take all 32 lanes at once, in loops that the compiler turns into vector code.
 * lanes.c includes this once for each instruction set, with NAME and TARGET defined. */

#define ROUTINE(name) TARGET static void NAME(name)(struct warp *warp, const struct op *op, uint32_t lanes)

#define LANEWISE(name, result_type, a_type, b_type, c_type, expression) \
    ROUTINE(name) { \
        const a_type *as = row_lanes(warp, op->in[0]); \
        const b_type *bs = row_lanes(warp, op->in[1]); \
        const c_type *cs = row_lanes(warp, op->in[2]); \
        result_type out[WARP_SIZE]; \
        for (uint32_t lane = 0; lane < WARP_SIZE; lane++) { \
            MAYBE_UNUSED const a_type a = as[lane]; \
            MAYBE_UNUSED const b_type b = bs[lane]; \
            MAYBE_UNUSED const c_type c = cs[lane]; \
            out[lane] = (result_type)(expression); \
        } \
        commit_##result_type(row_lanes(warp, op->result), out, lanes); \
    }

/* The form of setp with a third operand is common only in the passes' own code. */
#define COMPARISON(name, type, expression) \
    ROUTINE(name) { \
        const type *as = row_lanes(warp, op->in[0]), *bs = row_lanes(warp, op->in[1]); \
        uint32_t mask = 0; \
        for (uint32_t lane = 0; lane < WARP_SIZE; lane++) { \
            const type a = as[lane], b = bs[lane]; \
            mask |= (expression) ? lane_bits[lane] : 0; \
        } \
        commit_comparison(warp, op, mask, lanes); \
    }

#define PREDICATES(name, expression) \
    ROUTINE(name) { \
        MAYBE_UNUSED const uint32_t a = row_mask(warp, op->in[0]), b = row_mask(warp, op->in[1]); \
        commit_mask(warp, op, expression, lanes); \
    }

#define SELECTION(name, type) \
    ROUTINE(name) { \
        const type *as = row_lanes(warp, op->in[0]), *bs = row_lanes(warp, op->in[1]); \
        type out[WARP_SIZE]; \
        memcpy(out, bs, sizeof out); \
        commit_##type(out, as, row_mask(warp, op->in[2])); \
        commit_##type(row_lanes(warp, op->result), out, lanes); \
    }

#define LANES(name, forms, kind, ...) kind(name, __VA_ARGS__)
#include "executor/lanes.def"
#undef LANES

/* A 32-bit load from shared memory, of one or more parts. */
ROUTINE(load_shared) {
    const u32 *bases = row_lanes(warp, op->in[0]);
    const u32 *shared = (const void *)warp->block->shared;
    u32 words[WARP_SIZE], out[WARP_SIZE];
    if (!find_shared_words(warp, op, lanes, bases, words)) {
        run_load(warp, op, lanes);
        return;
    }
    for (size_t part = 0; part < op->part_count; part++) {
        for (uint32_t lane = 0; lane < WARP_SIZE; lane++)
            out[lane] = shared[words[lane] + part];
        commit_u32(row_lanes(warp, op->parts[part]), out, lanes);
    }
}

/* The same for a store. Lanes go in order, so the last one to a word wins. */
ROUTINE(store_shared) {
    const u32 *bases = row_lanes(warp, op->in[0]);
    u32 *shared = (void *)warp->block->shared, words[WARP_SIZE];
    if (!find_shared_words(warp, op, lanes, bases, words)) {
        run_store(warp, op, lanes);
        return;
    }
    for (size_t part = 0; part < op->part_count; part++) {
        const u32 *values = row_lanes(warp, op->parts[part]);
        EACH_LANE(lane, lanes)
            shared[words[lane] + part] = values[lane];
    }
}

/* A 32-bit load from global memory, whose lanes stay within two neighbouring pages. */
ROUTINE(load_global) {
    const u64 *bases = row_lanes(warp, op->in[0]);
    const struct device_memory *memory = warp->block->program->memory;
    u64 page = 1ULL << DEVICE_PAGE_BITS, start = bases[__builtin_ctz(lanes)] + (u64)op->offset - page / 2, all = 0;
    u32 offsets[WARP_SIZE], out[WARP_SIZE], lowest = UINT32_MAX, highest = 0, size = 4 * op->part_count;
    for (uint32_t lane = 0; lane < WARP_SIZE; lane++) {
        u64 offset = lanes & lane_bits[lane] ? bases[lane] + (u64)op->offset - start : page / 2;
        all |= offset;
        offsets[lane] = (u32)offset;
    }
    for (uint32_t lane = 0; lane < WARP_SIZE; lane++) {
        lowest = MIN(lowest, offsets[lane]);
        highest = MAX(highest, offsets[lane]);
    }
    if (all >= page || (all | start) & (size - 1) || !memory_is_device(memory, start) ||
        !memory_is_mapped(memory, start + lowest, size) || !memory_is_mapped(memory, start + highest, size)) {
        run_load(warp, op, lanes);
        return;
    }
    for (size_t part = 0; part < op->part_count; part++) {
        for (uint32_t lane = 0; lane < WARP_SIZE; lane++)
            out[lane] = __atomic_load_n((const u32 *)(start + offsets[lane]) + part, __ATOMIC_ACQUIRE);
        commit_u32(row_lanes(warp, op->parts[part]), out, lanes);
    }
}

/* A 64-bit load of a constant, whose lanes usually share one address, as in a pass's table. */
ROUTINE(load_fixed) {
    char *at[WARP_SIZE];
    const u64 *bases = row_lanes(warp, op->in[0]);
    u64 out[WARP_SIZE], differences = 0;
    for (uint32_t lane = 0; lane < WARP_SIZE; lane++)
        differences |= bases[lane] ^ bases[0];
    if (differences) {
        run_load(warp, op, lanes);
        return;
    }
    if (!access_locate(warp, op, lanes & -lanes, at))
        return;
    u64 value = __atomic_load_n((const u64 *)(const void *)at[__builtin_ctz(lanes)], __ATOMIC_ACQUIRE);
    for (uint32_t lane = 0; lane < WARP_SIZE; lane++)
        out[lane] = value;
    commit_u64(row_lanes(warp, op->parts[0]), out, lanes);
}

static op_routine *const NAME(routines)[] = {
#define LANES(name, ...) NAME(name),
#include "executor/lanes.def"
#undef LANES
    NAME(load_shared), NAME(store_shared), NAME(load_global), NAME(load_fixed)};

#undef ROUTINE
#undef LANEWISE
#undef COMPARISON
#undef PREDICATES
#undef SELECTION

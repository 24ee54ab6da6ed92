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
    u32 words[WARP_SIZE], out[WARP_SIZE], highest = 0, low_bits = 0, size = 4 * op->part_count;
    for (uint32_t lane = 0; lane < WARP_SIZE; lane++) {
        u32 address = (bases[lane] + (u32)op->offset) & (lanes & lane_bits[lane] ? UINT32_MAX : 0);
        highest = MAX(highest, address);
        low_bits |= address;
        words[lane] = address / 4;
    }
    if (highest > warp->block->shared_limit - size || low_bits & (size - 1)) {
        run_load(warp, op, lanes);
        return;
    }
    for (size_t part = 0; part < op->part_count; part++) {
        for (uint32_t lane = 0; lane < WARP_SIZE; lane++)
            out[lane] = shared[words[lane] + part];
        commit_u32(row_lanes(warp, op->parts[part]), out, lanes);
    }
}

static op_routine *const NAME(routines)[] = {
#define LANES(name, ...) NAME(name),
#include "executor/lanes.def"
#undef LANES
    NAME(load_shared)};

#undef ROUTINE
#undef LANEWISE
#undef COMPARISON
#undef PREDICATES
#undef SELECTION

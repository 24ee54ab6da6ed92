/* The addresses of loads, stores and atomics.
 *
 * The log holds each access's address register. This adds the instruction's offset, and puts the
 * result in one form, so that two accesses to the same byte compare equal however they spelled it.
 */
#include "history/history.h"

/* Bits 24 to 27 of a shared address name a block of the cluster. No valid address has any of the
 * four bits above them, so one that does is a negative offset. */
#define SHARED_NEGATIVE_BITS 0xf0000000U

const struct texture *history_texture(const struct history *history, struct instance fetch) {
    const struct ptx_instruction *instruction = history_instruction(history, fetch);
    if (!ptx_texel_index(instruction))
        return NULL;

    uint64_t handle;
    if (!history_value(history, fetch, instruction->operands[1].parts, TYPE_U64, &handle))
        return NULL;

    /* A handle may have been given out again, so the latest texture that has it counts. */
    for (size_t i = history->launch->texture_count; i--;) {
        const struct texture *texture = &history->launch->textures[i];
        if (texture->handle == handle)
            return texture->size ? texture : NULL;
    }
    return NULL;
}

/* The address is 0 for a fetch that can't be followed. */
static struct access texel_access(const struct history *history, struct instance fetch) {
    const struct texture *texture = history_texture(history, fetch);
    if (!texture)
        return (struct access){.space = SPACE_GLOBAL, .address = 0};

    const struct ptx_operand *coordinate = ptx_texel_index(history_instruction(history, fetch));
    uint64_t index = 0;
    if (!history_value(history, fetch, coordinate, TYPE_S32, &index))
        return (struct access){.space = SPACE_GLOBAL, .address = 0};

    uint64_t texel_size = (uint64_t)texture->channels * texture->channel_size;
    return (struct access){.space = SPACE_GLOBAL,
                           .address = texture->base + (uint64_t)bits_signed(index, 4) * texel_size};
}

static inline struct access resolve_generic(const struct history *history, uint64_t address) {
    const struct log *log = history->log;
    uint64_t shared_span = history->has_clusters ? CLUSTER_WINDOW_SIZE : HISTORY_WINDOW_SIZE;

    if (address - log->shared_window < shared_span)
        return (struct access){.space = SPACE_SHARED, .address = address - log->shared_window};
    if (address - log->local_window < HISTORY_WINDOW_SIZE)
        return (struct access){.space = SPACE_LOCAL, .address = address - log->local_window};
    return (struct access){.space = SPACE_GLOBAL, .address = address};
}

/* A shared address as an offset within its block's memory. */
static inline uint64_t shared_offset(uint64_t address) {
    if (address & SHARED_NEGATIVE_BITS)
        return (uint64_t)bits_signed(address, 4);
    return address % HISTORY_WINDOW_SIZE;
}

/* An address in a block that the cluster lacks keeps its rank, and so is far out of bounds. */
static void resolve_peer(const struct history *history, uint32_t slot, struct access *access) {
    uint32_t rank = (uint32_t)access->address >> CLUSTER_RANK_SHIFT;
    if (rank >= MAX_CLUSTER_SIZE) {
        access->address = shared_offset(access->address);
    } else if (history->blocks[slot].peers[rank] != NONE) {
        access->peer = (int32_t)(history->blocks[slot].peers[rank] - slot);
        access->address = shared_offset(access->address);
    }
}

static inline struct access resolve(const struct history *history, uint32_t record,
                                    const struct ptx_instruction *instruction, uint64_t address) {
    struct access access = {.space = instruction->space, .address = address};
    if (access.space == SPACE_GENERIC)
        access = resolve_generic(history, address);
    if (access.space != SPACE_SHARED)
        return access;

    bool may_be_remote = instruction->is_cluster_wide || instruction->space == SPACE_GENERIC;
    if (history->kernel->reaches_other_blocks && may_be_remote)
        resolve_peer(history, history_slot(history, record), &access);
    else
        access.address = shared_offset(access.address);
    return access;
}

/* A row of the log with its pattern looked up, so that it can be read for many lanes. */
struct open_row {
    uint32_t base;
    const uint32_t *pattern;
};

static inline struct open_row open_row(const struct history *history, uint32_t record,
                                       uint32_t row) {
    struct log_row found = log_row(history->log, history_record(history, record), row);
    return (struct open_row){found.base, history->log->patterns.items[found.pattern].lanes};
}

/* A site's address in one record. One with no register has no row, one of 32 bits has one, and one
 * of 64 has two. */
struct open_address {
    struct open_row low;
    struct open_row high;
    uint64_t offset;
};

static inline struct open_address open_address(const struct history *history, uint32_t record,
                                               uint32_t site) {
    static const uint32_t zeros[WARP_SIZE];
    const struct ptx_operand *address = ptx_address(&history->kernel->code.items[site]);
    struct open_address open = {{0, zeros}, {0, zeros}, (uint64_t)address->value};

    uint32_t row = history->log->plan->sites[site].address_row;
    if (row) {
        unsigned size = type_size(history->kernel->registers.items[address->parts->index].type);
        open.low = open_row(history, record, row);
        if (size > sizeof(uint32_t))
            open.high = open_row(history, record, row + 1);
    }
    return open;
}

static inline uint64_t lane_address(const struct open_address *open, uint32_t lane) {
    uint64_t high = open->high.base + open->high.pattern[lane];
    return (high << 32 | (open->low.base + open->low.pattern[lane])) + open->offset;
}

void history_accesses(const struct history *history, uint32_t record, uint32_t site, uint32_t lanes,
                      struct access accesses[WARP_SIZE]) {
    const struct ptx_instruction *instruction = &history->kernel->code.items[site];
    struct open_address open = open_address(history, record, site);

    EACH_LANE(lane, lanes)
        accesses[lane] = resolve(history, record, instruction, lane_address(&open, lane));
}

bool history_repeats_addresses(const struct history *history, uint32_t record, uint32_t other,
                               uint32_t site) {
    struct open_address a = open_address(history, record, site);
    struct open_address b = open_address(history, other, site);
    return a.low.base == b.low.base && a.low.pattern == b.low.pattern &&
           a.high.base == b.high.base && a.high.pattern == b.high.pattern;
}

struct access history_access(const struct history *history, struct instance instance) {
    if (!ptx_address(history_instruction(history, instance)))
        return texel_access(history, instance);

    struct access accesses[WARP_SIZE];
    history_accesses(history, instance.record, instance.site, 1U << instance.lane, accesses);
    return accesses[instance.lane];
}

/* Appends 32 bits to each of two bounds, between which all of a row's words lie. The spread may be
 * twice too wide, since that needs no comparisons and is vectorised. */
static void bound_row(struct open_row row, uint64_t *least, uint64_t *greatest) {
    /* A word of the pattern is a signed distance from the base. */
    uint32_t above = 0;
    uint32_t below = 0;
    for (uint32_t lane = 0; lane < WARP_SIZE; lane++) {
        uint32_t distance = row.pattern[lane];
        uint32_t if_negative = -(distance >> 31);
        above |= distance & ~if_negative;
        below |= -distance & if_negative;
    }

    bool may_wrap = row.base < below || row.base > UINT32_MAX - above;
    *least = *least << 32 | (may_wrap ? 0 : row.base - below);
    *greatest = *greatest << 32 | (may_wrap ? UINT32_MAX : row.base + above);
}

bool history_may_start_in(const struct history *history, uint32_t record, uint32_t site,
                          struct pass_range range) {
    struct open_address open = open_address(history, record, site);
    uint64_t least = 0;
    uint64_t greatest = 0;
    bound_row(open.high, &least, &greatest);
    bound_row(open.low, &least, &greatest);

    least += open.offset;
    greatest += open.offset;
    bool has_wrapped = greatest < least;
    return has_wrapped || (least < range.end && greatest >= range.start);
}

void history_extremes(const struct history *history, uint32_t record, uint32_t site, uint32_t lanes,
                      struct instance extremes[2]) {
    const struct ptx_instruction *instruction = &history->kernel->code.items[site];
    struct open_address open = open_address(history, record, site);
    bool is_global = instruction->space == SPACE_GLOBAL;

    uint32_t lowest = (uint32_t)__builtin_ctz(lanes);
    uint32_t highest = lowest;
    uint64_t lowest_address = UINT64_MAX;
    uint64_t highest_address = 0;
    EACH_LANE(lane, lanes) {
        uint64_t address = lane_address(&open, lane);
        if (!is_global)
            address = resolve(history, record, instruction, address).address;

        if (address < lowest_address) {
            lowest_address = address;
            lowest = lane;
        }
        if (address > highest_address) {
            highest_address = address;
            highest = lane;
        }
    }

    extremes[0] = instance_at(record, site, lowest);
    extremes[1] = instance_at(record, site, highest);
}

/* What each block read of its inputs between two barriers.
 *
 * This makes no finding. With it, `diff` can tell a tile that holds the wrong elements from a wrong
 * read of the right tile. A long loop would make many, so only the first and last few are kept. */
#include <string.h>

#include "check/checks.h"

enum { FIRST_EPOCHS_KEPT = 12, LAST_EPOCHS_KEPT = 6 };

/* The tile that a load belongs to. If the load is its first, it is added, as just that position.
 * `tile_indices` is by block, and by epoch and tensor. */
static struct tile *find_tile(struct checker *checker, struct map *tile_indices,
                              struct instance load, uint32_t tensor,
                              const struct position *position) {
    struct trace *trace = checker->trace;
    const struct history *history = checker->history;
    uint64_t block = history_block(history, load);
    uint32_t epoch = history->epochs[load.record];

    uint32_t *index = map_slot(history->pool, tile_indices, block, (uint64_t)epoch << 32 | tensor);
    if (*index == NONE) {
        struct tile tile = {
            .launch = history->launch->number,
            .tensor = tensor,
            .epoch = epoch,
            .block = block,
        };
        memcpy(tile.low, position->coords, sizeof tile.low);
        memcpy(tile.high, position->coords, sizeof tile.high);

        *index = (uint32_t)trace->tiles.count;
        PUSH(trace->pool, trace->tiles, tile);
    }
    return &trace->tiles.items[*index];
}

static void tile_include(struct tile *tile, const struct position *position) {
    for (uint32_t axis = 0; axis < position->rank; axis++) {
        tile->low[axis] = MIN(tile->low[axis], position->coords[axis]);
        tile->high[axis] = MAX(tile->high[axis], position->coords[axis]);
    }
}

static void add_load(struct checker *checker, struct map *tile_indices, struct instance load) {
    struct location location = checker_locate(checker, load);
    if (location.tensor == NONE || !checker_tensor(checker, location.tensor)->rank)
        return;

    struct position first = checker_position(checker, load, location);
    struct tile *tile = find_tile(checker, tile_indices, load, location.tensor, &first);
    tile_include(tile, &first);

    /* A vector load also reaches its last value. */
    const struct ptx_instruction *instruction = history_instruction(checker->history, load);
    unsigned last_offset = ptx_access_size(instruction) - type_size(instruction->type);
    if (last_offset) {
        location.offset += last_offset;
        struct position last = checker_position(checker, load, location);
        tile_include(tile, &last);
    }
}

static bool epoch_is_kept(const struct history *history, uint32_t record) {
    size_t epoch = history->epochs[record];
    size_t epoch_count = history->blocks[history_slot(history, record)].clocks.count;

    /* A block with no barrier has no tiles. */
    if (epoch_count == 1)
        return false;
    return epoch < FIRST_EPOCHS_KEPT || epoch + LAST_EPOCHS_KEPT >= epoch_count;
}

static bool may_load_global(const struct ptx_instruction *access) {
    return (access->space == SPACE_GLOBAL || access->space == SPACE_GENERIC) &&
           ptx_effect(access) == EFFECT_LOAD;
}

void tiles_collect(struct checker *checker) {
    const struct history *history = checker->history;
    if (!checker->trace->elements.count)
        return;

    struct map tile_indices = {0};
    for (uint32_t record = 0; record < checker->record_end; record++) {
        if (!epoch_is_kept(history, record))
            continue;

        EACH(site, history_segment(history, record)->unshared) {
            if (!may_load_global(&history->kernel->code.items[*site]))
                continue;
            EACH_LANE(lane, history_executed(history, record, *site)) {
                struct instance load = {.record = record, .site = *site, .lane = lane};
                add_load(checker, &tile_indices, load);
            }
        }
    }
}

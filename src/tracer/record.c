/* Which blocks to record, and the record pass. */
#include <inttypes.h>
#include <stdlib.h>

#include "tracer/round.h"

enum {
    MAX_RETRIES = 3,
    FEW_BLOCKS = 1024,     /* a grid that is small enough to record whole */
    DEADLOCKED_BLOCKS = 32 /* to record, when no pass could tell which one is stuck */
};

/* A stuck block does the same over and over, so a little of it is enough. */
#define HANG_SECONDS 2.0
enum { HANG_LOG_BYTES = 32 << 20 };

static bool add_block(struct round *round, uint64_t block, uint64_t focus) {
    struct pool *pool = &round->tracer->pool;
    uint32_t *index = map_slot(pool, &round->block_indices, block, 0);

    if (*index != NONE) {
        struct pass_block *known = &round->blocks.items[*index];
        bool has_new_warps = (focus & ~known->focus) != 0;
        known->focus |= focus;
        return has_new_warps;
    }

    if (focus && round->blocks.count >= round->max_blocks) {
        round->gap = pool_format(pool,
                                 "it has writers in more than %" PRIu64
                                 " blocks, a limit that grows with --max-events",
                                 round->max_blocks);
        return false;
    }

    *index = (uint32_t)round->blocks.count;
    PUSH(pool, round->blocks, {block, focus});
    return true;
}

/* Blocks that work as a cluster can't run without each other, nor be understood. */
bool round_add_block(struct round *round, uint64_t block, uint64_t focus) {
    const struct ptx_kernel *kernel = round->tracer->kernel->facts->kernel;
    if (!add_block(round, block, focus))
        return false;

    if (kernel->works_as_cluster) {
        struct clusters clusters = clusters_of(kernel, &round->tracer->launch.shape);
        for (uint32_t rank = 0; rank < clusters.size; rank++)
            add_block(round, clusters_peer(&clusters, block, rank), 0);
    }
    return true;
}

bool round_add_writers(struct round *round, const struct pass_result *result) {
    bool has_news = false;
    EACH(hit, result->hits) {
        bool is_new_warp = round_add_block(round, hit->block, 1ULL << hit->warp);
        if (is_new_warp || !round->targets[hit->site])
            has_news = true;
        round->targets[hit->site] = true;
    }

    if (result->too_many_hits)
        round->gap = pool_format(&round->tracer->pool, "it has over %d writers", PASS_MAX_HITS);
    return has_news;
}

void round_add_blocks_to_check(struct round *round) {
    const struct tracer *tracer = round->tracer;
    const struct pass_result *watch = &tracer->watch;

    if (tracer->has_block && !round->grid.is_wanted)
        round_add_block(round, tracer->block, 0);
    if (watch->is_stuck) {
        uint64_t count = MIN(launch_volume(tracer->launch.shape.grid), DEADLOCKED_BLOCKS);
        for (uint64_t block = 0; block < count; block++)
            round_add_block(round, block, 0);
    }
    if (watch->fault_count)
        round_add_block(round, watch->fault_block, 0);
    if (watch->timed_out && watch->stuck_block != UINT64_MAX)
        round_add_block(round, watch->stuck_block, 0);

    if (!watch->assertions)
        return;
    for (size_t i = 0; i < tracer->kernel->facts->annotations.count; i++)
        if (watch->assertions[i].count)
            round_add_block(round, watch->assertions[i].first_block, 0);
}

static int compare_blocks(const void *a, const void *b) {
    return ORDER(((const struct pass_block *)a)->block, ((const struct pass_block *)b)->block);
}

bool round_record_once(struct round *round, struct failure *failure) {
    struct tracer *tracer = round->tracer;
    struct pool *pool = &tracer->log_pool;

    pool_release(pool);
    plan_build(pool, tracer->kernel->facts, round->targets, &round->plan);
    round->log = (struct log){.pool = pool, .plan = &round->plan};
    EACH(block, round->blocks)
        PUSH(pool, round->log.blocks, *block);
    SORT(round->log.blocks, compare_blocks);

    struct pass_request request = {
        .watched = round->watched, .log = &round->log, .watch = &tracer->watch};
    tracer_announce(tracer, "recording");
    return replay_run(&tracer->replay, &request, &round->record, failure);
}

/* Under a scheduler of tiles, the slowed block takes other work, and the writer moves. */
static bool record_until_writers_stay(struct round *round, struct failure *failure) {
    uint64_t grid = launch_volume(round->tracer->launch.shape.grid);

    for (int retries = 0;; retries++) {
        if (!round_record_once(round, failure))
            return false;
        if (round->record.cut_reason || !round_add_writers(round, &round->record))
            return true;

        if (retries == MAX_RETRIES) {
            round->gap =
                "another block wrote it in each replay, as under a scheduler that hands out tiles";
            return true;
        }

        /* It has moved twice, so it will again. With every block recorded, it can't get away. */
        if (retries > 0 && grid <= FEW_BLOCKS)
            for (uint64_t block = 0; block < grid; block++)
                round_add_block(round, block, UINT32_MAX);
    }
}

static bool read_elements(struct tracer *tracer, struct failure *failure) {
    EACH(element, tracer->plan.elements) {
        const struct tensor *tensor = &tracer->plan.tensors.items[element->tensor];
        if (!replay_read(&tracer->replay, tensor->base + (uint64_t)element->offset, &element->bits,
                         type_size(tensor->type), failure))
            return false;
    }
    return true;
}

bool round_record(struct round *round, struct failure *failure) {
    struct tracer *tracer = round->tracer;
    struct replay *replay = &tracer->replay;

    if (tracer->is_hung) {
        /* The Ctrl-C that stopped the watch pass must not stop this one too. */
        *replay->interrupted = 0;
        replay->limits.timeout = MIN(replay->limits.timeout, HANG_SECONDS);
        replay->limits.log_bytes = HANG_LOG_BYTES;
    }
    if (!record_until_writers_stay(round, failure))
        return false;

    /* A device that is stuck can't be read or restored, but the log so far is still of use. */
    if (round->record.is_stuck)
        tracer->is_hung = true;
    else if (!read_elements(tracer, failure) || !replay_undo(replay, failure))
        return false;

    round->is_indexed = false;
    history_open(&tracer->log_pool, &round->log, &tracer->launch, &round->history);
    return true;
}

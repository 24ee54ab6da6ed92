/* A recording of a whole launch, from which any value that it wrote can be sliced later.
 *
 * --follow learns which values it wants of a launch only by slicing the launches after it, and the
 * program runs the other way. With recordings, one rerun serves a whole chain of launches. They are
 * made only of small launches, for which they cost less than another run of the program does. */
#include "tracer/round.h"

enum {
    MAX_THREADS = 1 << 16,
    MAX_BLOCKS = 1024,
    MAX_LOG_BYTES = 16 << 20,
    MAX_IMAGE_BYTES = 4 << 20
};

bool tracer_may_record(const struct launch_shape *shape) {
    uint64_t blocks = launch_volume(shape->grid);
    return blocks <= MAX_BLOCKS && blocks * launch_volume(shape->block) <= MAX_THREADS;
}

/* Null if the launch can't be recorded whole. */
static struct round *plan_round(struct tracer *tracer) {
    const struct pass_result *watch = &tracer->watch;
    const struct ptx_kernel *kernel = tracer->kernel->facts->kernel;
    uint64_t image_size =
        memory_image_size(&tracer->regions, watch->stored.start, watch->stored.end);
    if (watch->cut_reason || watch->fault_count || image_size > MAX_IMAGE_BYTES)
        return NULL;

    struct round *round = NEW(&tracer->pool, struct round, 1);
    round->tracer = tracer;
    round->max_blocks = MAX_BLOCKS;
    for (uint64_t block = 0; block < launch_volume(tracer->launch.shape.grid); block++)
        round_add_block(round, block, UINT32_MAX);

    round->targets = NEW(&tracer->pool, bool, kernel->code.count);
    for (uint32_t site = 0; site < kernel->code.count; site++) {
        if (ptx_writes_unseen(&kernel->code.items[site]))
            return NULL;
        round->targets[site] = catalog_may_write_global(&kernel->code.items[site]);
    }
    return round;
}

static bool take_image(struct tracer *tracer, struct memory_image *image, struct failure *failure) {
    struct pass_range stored = tracer->watch.stored;
    return memory_image_take(&tracer->log_pool, tracer->replay.backend, &tracer->regions,
                             stored.start, stored.end, image, failure);
}

bool tracer_record(struct tracer *tracer, uint64_t *size, struct failure *failure) {
    struct replay *replay = &tracer->replay;
    *size = 0;
    if (!tracer_watch(tracer, (struct pass_request){0}, &tracer->watch, failure))
        return false;
    struct round *round = plan_round(tracer);
    if (!round)
        return true;

    uint64_t usual_limit = replay->limits.log_bytes;
    replay->limits.log_bytes = MAX_LOG_BYTES;
    bool has_run = round_record_once(round, failure);
    replay->limits.log_bytes = usual_limit;
    if (!has_run || round->record.cut_reason)
        return has_run;

    /* A slice starts from the value that was left, and atomics from the value that was there. */
    if (!take_image(tracer, &round->after, failure) || !replay_undo(replay, failure) ||
        !take_image(tracer, &replay->before, failure))
        return false;
    history_open(&tracer->log_pool, &round->log, &tracer->launch, &round->history);

    /* With every block in the log, every writer of every address is known. */
    PUSH(&tracer->pool, round->watched, {0, UINT64_MAX});
    tracer->unfinished = round;
    *size =
        log_size(&round->log) + 2 * memory_image_size(&tracer->regions, tracer->watch.stored.start,
                                                      tracer->watch.stored.end);
    return true;
}

void tracer_slice_recording(struct tracer *tracer, const struct wanted_value *values,
                            size_t count) {
    const struct round *round = tracer->unfinished;

    /* The caller has joined the last trace to its own, which still points into that pool. */
    PUSH(&tracer->pool, tracer->earlier_slice_pools, tracer->slice_pool);
    tracer->slice_pool = (struct pool){0};

    tracer->plan.elements.count = 0;
    tracer_add_wanted_values(tracer, values, count);

    /* One that the image lacks is outside all that the launch stored to, and gets no slice. */
    EACH(element, tracer->plan.elements) {
        const struct tensor *tensor = &tracer->plan.tensors.items[element->tensor];
        memory_image_read(&round->after, tensor->base + (uint64_t)element->offset, &element->bits,
                          type_size(tensor->type));
    }
    tracer_finish(tracer);
}

/* A tracer's life, and the watch passes that its steps share. */
#include "tracer/tracer.h"

#include <stdlib.h>
#include <string.h>

#include "base/progress.h"

enum { LOG_BYTES_PER_EVENT = 512, SMALLEST_LOG = 64 << 20 };

/* Seconds for which the device waits on a full ring, before it takes the host for dead. */
#define PATIENCE_SECONDS 10.0

uint64_t tracer_log_limit(const struct options *options) {
    return (uint64_t)MAX(options->effort * LOG_BYTES_PER_EVENT, SMALLEST_LOG);
}

static struct replay_limits limits_of(const struct tracer_setup *setup) {
    const struct options *options = setup->options;
    uint64_t wanted_rows =
        ((uint64_t)options->ring_kib << 10) / (RING_ROW_WORDS * sizeof(uint64_t));

    uint64_t ring_rows = RING_LONGEST_RESERVATION;
    while (2 * ring_rows <= wanted_rows)
        ring_rows *= 2;

    return (struct replay_limits){.timeout = setup->timeout,
                                  .patience = PATIENCE_SECONDS,
                                  .ring_rows = ring_rows,
                                  .log_bytes = tracer_log_limit(options)};
}

/* If not, a watch pass needn't compute the kernel's values at all. */
static bool reads_outputs(const struct options *options) {
    EACH(spec, options->elements)
        if (spec->choice == ELEMENT_NAN || spec->choice == ELEMENT_MISMATCH)
            return true;
    return options->expect || options->reference || options->save_output;
}

static void copy_launch(struct tracer *tracer, const struct tracer_setup *setup) {
    struct launch *launch = &tracer->launch;
    *launch = *setup->launch;
    launch->arguments = pool_copy(&tracer->pool, launch->arguments, launch->argument_size);
    if (launch->texture_count)
        launch->textures = pool_copy(&tracer->pool, launch->textures,
                                     launch->texture_count * sizeof *launch->textures);
}

static void list_launch(struct tracer *tracer) {
    struct trace_launch listed = {.number = tracer->launch.number,
                                  .kernel = tracer->kernel->name,
                                  .status = "traced",
                                  .site = NONE};
    memcpy(listed.grid, tracer->launch.shape.grid, sizeof listed.grid);
    memcpy(listed.block, tracer->launch.shape.block, sizeof listed.block);
    PUSH(&tracer->pool, tracer->plan.launches, listed);
}

bool tracer_open(struct tracer *tracer, const struct tracer_setup *setup, struct failure *failure) {
    tracer->options = setup->options;
    tracer->kernel = setup->kernel;
    tracer->call = setup->call;
    tracer->plan.pool = &tracer->pool;
    tracer->plan.saved_sources = setup->saved_sources;
    tracer->replay = (struct replay){.pool = &tracer->pool,
                                     .backend = setup->backend,
                                     .launch = &tracer->launch,
                                     .facts = setup->kernel->facts,
                                     .regions = &tracer->regions,
                                     .limits = limits_of(setup),
                                     .wants_values = reads_outputs(setup->options),
                                     .interrupted = setup->interrupted,
                                     .watch_copy = &setup->kernel->watch_copy,
                                     .record_copy = &setup->kernel->record_copy,
                                     .screening_copy = &setup->kernel->screening_copy,
                                     .spare_buffers = setup->spare_buffers};

    copy_launch(tracer, setup);
    list_launch(tracer);
    if (!replay_open(&tracer->replay, failure) || !arguments_describe(tracer, failure))
        return false;

    lines_correct(tracer);
    return true;
}

bool tracer_close(struct tracer *tracer, struct failure *failure) {
    bool is_undone = replay_close(&tracer->replay, failure);

    /* The launch is about to be let go, and a call after that would be taken for an answer. */
    tracer->replay.backend = NULL;
    return is_undone;
}

void tracer_trim(struct tracer *tracer) {
    pool_release(&tracer->scratch_pool);
    pool_release(&tracer->log_pool);
    pool_release(&tracer->regions.pool);
}

void tracer_release(struct tracer *tracer) {
    tracer_trim(tracer);
    EACH(earlier, tracer->earlier_slice_pools)
        pool_release(earlier);
    tracer->earlier_slice_pools.count = 0;
    pool_release(&tracer->slice_pool);
    pool_release(&tracer->pool);
}

void tracer_announce(const struct tracer *tracer, const char *stage) {
    progress_stage("launch %u: %s", tracer->launch.number, stage);
}

range_list tracer_addresses(struct tracer *tracer) {
    range_list ranges = {0};
    EACH(element, tracer->plan.elements) {
        const struct tensor *tensor = &tracer->plan.tensors.items[element->tensor];
        uint64_t address = tensor->base + (uint64_t)element->offset;
        PUSH(&tracer->pool, ranges, {address, address + type_size(tensor->type)});
    }

    ranges_merge(&ranges);
    return ranges;
}

bool tracer_watch(struct tracer *tracer, struct pass_request request, struct pass_result *result,
                  struct failure *failure) {
    /* A launch that has hung once is not waited for again. */
    if (tracer->is_hung) {
        *result = tracer->watch;
        return true;
    }

    tracer_announce(tracer, "watching the kernel");
    if (!replay_run(&tracer->replay, &request, result, failure))
        return false;

    if (result->timed_out) {
        tracer->is_hung = true;
        tracer->watch = *result;
    }
    if (result->is_stuck)
        return FAIL(failure, PASS_DEADLOCK);
    return true;
}

bool tracer_save_outputs(struct tracer *tracer, struct failure *failure) {
    struct pass_result result;
    if (!tracer_watch(tracer, (struct pass_request){0}, &result, failure))
        return false;

    for (uint32_t i = 0; i < tracer->plan.tensors.count; i++) {
        struct tensor tensor = tensors_bounded(tracer, &tracer->plan.tensors.items[i]);
        if (tensor.role != TENSOR_OUTPUT)
            continue;

        struct array values;
        if (!search_read(tracer, &tensor, &values, failure))
            return false;
        PUSH(&tracer->pool, tracer->plan.outputs,
             {.tensor = i, .bytes = values.bytes, .size = values.count * type_size(values.type)});
    }
    return true;
}

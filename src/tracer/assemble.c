/* What a round's trace holds beside its slices and findings. */
#include <inttypes.h>

#include "tracer/round.h"

uint32_t round_host_site(struct trace *trace, const struct call_site *call) {
    return call ? trace_host_site(trace, call->frames) : NONE;
}

#define APPEND_ALL(pool, to, from)                                                                 \
    EACH(item, from)                                                                               \
    PUSH(pool, to, *item)

static void copy_plan(struct pool *pool, const struct trace *plan, struct trace *trace) {
    *trace = (struct trace){.pool = pool, .saved_sources = plan->saved_sources};
    APPEND_ALL(pool, trace->notes, plan->notes);
    APPEND_ALL(pool, trace->files, plan->files);
    APPEND_ALL(pool, trace->launches, plan->launches);
    APPEND_ALL(pool, trace->arguments, plan->arguments);
    APPEND_ALL(pool, trace->tensors, plan->tensors);
    APPEND_ALL(pool, trace->elements, plan->elements);
    APPEND_ALL(pool, trace->outputs, plan->outputs);
    APPEND_ALL(pool, trace->saved_launches, plan->saved_launches);
}

struct trace tracer_outline(struct pool *pool, const struct tracer *tracer) {
    struct trace outline;
    copy_plan(pool, &tracer->plan, &outline);
    outline.launches.items[0].site = round_host_site(&outline, tracer->call);
    outline.elements.count = 0;
    return outline;
}

void round_start_trace(struct round *round) {
    struct tracer *tracer = round->tracer;
    struct trace *trace = &tracer->trace;
    struct pool *pool = &tracer->slice_pool;

    /* The last round's trace is dropped, and this one starts again from the plan. */
    pool_release(pool);
    copy_plan(pool, &tracer->plan, trace);
    trace->launches.items[0].site = round_host_site(trace, tracer->call);

    const struct ptx_facts *facts = tracer->kernel->facts;
    round->evidence = (struct evidence){.trace = trace,
                                        .scratch = &tracer->scratch_pool,
                                        .history = &round->history,
                                        .stores = round->evidence.stores,
                                        .objects = {.trace = trace,
                                                    .facts = facts,
                                                    .launch = tracer->replay.launch,
                                                    .regions = tracer->replay.regions},
                                        .sites = pool_indices(pool, facts->kernel->code.count),
                                        .watched = round->watched,
                                        .stored = tracer->watch.stored,
                                        .replay = &tracer->replay};
    objects_start(&round->evidence.objects, tracer->origins.items);
}

static bool covers(const struct region_write *write, uint64_t address) {
    return write->start <= address && address < write->end;
}

static const struct region *find_region(const struct regions *regions,
                                        const struct tensor *tensor) {
    return tensor->space == SPACE_GLOBAL ? regions_find(regions, tensor->base) : NULL;
}

void round_note_allocations(struct round *round) {
    EACH(tensor, round->tracer->trace.tensors) {
        const struct region *region = find_region(round->tracer->replay.regions, tensor);
        if (region) {
            tensor->allocation = region->number;
            tensor->allocation_offset = (int64_t)(tensor->base - region->start);
        }
    }
}

/* Says what wrote a tensor before the launch. */
static void note_provenance(struct trace *trace, struct tensor *tensor,
                            const struct regions *regions) {
    const struct region *region = find_region(regions, tensor);
    if (!region)
        return;

    tensor->writer = region->writer;

    const struct region_write *found = NULL;
    for (size_t i = 0; i < region->write_count; i++)
        if (covers(&region->writes[i], tensor->base))
            found = &region->writes[i];
    if (covers(&region->last_write, tensor->base))
        found = &region->last_write;
    if (found)
        tensor->copy_site = round_host_site(trace, found->call);
}

static void list_kernel_lines(struct round *round) {
    struct trace *trace = &round->tracer->trace;
    const struct ptx_kernel *kernel = round->history.kernel;
    struct map listed = {0};

    for (uint32_t site = 0; site < kernel->code.count; site++) {
        const struct ptx_place *place = &kernel->code.items[site].place;
        uint32_t *line_site = map_slot(trace->pool, &listed, place->file, place->line);
        if (!place->line || *line_site != NONE)
            continue;

        *line_site = evidence_site(&round->evidence, site);
        PUSH(trace->pool, trace->kernel_lines, *line_site);
    }
}

/* "1024 accesses in block 3,0 (of 16) of launch 0" */
static const char *describe_checked(const struct round *round, struct pool *pool) {
    const struct checker *checker = &round->checker;
    const struct launch *launch = round->history.launch;
    const struct grid_check *grid = &round->grid;

    /* The recorded blocks stand for the others only if all that they did was checked. */
    if (grid->is_wanted && !grid->obstacle && !checker->unchecked && !round->record.cut_reason)
        return grid_describe(round, pool);

    struct text text = {.pool = pool};
    if (checker->unchecked)
        text_add(&text, "the first ");
    text_add(&text, "%" PRIu64 " accesses in ", checker->checked);

    if (round->log.blocks.count == 1)
        text_add(&text, "block %s",
                 trace_point_text(pool, launch->shape.grid, round->log.blocks.items[0].block));
    else
        text_add(&text, "%zu blocks", round->log.blocks.count);
    text_add(&text, " (of %" PRIu64 ") of launch %u", launch_volume(launch->shape.grid),
             launch->number);

    if (round->record.cut_reason)
        text_add(&text, ", until %s", round->record.cut_reason);
    if (grid->obstacle && round->log.blocks.count < launch_volume(launch->shape.grid))
        text_add(&text, "; but no other block, since %s", grid->obstacle);
    if (checker->unknown_order)
        text_add(&text, "; but not for races, since the kernel uses %s", checker->unknown_order);
    if (checker->unreported_races)
        text_add(&text, "; %u more race%s found than are shown", checker->unreported_races,
                 checker->unreported_races == 1 ? " was" : "s were");
    return text.items;
}

void round_finish_trace(struct round *round) {
    struct tracer *tracer = round->tracer;
    struct trace *trace = &tracer->trace;

    round_note_allocations(round);
    EACH(tensor, trace->tensors)
        note_provenance(trace, tensor, tracer->replay.regions);
    mismatch_report(tracer);
    list_kernel_lines(round);
    trace_read_sources(trace);

    trace_set_note(trace, "pass_seconds",
                   pool_format(trace->pool, "%.6f", tracer->replay.pass_seconds));
    trace_set_note(trace, "checked", describe_checked(round, trace->pool));
    if (options_check_only_bounds(tracer->options))
        trace_set_note(trace, "check", tracer->options->check);
}

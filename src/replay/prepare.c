/* Sets up what a pass reads: its state, its tables, and the ring. */
#include <inttypes.h>
#include <string.h>

#include "replay/reach.h"
#include "replay/screen_pass.h"
#include "replay/undo.h"

/* ---- The ring ---- */

static bool prepare_ring(struct replay *replay, bool wants_ring, struct pass_state *state,
                         struct failure *failure) {
    struct pass_buffers *buffers = &replay->buffers;
    size_t ring_size =
        (replay->limits.ring_rows + RING_LONGEST_RESERVATION) * RING_ROW_WORDS * sizeof(uint64_t);

    if (!buffers->control)
        buffers->control = backend_allocate_mapped(replay->backend, sizeof *buffers->control,
                                                   &buffers->control_address);
    /* The words of an earlier pass would carry the very tags that this one uses. */
    if (wants_ring && buffers->ring)
        memset(buffers->ring, 0, ring_size);
    else if (wants_ring)
        buffers->ring = backend_allocate_mapped(replay->backend, ring_size, &buffers->ring_address);
    if (!buffers->control || (wants_ring && !buffers->ring))
        return FAIL(failure,
                    "can't map host memory for the ring buffer; try a smaller --ring-size");

    *buffers->control = (struct ring_control){0};
    if (wants_ring)
        buffers->ring_size = ring_size;

    state->control = buffers->control_address;
    state->ring = buffers->ring_address;
    state->ring_rows = replay->limits.ring_rows;
    state->cursor_limit = replay->limits.ring_rows;
    state->patience_ns = (uint64_t)(replay->limits.patience * 1e9);
    return true;
}

/* ---- The scratch buffer: the arrays that the host fills, and then those that start as zeros ----
 */

size_t pass_coverage_words(const struct pass_request *request) {
    if (!request->wants_coverage)
        return 0;
    return (range_size(request->watched.items[0]) >> request->coverage_shift) / 32 + 1;
}

/* Appends an array to what goes into the scratch buffer, and returns its offset there. */
static uint64_t stage(struct text *staged, const void *bytes, size_t size) {
    uint64_t offset = staged->count;
    if (size)
        text_append(staged, bytes, size);
    return offset;
}

/* Makes room for `size` bytes and an undo table, which is made smaller if it has to be. */
static bool reserve_scratch(struct replay *replay, const struct kernel_copy *copy,
                            const struct pass_request *request, uint64_t size,
                            struct pass_state *state, struct failure *failure) {
    const uint64_t line_size = sizeof(struct undo_line) + sizeof(uint32_t);
    const uint64_t choices[] = {undo_lines_wanted(replay, copy, request),
                                undo_lines_needed(replay, copy)};

    uint64_t total = 0;
    for (size_t i = 0; i < COUNT_OF(choices); i++) {
        state->undo_capacity = choices[i];
        total = size + choices[i] * line_size;
        if (choices[i] <= UINT32_MAX &&
            device_buffer_reserve(&replay->buffers.scratch, replay->backend, total))
            return true;
    }
    return FAIL(failure,
                "the device has no room for the trace's tables; free %" PRIu64
                " MiB, or trace a smaller problem",
                (total + DEVICE_PAGE) >> 20);
}

static bool write_scratch(struct replay *replay, const struct kernel_copy *copy,
                          const struct pass_request *request, range_list saved,
                          struct pass_state *state, struct failure *failure) {
    struct text staged = {.pool = replay->pool};
    state->mapped = ranges_stage(&staged, reach_mapped_ranges(replay, copy));
    state->saved = ranges_stage(&staged, saved);
    state->watched = ranges_stage(&staged, request->watched);
    if (request->log) {
        state->block_count = request->log->blocks.count;
        state->blocks = stage(&staged, request->log->blocks.items,
                              state->block_count * sizeof(struct pass_block));
    }

    uint64_t held_size = HELD_SLOTS * sizeof(uint64_t);
    uint64_t report_size = PASS_HIT_SLOTS * sizeof(uint64_t);
    if (request->wants_coverage) /* in whole 64-bit words, to align what follows */
        report_size = (pass_coverage_words(request) + 1) / 2 * sizeof(uint64_t);
    if (!reserve_scratch(replay, copy, request, staged.count + held_size + report_size, state,
                         failure))
        return false;

    uint64_t base = replay->buffers.scratch.address;
    state->mapped.items += base;
    state->saved.items += base;
    state->watched.items += base;
    state->blocks += base;

    uint64_t zeros = base + staged.count;
    uint64_t report = zeros + held_size;
    state->held = zeros;
    if (request->wants_coverage)
        state->coverage = report;
    else
        state->hits = report;
    state->undo_lines = report + report_size;
    state->undo_used = state->undo_lines + state->undo_capacity * sizeof(struct undo_line);

    return backend_write(replay->backend, base, staged.items, staged.count, failure) &&
           backend_clear(replay->backend, zeros, state->undo_used - zeros, failure);
}

/* ---- The copy's own variables ---- */

/* The addresses at which a window's stores may start: in the saved range that its pointer is in, or
 * else the next one of the same allocation. */
static struct pass_range store_window(const struct replay *replay,
                                      const struct instrument_window *window, range_list saved) {
    struct pass_range bounds = reach_origin_bounds(replay, window->origin);
    uint64_t pointer = reach_origin_address(replay, window->origin);

    struct pass_range chosen = {0};
    EACH(range, saved) {
        struct pass_range part = range_overlap(*range, bounds);
        if (range_size(part) < window->widest_store)
            continue;

        chosen = (struct pass_range){part.start, part.end - window->widest_store + 1};
        if (part.end > pointer)
            break;
    }
    return chosen;
}

static bool write_table(const struct replay *replay, const struct kernel_copy *copy,
                        const struct pass_request *request, range_list saved, uint64_t shared_limit,
                        struct failure *failure) {
    uint64_t *table = NEW(replay->pool, uint64_t, copy->code.table_words);
    table[TABLE_SHARED_LIMIT] = shared_limit;
    table[TABLE_DECLARING] = request->declaring;

    /* A wide store may start before a watched range, and still reach it. */
    if (request->watched.count) {
        table[TABLE_WATCH_START] = request->watched.items[0].start - PASS_WIDEST_ACCESS;
        table[TABLE_WATCH_SPAN] = LAST(request->watched).end - table[TABLE_WATCH_START];
    }

    if (request->screening) {
        uint64_t *word = &table[TABLE_FIXED_WORDS];
        EACH(array, request->screening->arrays) {
            *word++ = array->start;
            *word++ = array->size;
        }
    }

    EACH(window, copy->code.windows) {
        struct pass_range range = window->is_for_stores
                                      ? store_window(replay, window, saved)
                                      : reach_origin_bounds(replay, window->origin);
        table[window->word] = range.start;
        table[window->word + 1] = range_size(range);
    }

    return backend_write(replay->backend, copy->addresses.table, table,
                         copy->code.table_words * sizeof *table, failure);
}

static bool clear_declarations(const struct replay *replay, const struct kernel_copy *copy,
                               struct failure *failure) {
    size_t count = replay->facts->markers.count * MARKER_WORDS;
    struct pass_declared *declared = NEW(replay->pool, struct pass_declared, count);
    for (size_t i = 0; i < count; i++)
        declared[i] = (struct pass_declared){PASS_UNDECLARED, PASS_UNDECLARED};

    return backend_write(replay->backend, copy->addresses.declared, declared,
                         count * sizeof *declared, failure);
}

static bool clear_assertions(const struct replay *replay, const struct kernel_copy *copy,
                             struct failure *failure) {
    size_t count = replay->facts->annotations.count;
    if (!count)
        return true;

    struct pass_assertion *assertions = NEW(replay->pool, struct pass_assertion, count);
    for (size_t i = 0; i < count; i++)
        assertions[i].first_block = UINT64_MAX;

    return backend_write(replay->backend, copy->addresses.assertions, assertions,
                         count * sizeof *assertions, failure);
}

/* A copy has constant memory of its own, which must hold what the program put in the original's. */
static bool copy_constants(const struct replay *replay, const struct kernel_copy *copy,
                           struct failure *failure) {
    const struct ptx_kernel *kernel = replay->facts->kernel;
    for (size_t i = 0; i < kernel->variables.count; i++) {
        const struct ptx_variable *variable = &kernel->variables.items[i];
        uint64_t to = copy->addresses.variables[i];
        if (variable->space != SPACE_CONST || !to)
            continue;

        uint64_t from = 0;
        uint64_t size = 0;
        backend_find_variable(replay->backend, replay->launch, variable->name, &from, &size);
        if (size && !backend_copy(replay->backend, to, from, MIN(size, variable->size), failure))
            return false;
    }
    return true;
}

bool replay_prepare(struct replay *replay, struct kernel_copy *copy,
                    const struct pass_request *request, struct pass_state *state,
                    struct failure *failure) {
    if (!kernel_copy_locate(copy, replay->backend, replay->facts->kernel, failure))
        return false;

    *state = (struct pass_state){
        .shared_limit = backend_shared_limit(replay->backend, copy->module, replay->launch),
        .others_run = instrument_runs_other_blocks(replay->facts->kernel),
        .spares_blocks = copy->code.can_spare_blocks && !replay->has_faulted,
        .coverage_shift = request->coverage_shift,
        /* The device keeps a minimum in each of these. */
        .stored_start = UINT64_MAX,
        .overwritten = UINT64_MAX,
        .stuck_block = UINT64_MAX,
    };
    range_list saved = undo_saved_ranges(replay, copy);

    if (!prepare_ring(replay, request->log != NULL, state, failure) ||
        !write_scratch(replay, copy, request, saved, state, failure) ||
        !write_table(replay, copy, request, saved, state->shared_limit, failure) ||
        !copy_constants(replay, copy, failure) || !clear_assertions(replay, copy, failure))
        return false;
    if (request->declaring && !clear_declarations(replay, copy, failure))
        return false;
    if (request->screening &&
        !screen_pass_prepare(replay, copy, request->screening, state->shared_limit, failure))
        return false;

    return backend_write(replay->backend, copy->addresses.state, state, sizeof *state, failure);
}

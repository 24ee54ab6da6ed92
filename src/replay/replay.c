#include "replay/replay.h"

#include <string.h>

#include "replay/pass.h"
#include "replay/reach.h"
#include "replay/undo.h"

/* A pass runs again after it has held stores back, which a few runs settle, for each allocation
 * that it is the first to find, and once if a fault has stopped it. */
enum { MAX_RUNS = 64 };

uint64_t launch_word(const struct launch *launch, uint64_t offset) {
    uint64_t word = 0;
    if (offset < launch->argument_size)
        memcpy(&word, launch->arguments + offset, MIN(sizeof word, launch->argument_size - offset));
    return word;
}

bool replay_open(struct replay *replay, struct failure *failure) {
    if (!instrument_can_replay(replay->pool, replay->facts->kernel, failure) ||
        !backend_synchronize(replay->backend, replay->limits.timeout, failure))
        return false;

    if (replay->spare_buffers) {
        replay->buffers = *replay->spare_buffers;
        *replay->spare_buffers = (struct pass_buffers){0};
    }

    reach_find_pointers(replay);
    return undo_is_possible(replay, failure);
}

static bool load_copy(struct replay *replay, const struct pass_request *pass,
                      struct kernel_copy *copy, struct failure *failure) {
    struct instrument_request request = {
        .facts = replay->facts,
        .is_pointer = replay->is_pointer,
        .is_borrowed = replay->is_borrowed,
        .screening = pass->screening,
        .may_be_lean = pass->screening || !replay->wants_values,
    };
    if (pass->log) {
        request.plan = pass->log->plan;
        request.may_be_lean = undo_allows_lean_record(pass->watch);
    }
    return kernel_copy_load(copy, replay->backend, replay->launch, &request, failure);
}

static bool run_once(struct replay *replay, struct kernel_copy *copy,
                     const struct pass_request *request, struct pass_state *state,
                     struct pass_result *result, struct failure *failure) {
    *result = (struct pass_result){0};
    if (request->log)
        log_clear(request->log);

    if (!replay_undo(replay, failure) || !undo_save(replay, copy, request, failure) ||
        !replay_prepare(replay, copy, request, state, failure) ||
        !backend_start(replay->backend, copy->module, replay->launch, failure))
        return false;
    replay->running = copy->module;
    undo_note_start(replay, copy);

    if (!pass_attend(replay, copy, request->log, state, result, failure))
        return false;
    if (!result->is_stuck)
        undo_note_end(replay, copy, request, state, result);
    return true;
}

static struct kernel_copy *copy_for(const struct replay *replay,
                                    const struct pass_request *request) {
    if (request->screening)
        return replay->screening_copy;
    return request->log ? replay->record_copy : replay->watch_copy;
}

bool replay_run(struct replay *replay, const struct pass_request *request,
                struct pass_result *result, struct failure *failure) {
    struct kernel_copy *copy = copy_for(replay, request);

    /* To undo the last pass may take its copy, which is about to be replaced. */
    if (!replay_undo(replay, failure) || !load_copy(replay, request, copy, failure))
        return false;

    for (int run = 0; run < MAX_RUNS; run++) {
        struct pass_state state;
        if (!run_once(replay, copy, request, &state, result, failure))
            return false;
        if (result->is_stuck)
            return true;

        /* Nothing that such a run reports can be believed, not even a fault. */
        if (state.is_holding) {
            if (!undo_widen(replay, &state, failure))
                return false;
            continue;
        }

        if (state.spares_blocks && state.fault_count) {
            replay->has_faulted = true;
            continue;
        }

        bool was_legal;
        if (!reach_review_fault(replay, result, &was_legal, failure))
            return false;
        if (!was_legal)
            return pass_read_reports(replay, copy, request, &state, result, failure);
        if (!undo_is_possible(replay, failure))
            return false;
    }

    return FAIL(failure,
                "it still reaches new memory after %d replays; pass its buffers as arguments",
                MAX_RUNS);
}

bool replay_read(const struct replay *replay, uint64_t address, void *bytes, size_t size,
                 struct failure *failure) {
    if (replay->backend)
        return backend_read(replay->backend, address, bytes, size, failure);
    if (!memory_image_read(&replay->before, address, bytes, size))
        return FAIL(failure, "the launch has been let go");
    return true;
}

bool replay_close(struct replay *replay, struct failure *failure) {
    /* What a stuck copy uses can't be freed. */
    if (!pass_stop(replay, failure))
        return false;

    bool is_undone = replay_undo(replay, failure);
    snapshot_release(&replay->undo.snapshot);
    replay->undo = (struct undo){0};

    /* A replay that was refused before it took the spare buffers must not replace them. */
    if (replay->spare_buffers && replay->buffers.control &&
        pass_buffers_are_small(&replay->buffers)) {
        *replay->spare_buffers = replay->buffers;
        replay->buffers = (struct pass_buffers){0};
    }
    pass_buffers_release(&replay->buffers, replay->backend);
    return is_undone;
}

#include "session/goals.h"

#include <stdlib.h>
#include <string.h>

/* An element that was named still gets a map of the mismatches around it. */
static bool map_mismatches(struct tracer *tracer, struct failure *failure) {
    const struct options *options = tracer->options;
    const struct trace *plan = &tracer->plan;
    bool has_map = plan->outputs.count > 0;
    if (!(options->expect || options->reference) || !plan->elements.count || has_map)
        return true;

    uint32_t tensor = plan->elements.items[0].tensor;
    if (options->expect && !expect_is_about(options->expect, &plan->tensors.items[tensor]))
        return true;

    const char *miss = NULL;
    uint64_t worst;
    bool is_wrong;
    if (!mismatch_search(tracer, tensor, &worst, &is_wrong, &miss, failure))
        return false;

    /* The element is still traced, but no findings must not pass for agreement. */
    if (miss)
        trace_set_note(&tracer->plan, "search",
                       pool_format(&tracer->pool, "not compared: %s", miss));
    return true;
}

static uint64_t hash_extents(const struct trace *plan) {
    uint64_t hash = 1;
    EACH(tensor, plan->tensors)
        hash = hash_mix(hash, hash_bytes(tensor->extents, sizeof tensor->extents));
    return hash;
}

static bool is_still_wanted(const struct held_launch *held, uint32_t element, uint64_t shape) {
    const struct selection *selection = &held->session->selection;
    if (selection->options->launch == LAUNCH_LAST)
        return true;

    /* A kernel that was right once in some shape is not compared again in that shape. */
    bool is_mismatch = selection->options->elements.items[element].choice == ELEMENT_MISMATCH;
    if (is_mismatch && held->kernel->searched_shape == shape)
        return false;
    return !selection->elements[element].is_found;
}

static bool choose_element(struct held_launch *held, uint32_t element, struct failure *failure) {
    struct selection *selection = &held->session->selection;
    struct element_outcome *outcome = &selection->elements[element];
    enum choice *choice = &held->choices[element];
    struct tracer *tracer = &held->traced->tracer;
    const struct element_spec *spec = &selection->options->elements.items[element];
    const char *miss;
    if (!elements_choose(tracer, spec, choice, &miss, failure))
        return false;

    /* Why a kernel with the output lacks the element says more than that another has no such one.
     */
    enum miss_rank rank = elements_have_output(tracer, spec) ? MISS_DECLARED : MISS_MISFIT;

    /* A search that finds nothing wrong is worth a trace only until a better one comes. */
    if (*choice == CHOICE_MISSED)
        miss_note(&outcome->miss, rank, miss);
    else if (*choice == CHOICE_FOUND || !outcome->answer ||
             (*choice == CHOICE_LEAD && !outcome->is_lead))
        held->is_worthwhile = true;
    return true;
}

/* `misfit` says why --tensor doesn't fit this launch, or is null. */
static bool choose_all_elements(struct held_launch *held, const char *misfit,
                                struct failure *failure) {
    struct tracer *tracer = &held->traced->tracer;
    const struct options *options = tracer->options;

    struct failure unbound;
    if (!misfit && options->expect &&
        !expect_bind(options->expect, &tracer->plan, held->launch.number, &unbound))
        misfit = unbound.message;

    uint64_t shape = hash_extents(&tracer->plan);
    tracer->excused = held->kernel->lookout.excused;
    for (uint32_t i = 0; i < options->elements.count; i++) {
        if (!is_still_wanted(held, i, shape))
            continue;
        if (misfit)
            miss_note(&held->session->selection.elements[i].miss, MISS_MISFIT, misfit);
        else if (!choose_element(held, i, failure))
            return false;
    }

    held->kernel->searched_shape = shape;
    held->kernel->lookout = lookout_plan(tracer);
    held->kernel->lookout.is_posted &= !misfit;
    return map_mismatches(tracer, failure);
}

static bool has_wanted_shape(const struct tracer *tracer) {
    if (!tracer->options->shape_rank)
        return true;
    EACH(tensor, tracer->plan.tensors)
        if (tensor->role == TENSOR_OUTPUT && elements_fit_shape(tracer->options, tensor))
            return true;
    return false;
}

static void choose_block(struct held_launch *held) {
    struct tracer *tracer = &held->traced->tracer;
    const uint32_t *grid = held->launch.shape.grid;
    const int64_t *block = tracer->options->block;

    for (int axis = 0; axis < 3; axis++) {
        if (block[axis] >= 0 && block[axis] < grid[axis])
            continue;
        miss_note(&held->session->selection.block_miss, MISS_DECLARED,
                  pool_format(&tracer->pool,
                              "--trace-block is outside the grid of %.80s, which is %ux%ux%u; "
                              "blocks count from 0",
                              tracer->kernel->name, grid[0], grid[1], grid[2]));
        return;
    }

    if (has_wanted_shape(tracer)) {
        tracer->has_block = true;
        tracer->block = (uint64_t)(block[0] + grid[0] * (block[1] + grid[1] * block[2]));
        held->is_worthwhile = true;
    }
}

static void choose_for_rerun(struct held_launch *held) {
    struct tracer *tracer = &held->traced->tracer;
    const struct rerun *rerun = held->session->setup.rerun;
    tracer_add_wanted_values(tracer, rerun->values, rerun->value_count);

    /* This is what a watch pass would find, had it any way to come back. */
    if (rerun->is_deadlocked) {
        tracer->is_hung = true;
        tracer->watch = (struct pass_result){.timed_out = true,
                                             .is_stuck = true,
                                             .cut_reason = PASS_DEADLOCK,
                                             .stuck_block = UINT64_MAX};
    }
}

static bool has_failed_assertion(const struct tracer *tracer, const struct pass_result *result) {
    if (!result->assertions)
        return false;
    for (size_t i = 0; i < tracer->kernel->facts->annotations.count; i++)
        if (result->assertions[i].count)
            return true;
    return false;
}

/* A launch that nobody asked for by name is traced only if a watch pass shows something. */
static bool look_for_anything(struct held_launch *held, struct failure *failure) {
    struct tracer *tracer = &held->traced->tracer;
    struct pass_request request = {.watched = tracer_addresses(tracer)};
    struct pass_result result;
    if (!tracer_watch(tracer, request, &result, failure))
        return false;

    bool writes_wanted_value = held->goals.rerun && result.hits.count;
    bool fails_assertion = held->goals.assertions && has_failed_assertion(tracer, &result);
    held->is_worthwhile =
        result.fault_count || result.timed_out || writes_wanted_value || fails_assertion;
    return true;
}

/* A recording holds every value, so it meets all that a rerun may want of its launch. */
static bool record_whole(struct held_launch *held, struct failure *failure) {
    uint64_t size;
    if (!tracer_record(&held->traced->tracer, &size, failure))
        return false;

    held->session->selection.recorded_bytes += size;
    held->kernel->is_too_long_to_record = !size;
    held->traced->is_recording = size;
    held->is_worthwhile = size;
    return true;
}

bool goals_choose(struct held_launch *held, struct failure *failure) {
    struct tracer *tracer = &held->traced->tracer;
    const struct options *options = tracer->options;
    struct goals goals = held->goals;
    held->choices = NEW(&tracer->pool, enum choice, options->elements.count);

    const char *misfit;
    if (!tensors_declare(tracer, &misfit, failure))
        return false;
    if (goals.elements && !choose_all_elements(held, misfit, failure))
        return false;
    if (goals.block || (held->is_worthwhile && options->has_block))
        choose_block(held);
    if (goals.recording && !record_whole(held, failure))
        return false;
    if (held->traced->is_recording)
        return true;
    if (goals.rerun)
        choose_for_rerun(held);

    if (!held->is_worthwhile && (goals.assertions || goals.rerun || tracer->is_hung))
        return look_for_anything(held, failure);
    return true;
}

/* With --launch last, each launch replaces the one before, so the search is short. */
static void drop_trace(struct session *session, struct traced_launch *dropped) {
    size_t index = session->traced.count - 1;
    while (session->traced.items[index] != dropped)
        index--;

    session->traced.count--;
    for (; index < session->traced.count; index++)
        session->traced.items[index] = session->traced.items[index + 1];
    session_drop_draft(session, dropped);
    tracer_release(&dropped->tracer);
    free(dropped);
}

static void replace_answer(struct session *session, struct traced_launch **answer,
                           struct traced_launch *better) {
    struct traced_launch *earlier = *answer;
    if (earlier && earlier->uses && --earlier->uses == 0)
        drop_trace(session, earlier);

    better->uses++;
    *answer = better;
}

void goals_note_answers(struct held_launch *held) {
    struct session *session = held->session;
    struct selection *selection = &session->selection;
    const struct options *options = selection->options;
    struct traced_launch *traced = held->traced;

    for (uint32_t i = 0; i < options->elements.count; i++) {
        if (held->choices[i] == CHOICE_MISSED)
            continue;
        replace_answer(session, &selection->elements[i].answer, traced);
        selection->elements[i].is_found = held->choices[i] == CHOICE_FOUND;
        selection->elements[i].is_lead = held->choices[i] == CHOICE_LEAD;
    }
    if (held->goals.block) {
        replace_answer(session, &held->kernel->checked, traced);
        held->kernel->was_checked = true;
    }

    /* A kernel's first failed assertion, a crash and what a rerun finds are never replaced. */
    bool fails_assertion = has_failed_assertion(&traced->tracer, &traced->tracer.watch);
    if (!traced->uses || (fails_assertion && !held->kernel->has_failed_assertion))
        traced->uses++;
    held->kernel->has_failed_assertion |= fails_assertion;

    bool has_everything = selection_has_all_elements(selection) && options->launch != LAUNCH_LAST;
    if (!session->setup.rerun)
        session->was_stopped = (options->stop_after_trace && has_everything) ||
                               (options->stop_on_assert && fails_assertion);
}

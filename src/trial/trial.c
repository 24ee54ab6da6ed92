/* The order of the work on one element. */
#include "trial/trial.h"

#include <malloc.h>
#include <math.h>

#include "base/progress.h"
#include "request/options.h"
#include "trial/choose.h"
#include "trial/examine.h"
#include "trial/function.h"
#include "trial/inputs.h"
#include "trial/python.h"
#include "trial/workers.h"

/* A baseline may take this many of the executor's steps for each second of the budget, which is
 * about a fifth of that second. A launch that needs more leaves no time to try changes. */
enum { BASELINE_STEPS_PER_SECOND = 100000 };
/* A naive kernel takes many short steps, and runs only a few times. */
enum { GOOD_STEPS_FACTOR = 4 };
/* Each run allocates its block's registers. Below this size the C library keeps them for the next.
 */
enum { KEPT_ALLOCATION = 32 << 20 };

static uint64_t baseline_steps(const struct trial *trial) {
    /* A baseline has only one core, so what further cores add to the budget doesn't lengthen it. */
    double seconds = trial->request->seconds;
    double share = seconds * LEAST_DEFAULT_TRIAL_SECONDS / (double)options_default_trial_seconds();
    return (uint64_t)(fmax(share, fmin(seconds, LEAST_DEFAULT_TRIAL_SECONDS)) *
                      BASELINE_STEPS_PER_SECOND);
}

bool trial_find_target(struct trial *trial) {
    const struct trial_request *request = trial->request;
    trial->obstacle = OBSTACLE_TOO_LONG;
    if (sandbox_run_baseline(&trial->bad, baseline_steps(trial)) == BASELINE_TOO_LONG)
        return false;

    trial->obstacle = OBSTACLE_NO_TARGET;
    if (request->function)
        return target_from_function(&trial->target, &trial->bad, request->element,
                                    request->function, trial->may_vary);
    if (!request->good)
        return target_from_values(&trial->target, &trial->bad, request->element,
                                  LAST(trial->bad.launches).saved->wanted);

    if (!inputs_copy(&trial->bad, &trial->good))
        trial->may_vary = false;
    if (sandbox_run_baseline(&trial->good, GOOD_STEPS_FACTOR * baseline_steps(trial)) ==
        BASELINE_TOO_LONG) {
        trial->obstacle = OBSTACLE_GOOD_TOO_LONG;
        return false;
    }
    return target_from_sandbox(&trial->target, &trial->bad, request->element, &trial->good,
                               request->good_element);
}

static bool find_target_and_survey(struct trial *trial) {
    EACH(subject, trial->bad.subjects)
        patch_observe((*subject)->patched, survey_observe, &(*subject)->survey);
    bool is_found = trial_find_target(trial);
    if (!is_found && trial->request->function && trial->obstacle == OBSTACLE_NO_TARGET) {
        trial->may_vary = false;
        is_found = target_from_function(&trial->target, &trial->bad, trial->request->element,
                                        trial->request->function, false);
    }

    EACH(subject, trial->bad.subjects) {
        patch_clear((*subject)->patched);
        survey_finish(&(*subject)->survey);
    }
    return is_found;
}

/* Whether a sandbox, as its baseline left it, has about the value that its trace has. */
static bool reproduces(const struct sandbox *sandbox, const struct element *element,
                       double tolerance) {
    struct tensor_view view;
    if (!tensor_view_open(sandbox, &sandbox->trace->tensors.items[element->tensor], &view))
        return false;

    const struct buffer *buffer = &sandbox->buffers.items[view.placement->buffer];
    uint64_t offset = (uint64_t)(view.base + element->offset);
    uint64_t bits = 0;
    if (offset >= buffer->saved->size || offset + type_size(view.tensor.type) > buffer->saved->size)
        return false;
    memcpy(&bits, buffer->bytes + offset, type_size(view.tensor.type));
    return bits == element->bits ||
           fabs(number_value(view.tensor.type, bits) -
                number_value(view.tensor.type, element->bits)) <= tolerance;
}

static bool open_sandboxes(struct trial *trial, struct failure *failure) {
    const struct trial_request *request = trial->request;
    if (request->good && !sandbox_open(&trial->good, &trial->pool, request->good,
                                       request->good_element, false, failure))
        return false;
    if (!sandbox_open(&trial->bad, &trial->pool, request->bad, request->element, true, failure))
        return false;

    if (request->good)
        python_prefer(&trial->good, request->good_element,
                      GOOD_STEPS_FACTOR * baseline_steps(trial));
    python_drop_if_doubtful(&trial->good);
    python_prefer(&trial->bad, request->element, baseline_steps(trial));
    return true;
}

static void run_trial(void *context, void *result) {
    const struct trial_request *request = context;
    struct repair *repair = result;
    mallopt(M_MMAP_THRESHOLD, KEPT_ALLOCATION);
    mallopt(M_TRIM_THRESHOLD, 2 * KEPT_ALLOCATION);

    struct trial trial = {.request = request,
                          .examining_seconds = request->seconds,
                          .may_vary = request->good || request->function};
    trial.obstacle = OBSTACLE_CANT_RUN;
    if (!open_sandboxes(&trial, &repair->refusal) || !find_target_and_survey(&trial)) {
        repair->obstacle = trial.obstacle;
        return;
    }

    bool is_faithful =
        reproduces(&trial.bad, request->element, 2 * trial.target.tolerance * trial.target.scale);

    bool hides_fault = !trial.target.values.items[trial.target.element].was_wrong ||
                       inputs_may_hide_faults(&trial.bad);
    if (trial.may_vary && hides_fault) {
        inputs_vary(&trial.bad, 1, 1);
        repair->is_on_other_inputs = true;
        if (!trial_find_target(&trial))
            return;
    }
    if (!trial.target.wrong_count)
        return;

    repair->is_permuted = target_is_permuted(&trial.target);

    struct constants constants;
    constants_gather(&constants, request, &trial.bad, request->good ? &trial.good : NULL);
    struct search search = {.pool = &trial.pool,
                            .sandbox = &trial.bad,
                            .element = request->element,
                            .finding = request->finding,
                            .target = &trial.target,
                            .constants = &constants,
                            .seconds_left = request->seconds,
                            .examine = examine_repairs,
                            .context = &trial};
    search_run(&search);

    repair->value_count = trial.target.values.count;
    repair->wrong_before = trial.target.wrong_count;
    repair->trial_count = search.trial_count;
    repair->ran_out_of_time = search.seconds_left <= 0;
    EACH(success, search.successes)
        if (trial.may_vary && success_is_whole(success) && !success->flaws.was_run_on_other_inputs)
            is_faithful = false;

    /* Many a wrong change mends an output that is made of ones. */
    repair->is_on_plain_inputs = !trial.may_vary && inputs_may_hide_faults(&trial.bad);
    choose_repair(&search, is_faithful && !repair->is_on_plain_inputs, repair);
}

void trial_find_repair(const struct trial_request *request, struct repair *repair) {
    *repair = (struct repair){0};
    bool has_launches =
        trace_saved_launch(request->bad, request->element->launch) &&
        (!request->good || trace_saved_launch(request->good, request->good_element->launch));
    if (request->seconds <= 0)
        return;
    if (!has_launches) {
        repair->obstacle = OBSTACLE_NOT_SAVED;
        return;
    }

    progress_stage("trials (Ctrl-C ends them)");
    progress_set_total((uint64_t)(request->seconds * 1e9));
    if (!workers_run_alone(run_trial, (void *)request, repair, sizeof *repair, request->seconds))
        repair->obstacle = OBSTACLE_UNFINISHED;
}

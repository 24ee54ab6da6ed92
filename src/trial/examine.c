#include "trial/examine.h"

#include <math.h>
#include <stdlib.h>

#include "trial/bystanders.h"
#include "trial/inputs.h"
#include "trial/workers.h"

/* Inputs this much larger overflow an exponential, and little else. */
#define LARGE_GAIN 64.0
#define GROSS_ERROR 0.05

/* A test may take this share of the seconds that are left, but always that of the whole budget. */
#define SHARE_OF_REST (1.0 / 3)
#define LEAST_SHARE 0.05

struct examination {
    struct trial *trial;
    success_list repairs;
    const struct test *test;

    /* What the tests prepare. */
    const struct activity *usual;
    bystander_list bystanders;
    double usual_share_not_finite;
};

/* One kind of test. It is prepared once, in a process of its own since that may change the inputs,
 * and then applied to each repair. `prepare` says whether it can be. */
struct test {
    bool (*prepare)(struct examination *examination);
    void (*apply)(const struct examination *examination, const struct change *change,
                  struct flaws *flaws);
    bool is_required; /* so a repair that misses it is unexamined */
};

static bool run_repair(struct trial *trial, const struct change *change) {
    return change_run(&trial->bad, change, (block_list){0});
}

/* ---- Other inputs ---- */

static bool prepare_other_inputs(struct examination *examination) {
    struct trial *trial = examination->trial;
    double tolerance = trial->target.tolerance;
    inputs_vary(&trial->bad, 2, 1);
    if (!trial_find_target(trial))
        return false;

    /* A right kernel differs from the good one by its rounding, whatever the fault's size is. */
    trial->target.tolerance = fmax(trial->target.tolerance, 2 * tolerance);
    return true;
}

static void try_other_inputs(const struct examination *examination, const struct change *change,
                             struct flaws *flaws) {
    struct trial *trial = examination->trial;
    flaws->was_run_on_other_inputs = true;
    flaws->fails_on_other_inputs =
        !run_repair(trial, change) || target_score(&trial->target, false).wrong;
}

/* ---- What a repair does to the rest of the kernel's work ---- */

static bool prepare_side_effects(struct examination *examination) {
    struct trial *trial = examination->trial;
    examination->usual = flaws_observe(&trial->pool, &trial->bad, &(struct change){0});

    if (trial->request->good) {
        run_repair(trial, &(struct change){0});
        examination->bystanders = bystanders_find(&trial->target, &trial->good);
    }
    return true;
}

static void find_side_effects(const struct examination *examination, const struct change *change,
                              struct flaws *flaws) {
    struct trial *trial = examination->trial;
    flaws_find(&trial->bad, change, examination->usual, flaws);

    if (examination->bystanders.count && run_repair(trial, change))
        flaws->spoils_other_output = !bystanders_are_right(&trial->target, examination->bystanders);
}

/* ---- Large inputs ---- */

/* A fault in a guard against overflow, such as a softmax's maximum, is also mended by taking the
 * guard away. Only large inputs tell the two apart. */
static bool prepare_large_inputs(struct examination *examination) {
    struct trial *trial = examination->trial;
    inputs_vary(&trial->bad, 2, LARGE_GAIN);
    if (!trial_find_target(trial))
        return false;

    examination->usual_share_not_finite = target_share_not_finite(&trial->target);
    return true;
}

static void try_large_inputs(const struct examination *examination, const struct change *change,
                             struct flaws *flaws) {
    const struct target *target = &examination->trial->target;
    if (!run_repair(examination->trial, change))
        return;

    /* A naive kernel may have no such guard. The bad one then shows what can be had. */
    if (target->is_finite)
        flaws->overflows = target_score(target, false).error > GROSS_ERROR;
    else
        flaws->overflows =
            target_share_not_finite(target) > examination->usual_share_not_finite + GROSS_ERROR;
}

/* ---- Running a test ---- */

struct verdict {
    bool is_given;
    struct flaws flaws;
};

struct test_result {
    bool is_impossible;
    double seconds_used;
    struct verdict verdicts[];
};

static double judge_repair(void *context, size_t index, void *result) {
    const struct examination *examination = context;
    const struct success *repair = examination->repairs.items[index];
    struct verdict *verdict = result;

    verdict->flaws = repair->flaws;
    examination->test->apply(examination, &repair->change, &verdict->flaws);
    verdict->is_given = true;
    return INFINITY;
}

static void run_test_apart(void *context, void *result) {
    struct examination *examination = context;
    struct trial *trial = examination->trial;
    struct test_result *outcome = result;
    outcome->is_impossible = !examination->test->prepare(examination);
    if (outcome->is_impossible)
        return;

    struct work work = {.context = examination,
                        .count = examination->repairs.count,
                        .result_size = sizeof(struct verdict),
                        .has_long_jobs = true,
                        .run = judge_repair,
                        .seconds = fmax(SHARE_OF_REST * trial->examining_seconds,
                                        LEAST_SHARE * trial->request->seconds)};
    const struct verdict *verdicts = workers_run(&trial->pool, &work);
    memcpy(outcome->verdicts, verdicts, work.count * sizeof *verdicts);
    outcome->seconds_used = work.seconds_used;
}

static int compare_repairs(const void *left, const void *right) {
    const struct success *a = *(struct success *const *)left;
    const struct success *b = *(struct success *const *)right;
    double a_cost = success_cost(a);
    double b_cost = success_cost(b);
    return a_cost != b_cost ? ORDER(a_cost, b_cost) : ORDER(a, b);
}

static void run_test(struct trial *trial, success_list repairs, struct test test) {
    size_t size = sizeof(struct test_result) + repairs.count * sizeof(struct verdict);
    struct test_result *result = pool_allocate(&trial->pool, size, 1);
    struct examination examination = {.trial = trial, .repairs = repairs, .test = &test};

    qsort((void *)repairs.items, repairs.count, sizeof(struct success *), compare_repairs);
    workers_run_apart(run_test_apart, &examination, result, size, trial->request->seconds);
    trial->examining_seconds -= result->seconds_used;

    for (size_t i = 0; i < repairs.count && !result->is_impossible; i++) {
        if (result->verdicts[i].is_given)
            repairs.items[i]->flaws = result->verdicts[i].flaws;
        else if (test.is_required)
            repairs.items[i]->flaws.is_unexamined = true;
    }
}

void examine_repairs(void *context, success_list repairs) {
    struct trial *trial = context;

    /* Until it is known, a repair is taken to change everything. */
    EACH(repair, repairs)
        (*repair)->flaws.disturbance = 1;

    /* This is the quickest test, and tells most. */
    if (trial->may_vary)
        run_test(trial, repairs, (struct test){prepare_other_inputs, try_other_inputs, true});
    run_test(trial, repairs, (struct test){prepare_side_effects, find_side_effects, true});
    if (trial->may_vary)
        run_test(trial, repairs, (struct test){prepare_large_inputs, try_large_inputs, false});
}

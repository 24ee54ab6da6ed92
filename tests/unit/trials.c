/* The examination of repairs, where a script can't choose how much time it has. */
#include "store/store.h"
#include "trial/examine.h"
#include "unit/suites.h"

/* The flaws of a repair that changes nothing, and so has none to find. */
static struct flaws examine_within(const struct trace *trace, double seconds) {
    struct trial_request request = {
        .bad = trace, .element = trace->elements.items, .seconds = seconds};
    struct trial trial = {.request = &request, .examining_seconds = seconds};
    struct failure failure;
    ck_assert_msg(sandbox_open(&trial.bad, &trial.pool, trace, request.element, true, &failure),
                  "%s", failure.message);
    ck_assert(sandbox_run_baseline(&trial.bad, UINT32_MAX) != BASELINE_TOO_LONG);

    struct success repair = {0};
    success_list repairs = {0};
    PUSH(&trial.pool, repairs, &repair);
    examine_repairs(&trial, repairs);

    pool_release(&trial.pool);
    return repair.flaws;
}

START_TEST(a_repair_is_doubted_if_there_is_no_time_to_examine_it) {
    struct trace trace;
    struct failure failure;
    ck_assert_int_eq(shell("run --trace-elem 5,7 -- sgemm_naive m=32 n=32 k=32").status, 0);
    ck_assert_msg(store_load(&test_pool, "trace.db", false, &trace, &failure), "%s",
                  failure.message);

    struct flaws examined = examine_within(&trace, 10);
    ck_assert(!examined.is_unexamined);
    ck_assert_double_eq(flaws_doubt(&examined), 0);
    ck_assert_double_eq(examined.disturbance, 0);

    struct flaws hurried = examine_within(&trace, 0);
    struct flaws lucky = {.fails_on_other_inputs = true};
    ck_assert(hurried.is_unexamined);
    ck_assert_double_ge(flaws_doubt(&hurried), flaws_doubt(&lucky));
    ck_assert_double_eq(hurried.disturbance, 1);
}
END_TEST

Suite *trials_suite(void) {
    Suite *suite = suite_create("trials");
    TCase *all = add_case(suite, "trials");
    tcase_add_test(all, a_repair_is_doubted_if_there_is_no_time_to_examine_it);
    return suite;
}

#include "unit/suites.h"

int main(void) {
    SRunner *runner = srunner_create(requests_suite());
    srunner_add_suite(runner, spellings_suite());
    srunner_add_suite(runner, references_suite());
    srunner_add_suite(runner, ptx_suite());
    srunner_add_suite(runner, effects_suite());
    srunner_add_suite(runner, images_suite());
    srunner_add_suite(runner, executor_suite());
    srunner_add_suite(runner, passes_suite());
    srunner_add_suite(runner, accesses_suite());
    srunner_add_suite(runner, tensor_core_suite());
    srunner_add_suite(runner, memory_suite());
    srunner_add_suite(runner, bit_flow_suite());
    srunner_add_suite(runner, slices_suite());
    srunner_add_suite(runner, findings_suite());
    srunner_add_suite(runner, trials_suite());
    srunner_add_suite(runner, store_suite());
    srunner_add_suite(runner, shortcuts_suite());
    return run_suites(runner);
}

/* Each file here makes one suite. */
#ifndef TT_TESTS_UNIT_SUITES_H
#define TT_TESTS_UNIT_SUITES_H

#include "support/support.h"

Suite *requests_suite(void);
Suite *spellings_suite(void);
Suite *references_suite(void);
Suite *ptx_suite(void);
Suite *effects_suite(void);
Suite *images_suite(void);
Suite *executor_suite(void);
Suite *passes_suite(void);
Suite *accesses_suite(void);
Suite *tensor_core_suite(void);
Suite *memory_suite(void);
Suite *bit_flow_suite(void);
Suite *slices_suite(void);
Suite *findings_suite(void);
Suite *trials_suite(void);
Suite *store_suite(void);
Suite *shortcuts_suite(void);

#endif

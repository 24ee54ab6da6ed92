/* What the test programs share: running commands in a folder of their own, and asking traces. */
#ifndef TT_TESTS_SUPPORT_SUPPORT_H
#define TT_TESTS_SUPPORT_SUPPORT_H

#include <check.h>

#include "base/text.h"
#include "ptx/facts.h"

extern struct pool test_pool;

struct outcome {
    int status;
    const char *out, *errors;
};

/* Moves into a new, empty folder, and later removes it. */
void folder_enter(void);
void folder_leave(void);

/* Runs a shell command. `tigertail` and the test programs are on its PATH, and `run` stands for
 * `tigertail run` on the backend under test. */
struct outcome shell(const char *format, ...) PRINTF_LIKE(1);

/* The rows of a query, with | between columns and a comma and a space between rows. */
const char *query(const char *database, const char *format, ...) PRINTF_LIKE(2);
/* What SQLite's json_extract gives for a path. */
const char *json_at(const char *json, const char *path);

const char *setting(const char *name);
bool is_on_gpu(void);
const char *read_text(const char *path);
/* A file's nth line, from 1, or "". */
const char *line_of(const char *path, long line);

/* The kernel `k` of some PTX, normalised for sm_90. */
const struct ptx_facts *facts_of(const char *ptx);

/* Adds a case that runs in a folder of its own. */
TCase *add_case(Suite *suite, const char *name);
int run_suites(SRunner *runner);

#endif

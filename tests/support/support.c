#include "support/support.h"

#include <sqlite3.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/system.h"

enum {
    LONGEST_COMMAND = 16384,
    LONGEST_FAILURE_MESSAGE = 1 << 16, /* Check's default is too short for a command's output */
    CASE_TIMEOUT_SECONDS = 300,
};

struct pool test_pool;
static char folder[64];

const char *setting(const char *name) {
    const char *value = getenv(name);
    return value ? value : "";
}

bool is_on_gpu(void) {
    return !strcmp(setting("BACKEND"), "gpu");
}

void folder_enter(void) {
    snprintf(folder, sizeof folder, "/tmp/tigertail-test.XXXXXX");
    if (!mkdtemp(folder) || chdir(folder))
        abort();
}

void folder_leave(void) {
    shell("rm -rf %s", folder);
}

const char *read_text(const char *path) {
    struct failure failure;
    char *text;
    if (!file_read(&test_pool, path, SIZE_MAX, &text, NULL, &failure))
        return "";
    return text;
}

const char *line_of(const char *path, long line) {
    if (line < 1)
        return "";

    const char *start = read_text(path);
    for (long skipped = 1; skipped < line; skipped++) {
        const char *end = strchr(start, '\n');
        if (!end)
            return "";
        start = end + 1;
    }
    return pool_string(&test_pool, start, strcspn(start, "\n"));
}

struct outcome shell(const char *format, ...) {
    char command[LONGEST_COMMAND];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(command, sizeof command, format, arguments);
    va_end(arguments);

    const char *out = pool_format(&test_pool, "%s/.out", folder);
    const char *errors = pool_format(&test_pool, "%s/.errors", folder);
    const char *script = pool_format(&test_pool,
                                     ". \"$ROOT/tests/support/shell.sh\"\n"
                                     "{ %s\n} >%s 2>%s </dev/null",
                                     command, out, errors);
    // NOLINTNEXTLINE(cert-env33-c): these commands are the tests' own
    int status = system(script);

    return (struct outcome){
        .status = WIFEXITED(status) ? WEXITSTATUS(status) : -1,
        .out = read_text(out),
        .errors = read_text(errors),
    };
}

static int add_row(void *context, int count, char **values, char **names) {
    struct text *rows = context;
    (void)names;

    text_separate(rows, ", ");
    for (int i = 0; i < count; i++) {
        if (i > 0)
            text_add(rows, "|");
        text_add(rows, "%s", values[i] ? values[i] : "NULL");
    }
    return 0;
}

const char *query(const char *database, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *sql = sqlite3_vmprintf(format, arguments);
    va_end(arguments);

    struct text rows = {.pool = &test_pool};
    sqlite3 *connection;
    int status = sqlite3_open_v2(database, &connection, SQLITE_OPEN_READWRITE, NULL);
    if (status == SQLITE_OK)
        status = sqlite3_exec(connection, sql, add_row, &rows, NULL);
    if (status != SQLITE_OK)
        text_add(&rows, "(%s)", sqlite3_errmsg(connection));

    sqlite3_free(sql);
    sqlite3_close(connection);
    return text_string(&rows);
}

const char *json_at(const char *json, const char *path) {
    char *sql = sqlite3_mprintf("SELECT json_extract(%Q, %Q)", json, path);
    const char *value = query(":memory:", "%s", sql);
    sqlite3_free(sql);
    return value;
}

const struct ptx_facts *facts_of(const char *ptx) {
    struct ptx_module *module = NEW(&test_pool, struct ptx_module, 1);
    struct ptx_kernel *kernel = NEW(&test_pool, struct ptx_kernel, 1);
    struct ptx_facts *facts = NEW(&test_pool, struct ptx_facts, 1);
    struct failure failure;

    ck_assert_msg(ptx_scan_module(&test_pool, ptx, module, &failure) &&
                      ptx_parse_kernel(&test_pool, module, "k", kernel, &failure),
                  "%s", failure.message);
    ptx_normalise(&test_pool, kernel, true, 90);
    ck_assert(ptx_gather_facts(&test_pool, kernel, facts, &failure));
    return facts;
}

TCase *add_case(Suite *suite, const char *name) {
    TCase *added = tcase_create(name);
    tcase_add_checked_fixture(added, folder_enter, folder_leave);
    tcase_set_timeout(added, CASE_TIMEOUT_SECONDS);
    suite_add_tcase(suite, added);
    return added;
}

int run_suites(SRunner *runner) {
    check_set_max_msg_size(LONGEST_FAILURE_MESSAGE);
    srunner_run_all(runner, CK_ENV);

    /* Running nothing is a failure too, so that a misspelt CK_RUN_CASE can't pass. */
    bool failed = srunner_ntests_failed(runner) || !srunner_ntests_run(runner);
    srunner_free(runner);
    return failed;
}

#include "support/support.h"

#include <sqlite3.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/system.h"

enum { LONGEST_COMMAND = 16384, PATIENT_SECONDS = 300 };

struct pool test_pool;
static char folder[64];

const char *setting(const char *name) {
    return getenv(name) ? getenv(name) : "";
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
    return file_read(&test_pool, path, SIZE_MAX, &text, NULL, &failure) ? text : "";
}

const char *line_of(const char *path, long line) {
    const char *text = read_text(path);
    while (--line > 0 && strchr(text, '\n'))
        text = strchr(text, '\n') + 1;
    return line ? "" : pool_string(&test_pool, text, strcspn(text, "\n"));
}

struct outcome shell(const char *format, ...) {
    char command[LONGEST_COMMAND];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(command, sizeof command, format, arguments);
    va_end(arguments);
    // NOLINTNEXTLINE(cert-env33-c): these commands are the tests' own
    int status = system(pool_format(
        &test_pool,
        "PATH=\"$BUILT/bin:$PROGRAMS:$PATH\"; unset MAKEFLAGS MAKELEVEL\n"
        "run() { LD_PRELOAD=$SANITIZER tigertail run --backend \"$BACKEND\" -f \"$@\"; }\n"
        "{ %s\n} >%s/.out 2>%s/.errors </dev/null",
        command, folder, folder));
    return (struct outcome){WIFEXITED(status) ? WEXITSTATUS(status) : -1,
                            read_text(pool_format(&test_pool, "%s/.out", folder)),
                            read_text(pool_format(&test_pool, "%s/.errors", folder))};
}

static int add_row(void *context, int count, char **values, char **names) {
    struct text *rows = context;
    (void)names;
    for (int i = 0; i < count; i++)
        text_add(rows, "%s%s", i ? "|" : rows->count ? ", " : "", values[i] ? values[i] : "NULL");
    return 0;
}

const char *query(const char *database, const char *format, ...) {
    struct text rows = {.pool = &test_pool};
    sqlite3 *connection;
    va_list arguments;
    va_start(arguments, format);
    char *sql = sqlite3_vmprintf(format, arguments);
    va_end(arguments);
    if (sqlite3_open_v2(database, &connection, SQLITE_OPEN_READWRITE, NULL) ||
        sqlite3_exec(connection, sql, add_row, &rows, NULL))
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

TCase *add_case(Suite *suite, const char *name) {
    TCase *added = tcase_create(name);
    tcase_add_checked_fixture(added, folder_enter, folder_leave);
    tcase_set_timeout(added, PATIENT_SECONDS);
    suite_add_tcase(suite, added);
    return added;
}

int run_suites(SRunner *runner) {
    check_set_max_msg_size(1 << 16);
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner) || !srunner_ntests_run(runner);
    srunner_free(runner);
    return failed;
}

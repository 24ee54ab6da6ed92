/* Runs the tests in tests/scripts/, each in a folder of its own. A test is some lines:
 *
 *     test NAME           starts one
 *     only cpu|gpu        it is skipped, and said to be, on the other backend
 *     needs COMMAND       likewise unless this command succeeds
 *     for WORD...         the lines below run once for each word, in place of {}
 *     $ COMMAND           runs in a shell, and must succeed unless `exit` follows
 *     exit STATUS
 *     says TEXT           its output or errors hold this
 *     lacks TEXT
 *     prints TEXT         its standard output is this line, and no more
 *     refuses TEXT        it wrote just one line of errors, which holds this, and left no trace
 *     json PATH VALUE     of its output
 *     blames KIND [MARK]  its JSON's first finding is of this kind, at a line marked FAULT [MARK]
 *     sql FILE QUERY => ROWS
 */
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/system.h"
#include "support/support.h"

struct script {
    const char *path, *first_line;
    const char *word; /* of its `for` */
};

static VECTOR(struct script) scripts;

static const char *this_line(const char *at) {
    return pool_string(&test_pool, at, strcspn(at, "\n"));
}

static const char *next_line(const char *at) {
    at += strcspn(at, "\n");
    return at + (*at == '\n');
}

static const char *substituted(const char *line, const char *word) {
    const char *hole = word ? strstr(line, "{}") : NULL;
    return hole ? pool_format(&test_pool, "%.*s%s%s", (int)(hole - line), line, word,
                              substituted(hole + 2, word))
                : line;
}

static bool blames(const char *json, const char *wanted, const char **got) {
    const char *kind = json_at(json, "$.findings[0].kind"), *mark = strchr(wanted, ' ');
    const char *line = line_of(json_at(json, "$.findings[0].places[0].file"),
                               strtol(json_at(json, "$.findings[0].places[0].line"), NULL, 10));
    *got = pool_format(&test_pool, "%s, at: %s", kind, line);
    return strlen(kind) == strcspn(wanted, " ") && text_starts_with(wanted, kind) &&
           strstr(line, "FAULT") && (!mark || strstr(strstr(line, "FAULT"), mark));
}

static bool holds(const char *verb, const char *rest, struct outcome outcome, const char **got) {
    const char *first = pool_string(&test_pool, rest, strcspn(rest, " ")),
               *others = rest + strlen(first) + (rest[strlen(first)] == ' ');
    bool is_said = strstr(outcome.out, rest) || strstr(outcome.errors, rest);
    if (!strcmp(verb, "exit"))
        return !strcmp(*got = pool_format(&test_pool, "%d", outcome.status), rest);
    if (!strcmp(verb, "says") || !strcmp(verb, "lacks"))
        return is_said == (*verb == 's');
    if (!strcmp(verb, "prints"))
        return !strcmp(outcome.out, pool_format(&test_pool, "%s\n", rest));
    if (!strcmp(verb, "refuses"))
        return strstr(outcome.errors, rest) && !*next_line(outcome.errors) &&
               !*shell("ls -A | grep -e '^trace.db' -e '^.tigertail'").out;
    if (!strcmp(verb, "json"))
        return !strcmp(*got = json_at(outcome.out, first), others);
    if (!strcmp(verb, "blames"))
        return blames(outcome.out, rest, got);
    const char *arrow = strstr(others, " =>");
    return !strcmp(verb, "sql") && arrow &&
           !strcmp(*got = query(first, "%.*s", (int)(arrow - others), others),
                   arrow + 3 + (arrow[3] == ' '));
}

START_TEST(run_script) {
    const struct script *script = &scripts.items[_i];
    struct outcome outcome = {0, "", ""};
    for (const char *at = next_line(script->first_line); *at && !text_starts_with(at, "test ");
         at = next_line(at)) {
        const char *line = substituted(this_line(at), script->word),
                   *verb = pool_string(&test_pool, line, strcspn(line, " ")),
                   *got = "something else";
        const char *rest = line + strlen(verb) + (line[strlen(verb)] == ' ');
        if (!*line || *line == '#' || !strcmp(verb, "only") || !strcmp(verb, "needs") ||
            !strcmp(verb, "for"))
            continue;
        if (*line == '$')
            outcome = shell("%s", rest);
        bool is_right = *line == '$' ? text_starts_with(next_line(at), "exit ") ||
                                           holds("exit", "0", outcome, &got)
                                     : holds(verb, rest, outcome, &got);
        ck_assert_msg(is_right, "%s\n  %s\n  got %s\n%.1500s%.2500s", script->path, line, got,
                      outcome.out, outcome.errors);
    }
}
END_TEST

static void add_script(Suite *suite, const char *path, const char *start) {
    const char *words = NULL, *name = this_line(start) + strlen("test ");
    for (const char *at = next_line(start); *at && !text_starts_with(at, "test ");
         at = next_line(at)) {
        if ((text_starts_with(at, "only ") &&
             strcmp(this_line(at) + strlen("only "), setting("BACKEND")) != 0) ||
            (text_starts_with(at, "needs ") &&
             shell("%s", this_line(at) + strlen("needs ")).status)) {
            printf("skipped: %s (%s)\n", substituted(name, "each"), this_line(at));
            return;
        }
        words = text_starts_with(at, "for ") ? this_line(at) + strlen("for ") : words;
    }
    do {
        const char *word = words ? pool_string(&test_pool, words, strcspn(words, " ")) : NULL;
        PUSH(&test_pool, scripts, {text_base_name(path), start, word});
        tcase_add_loop_test(add_case(suite, substituted(name, word)), run_script,
                            (int)scripts.count - 1, (int)scripts.count);
        words = words && strchr(words, ' ') ? strchr(words, ' ') + 1 : NULL;
    } while (words);
}

int main(void) {
    SRunner *runner = srunner_create(NULL);
    glob_t paths;
    if (glob(pool_format(&test_pool, "%s/tests/scripts/*.test", setting("ROOT")), 0, NULL, &paths))
        return 1;
    folder_enter();
    for (size_t i = 0; i < paths.gl_pathc; i++) {
        const char *name = text_base_name(paths.gl_pathv[i]);
        Suite *suite = suite_create(pool_string(&test_pool, name, strcspn(name, ".")));
        for (const char *at = read_text(paths.gl_pathv[i]); *at; at = next_line(at))
            if (text_starts_with(at, "test "))
                add_script(suite, paths.gl_pathv[i], at);
        srunner_add_suite(runner, suite);
    }
    fflush(stdout);
    int failed = run_suites(runner);
    folder_leave();
    return failed;
}

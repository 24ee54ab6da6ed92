/* The commands that read traces: why, diff and report. */
#include <string.h>
#include <sys/stat.h>

#include "base/parallel.h"
#include "base/progress.h"
#include "base/system.h"
#include "cli/cli.h"
#include "protocol/messages.h"
#include "render/wording.h"
#include "request/scanner.h"
#include "store/store.h"

/* The arguments of any of the three. */
struct arguments {
    word_list paths;
    bool json;
    bool bisect;
    const char *output;
    const char *expect;
    int64_t trial_seconds;
};

static bool set_valued_option(struct arguments *arguments, const char *name, const char *value,
                              struct failure *failure) {
    if (!strcmp(name, "-o")) {
        arguments->output = value;
        return true;
    }
    if (!strcmp(name, "--expect")) {
        arguments->expect = value;
        return true;
    }

    struct scanner scanner = {.at = value};
    int64_t *seconds = &arguments->trial_seconds;
    if (!scan_integer(&scanner, seconds) || !scan_end(&scanner) || *seconds < 0 ||
        *seconds > MAX_TRIAL_SECONDS)
        return FAIL(failure, "%s takes a whole number from 0 to %d, not '%.80s'", name,
                    MAX_TRIAL_SECONDS, value);
    return true;
}

/* `allowed` has each of the command's options between spaces. */
static bool parse_arguments(struct pool *pool, const char *command, const char *allowed,
                            word_list words, struct arguments *arguments, struct failure *failure) {
    arguments->trial_seconds = options_default_trial_seconds();

    size_t next = 0;
    while (next < words.count) {
        const char *word = words.items[next++];
        if (!strcmp(word, "--"))
            break;
        if (word[0] != '-') {
            PUSH(pool, arguments->paths, word);
            continue;
        }

        if (strchr(word, ' ') || !strstr(allowed, pool_format(pool, " %s ", word)))
            return FAIL(failure, "%s has no option %.80s; see tigertail %s --help", command, word,
                        command);

        if (!strcmp(word, "--json"))
            arguments->json = true;
        else if (!strcmp(word, "--bisect"))
            arguments->bisect = true;
        else if (next == words.count)
            return FAIL(failure, "%s needs a value; see tigertail %s --help", word, command);
        else if (!set_valued_option(arguments, word, words.items[next++], failure))
            return false;
    }

    for (; next < words.count; next++)
        PUSH(pool, arguments->paths, words.items[next]);
    return true;
}

struct load {
    const char *path;
    bool wants_outputs;
    struct trace *trace;
    bool is_done;
    struct failure failure;
};

static void load_trace(void *loads, size_t part, struct pool *pool) {
    struct load *load = (struct load *)loads + part;
    load->is_done = store_load(pool, load->path, load->wants_outputs, load->trace, &load->failure);
}

/* Reads one or two traces at once. If both fail, the first one's reason is given. */
static bool load_traces(struct pool *pool, word_list paths, bool wants_outputs,
                        struct trace *const traces[], struct failure *failure) {
    struct load *loads = NEW(pool, struct load, paths.count);
    struct text names = {.pool = pool};
    for (size_t i = 0; i < paths.count; i++) {
        loads[i] = (struct load){paths.items[i], wants_outputs, .trace = traces[i]};
        text_add(&names, "%s%s", i ? " and " : "", text_printable(pool, paths.items[i]));
    }

    progress_stage("reading %s", text_string(&names));
    parallel_for_with_pools(pool, paths.count, load_trace, loads);
    progress_stage("looking for causes");

    for (size_t i = 0; i < paths.count; i++)
        if (!loads[i].is_done)
            return FAIL(failure, "%s", loads[i].failure.message);
    return true;
}

/* Adds the findings of --expect to a trace. */
static bool compare_with_equation(struct trace *trace, const char *equation,
                                  struct failure *failure) {
    struct expectation *expectation = NEW(trace->pool, struct expectation, 1);
    if (!expect_parse(trace->pool, equation, expectation, failure))
        return false;

    struct difference difference = {0};
    if (!blame_against_expectation(trace, expectation, &difference, failure))
        return false;
    render_note_verdict(trace, &difference);
    return true;
}

int command_why(struct pool *pool, word_list words, struct failure *failure) {
    struct arguments arguments = {0};
    if (!parse_arguments(pool, "why", " --json --expect ", words, &arguments, failure))
        return STATUS_ERROR;
    if (arguments.paths.count > 1) {
        failure_set(failure, "why takes one trace; to compare two, use tigertail diff");
        return STATUS_ERROR;
    }

    if (!arguments.paths.count)
        PUSH(pool, arguments.paths, "trace.db");
    struct trace trace = {0};
    if (!load_traces(pool, arguments.paths, false, (struct trace *[]){&trace}, failure))
        return STATUS_ERROR;
    if (arguments.expect && !compare_with_equation(&trace, arguments.expect, failure))
        return STATUS_ERROR;
    word_findings(&trace);

    struct screen screen = screen_for(pool, stdout);
    if (arguments.json)
        render_json(&screen.text, &trace, NULL);
    else
        render_why(&screen, &trace, text_printable(pool, arguments.paths.items[0]));
    fputs(text_string(&screen.text), stdout);

    return trace.findings.count ? STATUS_FINDINGS : 0;
}

/* Runs trials for the first element that is not what it should be. */
static void test_suspects(struct trace *bad, const struct difference *difference, int64_t seconds) {
    EACH(comparison, difference->comparisons) {
        if (comparison->verdict == VERDICT_DIFFERENT_TERMS ||
            comparison->verdict == VERDICT_DIFFERENT_INPUTS) {
            struct trial_request request = {.element = comparison_element(comparison),
                                            .good = comparison->good,
                                            .good_element = comparison_good_element(comparison),
                                            .seconds = (double)seconds};
            blame_by_trial(bad, request);
            return;
        }
    }
}

int command_diff(struct pool *pool, word_list words, struct failure *failure) {
    struct arguments arguments = {0};
    if (!parse_arguments(pool, "diff", " --json --bisect --trial-seconds ", words, &arguments,
                         failure))
        return STATUS_ERROR;
    if (arguments.paths.count != 2) {
        failure_set(failure,
                    "diff takes two traces, the good one first; see tigertail diff --help");
        return STATUS_ERROR;
    }

    /* `git bisect run` skips a commit whose test exits with 125. */
    int cannot_tell = arguments.bisect ? STATUS_NO_TRACE : STATUS_ERROR;
    struct trace good = {0};
    struct trace bad = {0};
    if (!load_traces(pool, arguments.paths, false, (struct trace *[]){&good, &bad}, failure))
        return cannot_tell;

    struct difference difference;
    if (!blame_against_trace(&good, &bad, &difference, failure))
        return cannot_tell;
    if (!arguments.bisect)
        test_suspects(&bad, &difference, arguments.trial_seconds);
    word_findings(&bad);

    struct screen screen = screen_for(pool, stdout);
    if (arguments.json)
        render_json(&screen.text, &bad, &difference);
    else
        render_difference(&screen, &bad, &difference);
    fputs(text_string(&screen.text), stdout);

    if (difference.verdict == VERDICT_DIFFERENT_TERMS || bad.findings.count)
        return STATUS_FINDINGS;
    if (difference.verdict == VERDICT_INCOMPLETE)
        return cannot_tell;
    return 0;
}

static bool is_report(const char *path) {
    FILE *file = fopen(path, "re");
    if (!file)
        return false;

    char start[1024];
    size_t size = fread(start, 1, sizeof start - 1, file);
    start[size] = '\0';
    fclose(file);

    /* Every version of render/page.html has this title. */
    return text_starts_with(start, "<!DOCTYPE html>") &&
           strstr(start, "<title>tigertail report</title>");
}

/* Of the files that hold something, it replaces only an earlier report. */
static bool save_report(const char *path, const struct text *page, struct failure *failure) {
    /* Opening /dev/stdout again would empty a file that the shell is appending to. */
    if (file_is_same(path, "/dev/stdout")) {
        fwrite(page->items, 1, page->count, stdout);
        return true;
    }

    struct stat status;
    bool has_contents = !stat(path, &status) && S_ISREG(status.st_mode) && status.st_size > 0;
    if (has_contents && !is_report(path))
        return FAIL(failure,
                    "%s is there and is not a tigertail report; remove it, or choose another name "
                    "with -o",
                    path);
    return file_write(path, page->items, page->count, failure);
}

static bool check_report_path(const struct arguments *arguments, struct failure *failure) {
    EACH(path, arguments->paths)
        if (file_is_same(*path, arguments->output))
            return FAIL(failure, "-o %s would overwrite the trace; name a .html file",
                        arguments->output);
    return true;
}

int command_report(struct pool *pool, word_list words, struct failure *failure) {
    struct arguments arguments = {.output = "report.html"};
    if (!parse_arguments(pool, "report", " -o --trial-seconds ", words, &arguments, failure))
        return STATUS_ERROR;
    if (arguments.paths.count != 1 && arguments.paths.count != 2) {
        failure_set(
            failure,
            "report takes a trace, and perhaps a good one after it; see tigertail report --help");
        return STATUS_ERROR;
    }

    struct trace bad = {0};
    struct trace good = {0};
    if (!load_traces(pool, arguments.paths, true, (struct trace *[]){&bad, &good}, failure) ||
        !check_report_path(&arguments, failure))
        return STATUS_ERROR;

    struct difference difference;
    bool has_good = arguments.paths.count == 2;
    if (has_good) {
        if (!blame_against_trace(&good, &bad, &difference, failure))
            return STATUS_ERROR;
        test_suspects(&bad, &difference, arguments.trial_seconds);
    }
    word_findings(&bad);

    struct text page = {.pool = pool};
    progress_stage("making the page");
    render_page(&page, &bad, has_good ? &difference : NULL);
    progress_clear();
    if (!save_report(arguments.output, &page, failure))
        return STATUS_ERROR;

    say("wrote %s", arguments.output);
    return 0;
}

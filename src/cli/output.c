/* Where the trace goes.
 *
 * It is made whole under another name first, so that no trace is left half written. Only a trace
 * or an empty file is ever replaced, and only a trace is ever renamed, whatever the options say. */
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/system.h"
#include "cli/run.h"
#include "store/store.h"

enum occupant { OCCUPANT_NONE, OCCUPANT_EMPTY, OCCUPANT_TRACE, OCCUPANT_OTHER };

/* What has a name now. A symbolic link to a trace counts as one: the link is renamed or replaced,
 * and its target is left alone. Any other link is the user's own, even one that leads nowhere. */
static enum occupant find_occupant(const char *path) {
    struct stat status;
    if (lstat(path, &status))
        return OCCUPANT_NONE;
    if (S_ISREG(status.st_mode) && status.st_size == 0)
        return OCCUPANT_EMPTY;
    return store_is_trace(path) ? OCCUPANT_TRACE : OCCUPANT_OTHER;
}

/* "trace.db" and 1 give "trace.1.db". */
static const char *numbered_path(struct pool *pool, const char *path, int64_t number) {
    const char *name = text_base_name(path);
    const char *extension = strrchr(name, '.');
    if (!extension || extension == name)
        extension = name + strlen(name);

    return pool_format(pool, "%.*s.%" PRId64 "%s", (int)(extension - path), path, number,
                       extension);
}

const char *output_sibling(struct pool *pool, const char *path, const char *name) {
    int folder_length = (int)(text_base_name(path) - path);
    return pool_format(pool, "%s%.*s%s", *path == '/' ? "" : "./", folder_length, path, name);
}

/* A name that nothing has, for a trace that can't have its own: "log.txt.1.db". */
static const char *spare_path(struct pool *pool, const char *path) {
    for (int number = 1;; number++) {
        const char *spare = pool_format(pool, "%s.%d.db", path, number);
        if (find_occupant(spare) == OCCUPANT_NONE)
            return spare;
    }
}

/* Expands %p, %q{VAR} and %% in the value of -o. Gives null on failure. */
static const char *expand_output(const struct run *run, int64_t process, struct failure *failure) {
    struct text path = {.pool = run->pool};

    for (const char *at = run->options.output; *at;) {
        if (text_starts_with(at, "%p")) {
            text_add(&path, "%" PRId64, process);
            at += strlen("%p");
        } else if (text_starts_with(at, "%%")) {
            text_add(&path, "%%");
            at += strlen("%%");
        } else if (text_starts_with(at, "%q{") && strchr(at, '}')) {
            at += strlen("%q{");
            const char *name = pool_string(run->pool, at, strcspn(at, "}"));
            const char *value = getenv(name);
            if (!value) {
                failure_set(failure, "-o %s uses %s, which is not set in the environment",
                            run->options.output, name);
                return NULL;
            }
            text_add(&path, "%s", value);
            at += strlen(name) + strlen("}");
        } else {
            text_append(&path, at++, 1);
        }
    }

    if (!path.count) {
        failure_set(failure, "-o needs a file's name");
        return NULL;
    }
    return text_string(&path);
}

/* Whether -o has a %p. It must be known to expand. */
static bool names_each_process(const struct run *run) {
    struct failure unused;
    return strcmp(expand_output(run, 0, &unused), expand_output(run, 1, &unused)) != 0;
}

static bool check_replaceable(const struct run *run, const char *path, struct failure *failure) {
    struct stat status;
    if (!stat(path, &status) && !S_ISREG(status.st_mode))
        return FAIL(failure, "-o %s is not a regular file; name a file such as trace.db", path);

    EACH(source, run->options.sources)
        if (file_is_same(*source, path))
            return FAIL(failure, "-o %s is the source itself; name a file such as trace.db", path);

    if (find_occupant(path) == OCCUPANT_OTHER)
        return FAIL(failure,
                    "%s is there and is not a tigertail trace; remove it, or choose another name "
                    "with -o",
                    path);
    return true;
}

bool output_check(const struct run *run, struct failure *failure) {
    const char *path = expand_output(run, 0, failure);
    if (!path)
        return false;

    /* A name with a %p isn't known until the program runs. */
    if (!names_each_process(run) && !check_replaceable(run, path, failure))
        return false;

    if (access(output_sibling(run->pool, path, "."), W_OK))
        return FAIL(failure, "can't write %s: %s; choose another place with -o", path,
                    strerror(errno));
    return true;
}

const char *output_path(const struct run *run, int64_t process, bool is_first) {
    struct failure unused; /* output_check has expanded the same text */
    const char *path = expand_output(run, process, &unused);
    if (!is_first && !names_each_process(run))
        path = numbered_path(run->pool, path, process);

    if (find_occupant(path) != OCCUPANT_OTHER)
        return path;

    /* It is too late to refuse: the program has run, and may have made this file itself. */
    const char *spare = spare_path(run->pool, path);
    say("%s is there and is not a tigertail trace, so the trace goes to %s", path, spare);
    return spare;
}

/* The trace at `path` becomes number 1, and older ones move up. A number that some other file has
 * is passed over. Sets errno on failure. */
static bool rotate_traces(struct pool *pool, const char *path) {
    word_list names = {0}; /* of the traces, newest first, and then a free one */
    PUSH(pool, names, path);

    enum occupant occupant = OCCUPANT_TRACE;
    for (int64_t number = 1; occupant != OCCUPANT_NONE; number++) {
        const char *name = numbered_path(pool, path, number);
        occupant = find_occupant(name);
        if (occupant == OCCUPANT_TRACE || occupant == OCCUPANT_NONE)
            PUSH(pool, names, name);
    }

    for (size_t i = names.count - 1; i > 0; i--)
        if (rename(names.items[i - 1], names.items[i]))
            return false;
    return true;
}

static bool write_private(const char *private_path, const char *path, const struct trace *trace,
                          struct draft *draft, struct failure *failure) {
    /* Going over `ulimit -f` must be an error to report, and not our end. */
    void (*handler)(int) = signal(SIGXFSZ, SIG_IGN);
    bool is_saved = (draft && draft_save(draft, private_path, trace)) ||
                    store_save(private_path, trace, failure);
    signal(SIGXFSZ, handler);
    if (is_saved)
        return true;

    /* The store's message has the private name, which means nothing to the user. */
    const char *colon = strrchr(failure->message, ':');
    const char *reason = colon ? colon + strlen(": ") : failure->message;
    return FAIL(failure, "can't write %s: %s; make room, or choose another place with -o", path,
                reason);
}

static bool give_name(const struct run *run, const char *private_path, const char *path,
                      struct failure *failure) {
    enum occupant occupant = find_occupant(path);
    if (occupant == OCCUPANT_OTHER)
        return FAIL(failure, "%s is there and is not a tigertail trace", path);

    bool keeps_earlier = occupant == OCCUPANT_TRACE && !run->options.force;
    if (keeps_earlier && !rotate_traces(run->pool, path))
        return FAIL(failure, "can't keep the earlier %s: %s; use -f, or another name", path,
                    strerror(errno));

    /* ext4 would take a rename over a file for a request to flush the new one to the disk. */
    unlink(path);
    if (rename(private_path, path))
        return FAIL(failure, "can't write %s: %s", path, strerror(errno));
    return true;
}

bool output_save(const struct run *run, const char *path, const struct trace *trace,
                 struct draft *draft, struct failure *failure) {
    const char *private_name = pool_format(run->pool, ".tigertail.%d", getpid());
    const char *private_path = output_sibling(run->pool, path, private_name);
    if (!write_private(private_path, path, trace, draft, failure))
        return false;
    if (give_name(run, private_path, path, failure))
        return true;

    /* The trace is whole, and may have taken long to make. Keep it under any name. */
    const char *spare = spare_path(run->pool, path);
    const char *kept = rename(private_path, spare) ? private_path : spare;
    return FAIL(failure, "%s; this run's trace is in %s", failure->message, kept);
}

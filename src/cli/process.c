/* Runs a child and waits for it, passing on Ctrl-C and showing long work on a terminal. */
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/system.h"
#include "cli/run.h"

#define QUIET_SECONDS 1.0 /* before progress is shown */

static bool was_interrupted;

bool process_was_interrupted(void) {
    return was_interrupted;
}

/* The environment, with some variables set. */
static char **environment_with(struct pool *pool, word_list settings) {
    word_list all = {0};
    EACH(setting, settings)
        PUSH(pool, all, *setting);
    for (char **variable = environ; *variable; variable++) {
        bool is_set = false;
        EACH(setting, settings)
            is_set |= !strncmp(*setting, *variable, strcspn(*setting, "=") + 1);
        if (!is_set)
            PUSH(pool, all, *variable);
    }
    PUSH(pool, all, NULL);
    return (char **)all.items;
}

static void show_progress(const char *journal, bool *is_shown) {
    struct journal_header header = {0};
    int file = journal ? open(journal, O_RDONLY | O_CLOEXEC) : -1;
    bool is_busy = file >= 0 && read(file, &header, sizeof header) == sizeof header &&
                   header.busy_since > 0 && clock_seconds() - header.busy_since > QUIET_SECONDS;
    if (file >= 0)
        close(file);
    if (is_busy)
        fprintf(stderr, "\r\033[Ktigertail: %.100s, %.0f s", header.activity,
                clock_seconds() - header.busy_since);
    else if (*is_shown)
        fputs("\r\033[K", stderr);
    *is_shown = is_busy;
}

/* The terminal sends its signals to the child too; one sent to this process alone is passed on. A
 * second Ctrl-C kills a child that hasn't ended. */
static int await(struct run *run, pid_t child, const sigset_t *signals, const char *journals) {
    const char *journal =
        journals && isatty(STDERR_FILENO) ? journal_path(run->pool, journals, 0) : NULL;
    struct failure ignored;
    bool is_shown = false;
    int status = 0, interruptions = 0;
    while (!waitpid(child, &status, WNOHANG)) {
        siginfo_t about;
        int signal = sigtimedwait(signals, &about, &(struct timespec){0, 200000000});
        if (signal > 0 && signal != SIGCHLD) {
            was_interrupted |= signal == SIGINT; /* a request to end is no reason to run again */
            if (journals && signal == SIGINT)
                file_write(pool_format(run->pool, "%s/" RUN_INTERRUPTED, journals), "", 0,
                           &ignored);
            if (about.si_code != SI_KERNEL || interruptions)
                kill(child, interruptions > 1 ? SIGKILL : signal);
            interruptions++;
        }
        if (journal)
            show_progress(journal, &is_shown);
    }
    show_progress(NULL, &is_shown);
    return status;
}

bool process_wait_for(struct run *run, word_list command, word_list environment,
                      const char *journals, bool is_quiet, struct failure *failure) {
    word_list words = {0};
    EACH(word, command)
        PUSH(run->pool, words, *word);
    PUSH(run->pool, words, NULL);
    char **variables = environment_with(run->pool, environment);
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t signals, before;
    sigemptyset(&signals);
    static const int awaited[] = {SIGCHLD, SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < COUNT_OF(awaited); i++)
        sigaddset(&signals, awaited[i]);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &signals, &before);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &before);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    posix_spawn_file_actions_init(&actions);
    for (int file = STDIN_FILENO; is_quiet && file <= STDERR_FILENO; file++)
        posix_spawn_file_actions_addopen(&actions, file, "/dev/null", O_RDWR, 0);
    if (!journals) /* standard output is the traced program's alone */
        posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
    pid_t child;
    int error = posix_spawnp(&child, words.items[0], &actions, &attributes, (char **)words.items,
                             variables);
    int status = error ? 0 : await(run, child, &signals, journals);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    while (sigtimedwait(&signals, NULL, &(struct timespec){0}) > 0)
        continue;
    sigprocmask(SIG_SETMASK, &before, NULL);
    if (!is_quiet) {
        run->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
        run->status = run->signal ? 128 + run->signal : WEXITSTATUS(status);
    }
    return !error ||
           FAIL(failure, "can't run %s: %s%s", words.items[0], strerror(error),
                error == ENOENT && file_exists(words.items[0]) && !strchr(words.items[0], '/')
                    ? "; put ./ before its name"
                    : "");
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    remove(path);
    return 0;
}

void process_remove_folder(const char *folder) {
    nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

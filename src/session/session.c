/* The session's life, and what it passes straight to the journal. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/system.h"
#include "base/text.h"
#include "session/state.h"

struct session session;
static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

enum { LARGEST_REQUEST = 1 << 30 };

void session_lock(void) {
    pthread_mutex_lock(&lock);
}

void session_unlock(void) {
    pthread_mutex_unlock(&lock);
}

/* A child of fork() is another process, and starts a session of its own if it uses CUDA. */
static void forget_in_child(void) {
    session.journal = (struct journal){0};
    lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
}

static bool read_request(void *context, struct failure *failure) {
    struct pool *pool = &session.pool;
    word_list words = {0};
    char *bytes;
    size_t size;
    session.folder = pool_format(pool, "%s", (const char *)context);
    if (!file_read(pool, pool_format(pool, "%s/" RUN_OPTIONS, session.folder), LARGEST_REQUEST,
                   &bytes, &size, failure))
        return false;
    for (const char *word = bytes; word < bytes + size; word += strlen(word) + 1)
        PUSH(pool, words, word);
    if (!options_parse(pool, words, &session.options, failure))
        return false;
    if (file_read(pool, pool_format(pool, "%s/" RUN_ERRAND, session.folder), LARGEST_REQUEST,
                  &bytes, &size, failure))
        session.errand = (const void *)bytes;
    return true;
}

static bool start_journal(void *context, struct failure *failure) {
    size_t elements = session.options.elements.count;
    (void)context;
    session.is_met = NEW(&session.pool, bool, elements);
    session.miss_counts = NEW(&session.pool, uint32_t, elements);
    session.stand_ins = pool_indices(&session.pool, elements);
    session.calls = (struct calls){0};
    session.launch_count = session.named_count = session.part_count = 0;
    session.device = (struct device_description){0};
    if (!journal_start(&session.journal, session.folder, failure))
        return false;
    session.is_active = !session.errand || session.errand->process == session.journal.ordinal;
    return true;
}

bool session_start(const struct backend *backend) {
    static bool has_request, has_failed;
    struct failure failure;
    char *folder = getenv(RUN_VARIABLE);
    if (session.journal.header || has_failed || !folder)
        return session.journal.header;
    session.backend = backend;
    if (!has_request)
        pthread_atfork(NULL, NULL, forget_in_child);
    has_request = has_request || failure_guard(read_request, folder, &failure);
    if ((has_failed = !has_request || !failure_guard(start_journal, NULL, &failure)))
        fprintf(stderr, "tigertail: this process runs untraced: %s\n", failure.message);

    return !has_failed;
}

const struct options *session_options(void) {
    return &session.options;
}

double session_timeout(void) {
    if (session.errand && session.errand->timeout > 0)
        return session.errand->timeout;
    return session.options.timeout > 0 ? session.options.timeout : session.backend->default_timeout;
}

bool session_was_interrupted(void) {
    char path[sizeof session.journal.path];
    snprintf(path, sizeof path, "%s/" RUN_INTERRUPTED, session.folder);
    return file_exists(path);
}

void session_guard(bool (*work)(void *context, struct failure *failure), void *context) {
    struct failure failure;
    if (!failure_guard(work, context, &failure))
        session_refuse(failure.message);
}

void session_note(const char *key, const char *value) {
    journal_say(&session.journal, ENTRY_NOTE, 0, 0, "%s%c%s", key, '\0', value);
}

struct addition {
    const void *source;
    bool stays;
    struct known_image *image;
    struct known_kernel *kernel;
};

static bool add_image(void *context, struct failure *failure) {
    struct addition *addition = context;
    struct known_image known = {.image = image_at(addition->source)};
    (void)failure;
    if (!addition->stays)
        known.image.bytes = pool_copy(&session.pool, known.image.bytes, known.image.size);
    addition->image = pool_copy(&session.pool, &known, sizeof known);
    return true;
}

struct known_image *session_add_image(const void *address, bool stays) {
    struct addition addition = {.source = address, .stays = stays};
    session_guard(add_image, &addition);
    return addition.image;
}

static bool add_kernel(void *context, struct failure *failure) {
    struct addition *addition = context;
    struct known_kernel kernel = {
        .image = addition->image,
        .symbol = pool_format(&session.pool, "%s", (const char *)addition->source)};
    (void)failure;
    kernel.name = text_printable(&session.pool, text_demangle(&session.pool, kernel.symbol));
    kernel.number = session.kernel_count++;
    addition->kernel = pool_copy(&session.pool, &kernel, sizeof kernel);
    return true;
}

struct known_kernel *session_add_kernel(struct known_image *image, const char *symbol) {
    struct addition addition = {.source = symbol, .image = image};
    session_guard(add_kernel, &addition);
    return addition.kernel;
}

void session_busy(const struct launch *launch) {
    struct journal_header *header = session.journal.header;
    if (launch)
        snprintf(header->activity, sizeof header->activity, "launch %u: running on the CPU",
                 launch->number);
    header->busy_since = launch ? clock_seconds() : 0;
}

void session_finished(uint32_t first, uint32_t last) {
    journal_add(&session.journal, ENTRY_FINISHED, first, last, 0, NULL);
}

void session_status(uint32_t launch, const char *status) {
    journal_say(&session.journal, ENTRY_STATUS, launch, 0, "%s", status);
}

void session_failed(uint32_t first, uint32_t last, const char *reason) {
    journal_say(&session.journal, ENTRY_FAILURE, first, last, "%s", reason);
    if (session.errand && session.is_active)
        session_end_program(0);
}

_Noreturn void session_hung(uint32_t first, uint32_t last, const char *reason) {
    journal_say(&session.journal, ENTRY_HANG, first, last, "%s", reason);
    session_end_program(STATUS_HANG);
}

_Noreturn void session_timed_out(uint32_t first, uint32_t last) {
    struct failure reason;
    failure_set(&reason, "the kernel was stopped after %g s (--timeout)", session_timeout());
    session_hung(first, last, reason.message);
}

void session_rejected(uint32_t launch, const char *reason) {
    journal_say(&session.journal, ENTRY_REJECTED, launch, 0, "%s", reason);
}

static bool refuse_call(void *context, struct failure *failure) {
    (void)failure;
    journal_say(&session.journal, ENTRY_ERROR, 0,
                calls_capture(&session.calls, &session.journal, true)->number, "%s",
                (const char *)context);
    return true;
}

void session_refuse_call(const char *reason) {
    session_guard(refuse_call, (void *)reason);
}

void session_refuse(const char *reason) {
    journal_say(&session.journal, ENTRY_ERROR, 0, NONE, "%s", reason);
    session.is_active = false;
}

/* The program's exit handlers would wait for the device. What it has printed is still flushed. */
_Noreturn void session_end_program(int status) {
    if (!ftrylockfile(stdout))
        fflush_unlocked(stdout);
    _exit(status);
}

#include "agent/connection.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/system.h"
#include "protocol/channel.h"

/* How a launch that was shown on the terminal waits for its line to be erased. */
#define ERASING_PAUSE_SECONDS 0.002
enum { ERASING_PAUSES = 250 };

struct connection connection = {.generation = 1, .schedule = -1};
static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

void agent_lock(void) {
    pthread_mutex_lock(&lock);
}

void agent_unlock(void) {
    pthread_mutex_unlock(&lock);
}

/* A program may close descriptors that it didn't open, and then open a file under that number. */
static bool socket_is_ours(void) {
    struct stat status;
    return fstat(connection.socket, &status) == 0 && S_ISSOCK(status.st_mode) &&
           status.st_ino == connection.socket_inode;
}

void connection_close(void) {
    if (socket_is_ours())
        close(connection.socket);
    if (connection.shared)
        shared_memory_detach(connection.shared);

    connection.socket = -1;
    connection.shared = NULL;
}

bool connection_send(const struct message *message, const void *payload) {
    if (socket_is_ours() && channel_send(connection.socket, message, payload))
        return true;
    connection_close();
    return false;
}

bool connection_receive(void *bytes, size_t size) {
    if (channel_receive(connection.socket, bytes, size))
        return true;
    connection_close();
    return false;
}

bool agent_is_connected(void) {
    struct pollfd socket = {.fd = connection.socket, .events = POLLRDHUP};
    if (connection.shared && poll(&socket, 1, 0) > 0)
        connection_close();
    return connection.shared;
}

/* A child of fork() is another process, and connects for itself if it uses CUDA. */
static void forget_in_child(void) {
    int saved_errno = errno;
    connection_close();
    connection = (struct connection){.backend = connection.backend,
                                     .generation = connection.generation + 1,
                                     .schedule = connection.schedule};
    lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    errno = saved_errno;
}

static bool connect_to_command(const char *folder) {
    struct stat status;
    connection.socket = channel_connect(folder);
    if (connection.socket < 0 || fstat(connection.socket, &status) != 0)
        return false;
    connection.socket_inode = status.st_ino;

    struct message message = {.kind = MESSAGE_HELLO,
                              .hello = {.version = PROTOCOL_VERSION,
                                        .process = getpid(),
                                        .default_timeout = connection.backend->default_timeout}};
    snprintf(message.hello.backend, sizeof message.hello.backend, "%s", connection.backend->name);
    if (!connection_send(&message, NULL) || !connection_receive(&message, sizeof message))
        return false;

    connection.filter = message.welcome.filter;
    connection.timeout = message.welcome.timeout;
    connection.schedule = message.welcome.schedule;
    connection.needs_calls = message.welcome.needs_calls;
    connection.shared = shared_memory_attach(message.welcome.segment, NULL);
    if (connection.shared)
        report_queue_touch(&connection.shared->reports);
    return connection.shared;
}

bool agent_start(const struct agent_backend *backend) {
    if (connection.has_tried)
        return connection.shared;
    connection.has_tried = true;

    /* A child of fork() inherits the handler with the backend. */
    if (!connection.backend)
        pthread_atfork(NULL, NULL, forget_in_child);
    connection.backend = backend;

    /* An empty name asks for a backend with no command, as the Python package's worker does. */
    const char *folder = getenv(RUN_VARIABLE);
    if (folder && *folder && !connect_to_command(folder)) {
        fprintf(stderr, "tigertail: process %d runs untraced: it can't reach the command in %s\n",
                getpid(), folder);
        connection_close();
    }
    return connection.shared;
}

void connection_report(struct report report, const void *payload, size_t size) {
    report.payload_size = (uint16_t)MIN(size, MAX_REPORT_PAYLOAD);
    if (!connection.shared || report_queue_put(&connection.shared->reports, &report, payload))
        return;

    /* A hold is an exchange already. The queue was emptied at its start, and the few reports of
     * launches that end during one can't fill it. */
    if (connection.is_holding)
        return;

    struct message message = {.kind = MESSAGE_FULL};
    if (connection_send(&message, NULL) && connection_receive(&message, sizeof message))
        report_queue_put(&connection.shared->reports, &report, payload);
}

void connection_report_text(struct report report, const char *text) {
    connection_report(report, text, strlen(text));
}

double agent_timeout(void) {
    return connection.timeout;
}

int64_t agent_schedule(void) {
    return connection.schedule;
}

bool agent_was_interrupted(double since) {
    return connection.shared && connection.shared->interrupted_at > since;
}

void agent_set_running(const struct launch *launch) {
    if (!connection.shared)
        return;
    if (launch)
        connection.shared->running_launch = launch->number;
    connection.shared->running_since = launch ? clock_seconds() : 0;

    /* The limit is for a command that has died or been stopped. */
    for (int i = 0; !launch && connection.shared->is_running_shown && i < ERASING_PAUSES; i++)
        clock_sleep(ERASING_PAUSE_SECONDS);
}

uint32_t agent_call_site(void) {
    return call_site_capture(connection.needs_calls);
}

void agent_note_unseen(const char *what) {
    connection_report_text((struct report){.kind = REPORT_UNSEEN}, what);
}

static void refuse(uint32_t call_site, const char *reason) {
    connection_report_text((struct report){.kind = REPORT_REFUSAL, .call_site = call_site}, reason);
    connection.filter.is_active = false;
}

void agent_refuse(const char *reason) {
    refuse(NONE, reason);
}

void agent_refuse_call(const char *reason) {
    refuse(call_site_capture(true), reason);
}

/* The program's exit handlers would wait for the device. What it has printed is still flushed. */
_Noreturn void agent_end_program(int status) {
    if (ftrylockfile(stdout) == 0)
        fflush_unlocked(stdout);
    _exit(status);
}

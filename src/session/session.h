/* The command's side of one traced process.
 *
 * A session has a thread of its own. That thread keeps the books from the agent's reports, and when
 * the agent holds a launch, decides whether to trace it and drives the passes. Once the launch has
 * been let go, a second thread may finish the analysis while the program runs on.
 *
 * Nothing that goes wrong here fails the program: the reason goes into the timeline, and the
 * program is left to run untraced. It is ended only if it has hung, if the user asked for that, or
 * if its memory couldn't be put back. */
#ifndef SESSION_SESSION_H
#define SESSION_SESSION_H

#include <pthread.h>

#include "protocol/messages.h"
#include "session/descriptions.h"
#include "session/memory.h"
#include "session/selection.h"
#include "store/draft.h"

/* What all the sessions of one run share. */
struct session_setup {
    const struct options *options;
    const struct rerun *rerun;       /* null in the program's first run */
    const struct launch_file *saved; /* null unless the program is the player of one */
    _Atomic int *connected_count;    /* of the processes */
    int stop_event;                  /* a descriptor that becomes readable when the run is over */
};

/* In a rerun: a launch that couldn't be traced changed one of the wanted values. */
struct changed_value {
    uint32_t launch;
    uint32_t value;
    uint64_t bits; /* that it left */
};

/* A value that the agent reads after the program's own launch. */
struct awaited_value {
    struct probe probe;
    uint32_t wanted_value; /* its index in the rerun; NONE for an element of a trace */
    uint64_t bits_before;  /* of a wanted value */
};

/* A launch that a lookout may yet hold. It is listed once any other report shows that it won't. */
struct put_off_launch {
    bool is_waiting;
    struct report report;
    char arguments[MAX_REPORT_PAYLOAD];
};

struct session {
    struct pool pool;
    struct session_setup setup;
    struct options options; /* a copy, since binding an expectation to a launch changes it */

    /* The results, which the command reads once the thread has ended. */
    uint32_t ordinal; /* processes are numbered in the order that they connect */
    struct hello hello;
    struct timeline timeline;
    struct selection selection;
    VECTOR(struct traced_launch *) traced; /* in the order of their launches */
    VECTOR(struct changed_value) changes;
    struct draft *draft; /* of the process's trace, or null */
    uint32_t hold_count;
    bool was_stopped; /* by --stop-after-trace or --stop-on-assert */

    /* The connection. Other threads use `shared` only under the lock. */
    pthread_t thread;
    struct backend backend;
    pthread_mutex_t lock;
    struct shared_state *shared;
    volatile sig_atomic_t interrupted;
    bool is_holding;
    bool shows_progress;
    double timeout;

    /* The program's state. */
    struct program_memory memory;
    VECTOR(struct session_kernel *) kernels;
    VECTOR(struct known_image *) images;
    struct map image_indices;
    struct descriptions descriptions;

    /* In a replay: the number of the launch that the agent calls 0, and its description or null. */
    uint32_t first_launch;
    const struct launch_description *saved_description;

    /* What we have on the device between holds, beside each kernel's copies. */
    VECTOR(struct known_kernel *) unloaded; /* whose copies are to be freed */
    struct pass_buffers spare_buffers;
    uint32_t spare_context;

    /* What is left of the last launch that was held. */
    VECTOR(struct awaited_value) awaited;
    size_t received_count;
    struct traced_launch *analysed; /* on the second thread, or null */
    pthread_t analysis_thread;
    bool has_analysis_failed;
    struct failure analysis_failure;
    const struct traced_launch *drafted; /* whose trace the draft is to be of, or null */

    struct put_off_launch put_off;
    struct failure fatal_error; /* that ended the session early */
    char payload[MAX_REPORT_PAYLOAD + 1];
};

/* session.c. Takes over a socket, and starts the thread. Null if there is no room for that. */
struct session *session_start(const struct session_setup *setup, uint32_t ordinal, int socket);
/* Passes on a Ctrl-C, from any thread. */
void session_interrupt(struct session *session);
/* Says whether the process is waiting, and so leaves the terminal free for the line of progress. */
void session_show_progress(struct session *session, bool is_waiting);
/* Waits for up to some seconds for the thread, which ends when the process does or the stop event
 * is set. Says whether it has. */
bool session_join(struct session *session, double seconds);
void session_free(struct session *session);
bool session_has_traces(const struct session *session);

/* The rest is for the files of this folder. */

/* Ends the tracing of this process, and says why. */
void session_refuse(struct session *session, const char *reason);

/* reports.c */
void session_take_reports(struct session *session);
void session_list_put_off_launch(struct session *session);
/* Lists a launch, and gives its kernel; or null if the report makes no sense. */
struct session_kernel *session_add_launch(struct session *session,
                                          const struct launch_report *report, uint32_t call_site,
                                          const char *arguments, size_t argument_size,
                                          struct launch *launch);

/* hold.c: answers a MESSAGE_HOLD, whose payload has been received. */
void session_hold(struct session *session, const struct message *message);
/* Answers a MESSAGE_KERNEL. */
void session_meet_kernel(struct session *session, uint32_t number);
/* Lets the held launch go, and asks for nothing. This takes no memory. */
void session_let_go(struct session *session);

/* analysis.c: finishes a launch's trace on the second thread, and waits for that. */
void session_start_analysis(struct session *session, struct traced_launch *traced);
void session_join_analysis(struct session *session);
/* The first is called once no other launch is likely to be traced, and chooses the one to draft, if
 * any. The second starts on that, unless it has. The third comes before a trace is released. While
 * an analysis is under way, only its thread may call them. */
void session_plan_draft(struct session *session);
void session_start_draft(struct session *session);
void session_drop_draft(struct session *session, const struct traced_launch *traced);

#endif

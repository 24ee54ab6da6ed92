/* Each launch of the program: reported or held, and then what became of it. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "agent/connection.h"
#include "base/system.h"

/* A launch that has run for less than this when Ctrl-C comes was not what the user waited for. */
#define INTERRUPTIBLE_SECONDS 0.5

/* A flood is a long run of launches of one kernel, each this soon after the last. */
#define FLOOD_INTERVAL 5e-5
enum { SHORTEST_FLOOD = 32 };

static struct {
    const struct agent_kernel *kernel;
    uint32_t count;
    double last_time;
} flood;

/* What the command wants done once the held launch has ended. */
static struct {
    struct probe *probes;
    size_t probe_count;
    bool ends_program;
} afterwards;

static void describe_device(void) {
    if (connection.has_described_device)
        return;
    connection.has_described_device = true;

    struct device_description device = {0};
    connection.backend->describe(&device);
    connection_report((struct report){.kind = REPORT_DEVICE}, &device, sizeof device);
}

static struct launch_report describe_launch(const struct launch *launch,
                                            const struct agent_kernel *kernel) {
    return (struct launch_report){
        .kernel = kernel->number, .shape = launch->shape, .has_arguments = launch->arguments};
}

static bool continues_flood(const struct agent_kernel *kernel, double now) {
    bool follows = kernel == flood.kernel && now - flood.last_time < FLOOD_INTERVAL;

    flood.kernel = kernel;
    flood.count = follows ? flood.count + 1 : 0;
    flood.last_time = now;
    return flood.count >= SHORTEST_FLOOD;
}

/* To take a call site costs more than a launch. Where the command needs one that it wasn't given,
 * it runs the program again. */
static uint32_t find_call_site(const struct launch *launch, const struct agent_kernel *kernel) {
    if (launch->node_site)
        return *launch->node_site;
    return continues_flood(kernel, launch->time) && !connection.needs_calls ? NONE
                                                                            : agent_call_site();
}

static void report_launch(const struct launch *launch, const struct agent_kernel *kernel,
                          bool may_be_held) {
    struct report report = {.kind = REPORT_LAUNCH,
                            .call_site = find_call_site(launch, kernel),
                            .launch = describe_launch(launch, kernel)};
    report.launch.may_be_held = may_be_held;
    connection_report(report, launch->arguments, launch->argument_size);
}

bool agent_begin_launch(struct launch *launch, struct agent_kernel *kernel) {
    launch->number = connection.launch_count++;
    launch->kernel = kernel->symbol;
    if (!launch->node_site)
        launch->time = clock_seconds();
    if (!connection.shared)
        return false;

    describe_device();
    kernel_report(kernel);
    if (filter_holds(&connection.filter, launch->number, kernel->flags))
        return true;

    report_launch(launch, kernel, false);
    return false;
}

const struct lookout *agent_find_lookout(const struct agent_kernel *kernel) {
    return &kernel->lookout;
}

void agent_put_off_hold(const struct launch *launch, const struct agent_kernel *kernel) {
    report_launch(launch, kernel, true);
}

static bool take_resume(const struct message *message, struct agent_kernel *kernel) {
    connection.filter = message->resume.filter;
    connection.timeout = message->resume.timeout;
    kernel->flags = message->resume.kernel_flags;
    kernel->lookout = message->resume.lookout;

    free(afterwards.probes);
    afterwards.probes = malloc(message->payload_size + 1);
    afterwards.probe_count = message->payload_size / sizeof(struct probe);
    afterwards.ends_program = message->resume.ends_program;
    if (!afterwards.probes) {
        connection_close();
        return false;
    }
    return connection_receive(afterwards.probes, message->payload_size);
}

/* Sends a message, and serves the command until it says to go on. Says whether it then waits for
 * the launch. */
static bool serve_command(struct message message, const struct launch *launch,
                          struct agent_kernel *kernel) {
    /* The command gets Ctrl-C too, and stops its pass. This thread takes the signal afterwards,
     * when the program's memory is its own again. */
    sigset_t interrupt;
    sigset_t program_mask;
    sigemptyset(&interrupt);
    sigaddset(&interrupt, SIGINT);
    pthread_sigmask(SIG_BLOCK, &interrupt, &program_mask);

    connection.is_holding = true;
    bool was_let_go =
        connection_send(&message, launch->arguments) && calls_serve(launch, kernel, &message);
    connection.is_holding = false;

    if (was_let_go && message.kind == MESSAGE_END)
        agent_end_program(message.status);
    bool is_awaited = was_let_go && take_resume(&message, kernel) && message.resume.waits;

    pthread_sigmask(SIG_SETMASK, &program_mask, NULL);
    return is_awaited;
}

bool agent_hold_launch(const struct launch *launch, struct agent_kernel *kernel, uint32_t context,
                       const char *refusal) {
    bool has_site = launch->node_site && *launch->node_site != NONE;
    struct message message = {
        .kind = MESSAGE_HOLD,
        .payload_size = launch->argument_size,
        .hold = {.launch = describe_launch(launch, kernel),
                 .call_site = has_site ? *launch->node_site : call_site_capture(true),
                 .context = context}};
    snprintf(message.hold.refusal, sizeof message.hold.refusal, "%s", refusal ? refusal : "");
    return serve_command(message, launch, kernel);
}

/* The filter holds a kernel that the command has not read, if only for that reading. */
static void introduce_kernel(struct agent_kernel *kernel) {
    kernel_report(kernel);
    if (!connection.filter.is_active || (kernel->flags & KERNEL_SEEN))
        return;

    struct message message = {.kind = MESSAGE_KERNEL, .hold.launch.kernel = kernel->number};
    serve_command(message, &(struct launch){.kernel = kernel->symbol}, kernel);
}

bool agent_would_hold(struct agent_kernel *const *kernels, size_t count) {
    if (connection.shared && count)
        describe_device();
    for (size_t i = 0; i < count && connection.shared; i++)
        introduce_kernel(kernels[i]);
    if (!connection.shared)
        return false;

    /* The filter counts the launches that it is shown, so this works on a copy. */
    struct launch_filter filter = connection.filter;
    for (uint32_t i = 0; i < count; i++)
        if (filter_holds(&filter, connection.launch_count + i, kernels[i]->flags))
            return true;
    return false;
}

static void report_launches(enum report_kind kind, uint32_t first, uint32_t last,
                            const char *text) {
    connection_report_text((struct report){.kind = kind, .launches = {first, last}}, text);
}

/* The values go in as many reports as they need, in the order of the probes. */
static void read_probes(uint32_t launch) {
    uint64_t values[512];
    struct failure failure;

    for (size_t first = 0; first < afterwards.probe_count; first += COUNT_OF(values)) {
        size_t count = MIN(afterwards.probe_count - first, COUNT_OF(values));
        for (size_t i = 0; i < count; i++) {
            const struct probe *probe = &afterwards.probes[first + i];
            values[i] = 0;
            if (!connection.backend->copy((uintptr_t)&values[i], probe->address, probe->size,
                                          &failure))
                return;
        }
        connection_report((struct report){.kind = REPORT_PROBED, .launches = {launch, launch}},
                          values, count * sizeof *values);
    }
}

void agent_after_launch(const struct launch *launch, bool was_made) {
    struct failure failure;
    if (was_made && connection.backend->synchronize(connection.timeout, &failure)) {
        agent_launches_finished(launch->number, launch->number);
        read_probes(launch->number);
    }

    if (afterwards.ends_program)
        agent_end_program(0);
}

void agent_launches_finished(uint32_t first, uint32_t last) {
    report_launches(REPORT_FINISHED, first, last, "");
}

void agent_launches_failed(uint32_t first, uint32_t last, const char *reason) {
    report_launches(REPORT_FAILED, first, last, reason);
}

_Noreturn void agent_launches_hung(uint32_t first, uint32_t last, const char *reason) {
    report_launches(REPORT_HUNG, first, last, reason);
    agent_end_program(STATUS_HANG);
}

void agent_check_hang(uint32_t first, uint32_t last, double since) {
    double waited = clock_seconds() - since;
    bool is_interrupted = waited > INTERRUPTIBLE_SECONDS && agent_was_interrupted(since);
    bool is_late = waited > connection.timeout;

    /* A program that has outlived the command is no longer ours to end. */
    if (!(is_interrupted || is_late) || !agent_is_connected())
        return;
    if (is_interrupted)
        agent_launches_hung(first, last, "it was interrupted");

    char reason[80];
    snprintf(reason, sizeof reason, "the kernel was stopped after %g s (--timeout)",
             connection.timeout);
    agent_launches_hung(first, last, reason);
}

void agent_launch_rejected(uint32_t launch, const char *reason) {
    report_launches(REPORT_REJECTED, launch, launch, reason);
}

void agent_explain_rejection(uint32_t launch, const char *cause) {
    report_launches(REPORT_REJECTION_CAUSE, launch, launch, cause);
}

void agent_launch_status(uint32_t launch, const char *status) {
    report_launches(REPORT_STATUS, launch, launch, status);
}

#include "cli/run.h"

#include <errno.h>
#include <ftw.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

#include "base/system.h"
#include "cli/toolkit.h"

/* What has come of the run's processes so far. */
struct results {
    uint32_t trace_count;
    bool has_findings;
    bool has_hung;
    const char *first_refusal; /* why a process got no trace, or null */

    bool has_saved; /* for --save-launch */
    struct failure unsaved;
};

static bool choose_backend(struct run *run, struct failure *failure) {
    const struct options *options = &run->options;
    bool has_schedule = options->schedule >= 0;

    if (strcmp(options->backend, "gpu") != 0) {
        run->uses_gpu = strcmp(options->backend, "cpu") != 0 && !has_schedule && toolkit_has_gpu();
        return true;
    }

    /* The quick look knows only the usual device files. The driver has the last word. */
    struct gpu_description gpu;
    run->uses_gpu = toolkit_has_gpu() || toolkit_describe_gpu(&gpu, failure);
    if (!run->uses_gpu)
        return FAIL(failure,
                    "--backend gpu finds no GPU; use --backend cpu, or see tigertail doctor");
    if (has_schedule)
        return FAIL(failure,
                    "--schedule sets the order of warps only on the CPU; use --backend cpu");
    return true;
}

static bool make_folder(struct run *run, struct failure *failure) {
    /* The folder's name goes into LD_PRELOAD, which can't hold these characters. */
    const char *parent = getenv("TMPDIR");
    if (!parent || *parent != '/' || strpbrk(parent, " :;$") || !file_exists(parent))
        parent = "/tmp";

    char *folder = pool_format(run->pool, "%s/tigertail.XXXXXX", parent);
    if (!mkdtemp(folder))
        return FAIL(failure, "can't make %s: %s; set TMPDIR to a folder with room", folder,
                    strerror(errno));
    run->folder = folder;
    return true;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status;
    (void)kind;
    (void)walk;
    remove(path);
    return 0;
}

static void remove_folder(const char *folder) {
    enum { OPEN_FOLDERS = 8 };
    nftw(folder, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}

static bool prepare(struct run *run, struct failure *failure) {
    const struct options *options = &run->options;
    if (!options_parse(run->pool, run->words, &run->options, failure))
        return false;

    /* The package starts the command in a session of its own, which its signals don't reach. */
    if (options->python_call)
        prctl(PR_SET_PDEATHSIG, SIGTERM);

    if (run->is_replay && !replay_load(run, failure))
        return false;
    if (!options->sources.count && !options->command.count)
        return FAIL(
            failure,
            "run needs a .cu file to build, or a program after --; see tigertail run --help");

    /* A reference that can't be read is refused before the program has run for nothing. */
    return output_check(run, failure) && save_launch_check(run, failure) &&
           choose_backend(run, failure) && make_folder(run, failure) &&
           references_prepare(run, failure);
}

static bool has_rejected_launch(const struct timeline *timeline) {
    EACH(launch, timeline->launches)
        if (launch->is_rejected)
            return true;
    return false;
}

/* Why a process gets no trace, or null if it gets one. */
static const char *find_refusal(const struct run *run, const struct session *session) {
    const struct timeline *timeline = &session->timeline;
    const char *unmet = gather_unmet(run, session);

    if (timeline->error && (unmet || !session_has_traces(session))) {
        const struct call_site *call = timeline->error_call;
        const char *place = call ? callers_place(run->pool, call->frames) : NULL;
        return place ? pool_format(run->pool, "%s: %s", place, timeline->error) : timeline->error;
    }

    /* A process that lacks an element still gets a trace if something else went wrong in it. */
    bool has_failed = timeline->failure.reason || run->signal || has_rejected_launch(timeline);
    return has_failed ? NULL : unmet;
}

/* The session is null if no process used CUDA. */
static bool write_trace(struct run *run, const struct session *session, struct results *results,
                        struct failure *failure) {
    struct trace trace;
    if (!gather_trace(run, session, &trace, failure))
        return false;

    /* The name is chosen last, since a rerun of the program may have taken it. */
    int64_t process = session ? session->hello.process : 0;
    const char *path = output_path(run, process, results->trace_count == 0);
    if (!output_save(run, path, &trace, session ? session->draft : NULL, failure))
        return false;
    results->trace_count++;
    results->has_findings |= trace.findings.count > 0;

    struct screen screen = screen_for(run->pool, stderr);
    path = text_printable(run->pool, path);
    render_why(&screen, &trace, path);
    fprintf(stderr, "\n%s", text_string(&screen.text));

    if (run->uses_gpu)
        say("wrote %s, on the gpu backend (%s)", path, trace_note(&trace, "device"));
    else
        say("wrote %s, on the cpu backend", path);

    /* Of several processes, the first that has a launch to save gives the file. */
    if (run->options.save_launch && !results->has_saved)
        results->has_saved = save_launch_write(run, session, &trace, &results->unsaved);
    return true;
}

static bool write_traces(struct run *run, const struct server *server, struct results *results,
                         struct failure *failure) {
    for (size_t i = 0; i < server->session_count; i++) {
        const struct session *session = server->sessions[i];
        if (!session->timeline.launches.count && !session->timeline.error)
            continue;

        const char *refusal = find_refusal(run, session);
        if (refusal) {
            if (!results->first_refusal)
                results->first_refusal = refusal;
            continue;
        }

        if (!write_trace(run, session, results, failure))
            return false;
        results->has_hung |= session->timeline.failure.is_hang;
    }

    if (results->trace_count)
        return true;
    if (results->first_refusal)
        return FAIL(failure, "%s", results->first_refusal);
    if (run->options.elements.count || run->options.has_block)
        return FAIL(
            failure, "%s launched no kernel, and exited with status %d; check its arguments",
            run->options.sources.count ? "the program" : run->command.items[0], run->status);
    return write_trace(run, NULL, results, failure);
}

static const struct server *run_program(struct run *run, struct failure *failure) {
    if ((!run->is_replay && !run_build(run, failure)) || !references_await(run, failure))
        return NULL;
    return run->is_replay ? replay_play(run, failure) : program_run(run, failure);
}

static bool trace_program(void *context, struct failure *failure) {
    struct run *run = context;
    if (!prepare(run, failure))
        return false;

    struct results results = {0};
    const struct server *server = run_program(run, failure);
    if (!server || !write_traces(run, server, &results, failure))
        return false;

    if (run->options.save_launch && !results.has_saved)
        return FAIL(failure, "%s", results.unsaved.message);

    if (results.has_findings && run->options.error_exitcode >= 0)
        run->status = (int)run->options.error_exitcode;
    else if (results.has_hung)
        run->status = STATUS_HANG;
    return true;
}

static int carry_out(struct run run, struct failure *failure) {
    /* A step that is retried or done without may leave a message behind, which is no error. */
    struct failure reason;
    bool is_done = failure_guard(trace_program, &run, &reason);
    if (!is_done)
        *failure = reason;

    EACH(server, run.servers)
        server_free(*server);
    debug_builds_stop(&run);
    references_stop(&run);
    if (run.folder)
        remove_folder(run.folder);
    return is_done ? run.status : STATUS_NO_TRACE;
}

int command_run(struct pool *pool, word_list words, struct failure *failure) {
    return carry_out((struct run){.pool = pool, .words = words}, failure);
}

int command_replay(struct pool *pool, word_list words, struct failure *failure) {
    return carry_out((struct run){.pool = pool, .words = words, .is_replay = true}, failure);
}

/* Makes the whole trace of a process: its launches, what was traced in them, and the findings that
 * need all of that. gather_trace has the order of the stages. */
#include <string.h>

#include "base/progress.h"
#include "cli/run.h"
#include "model/join.h"
#include "render/verdict.h"
#include "render/wording.h"

#define SHELL_SAFE "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=,./:@%"

const char *gather_unmet(const struct run *run, const struct session *session) {
    return selection_describe_unmet(run->pool, &session->selection, &session->timeline,
                                    session_has_traces(session));
}

static const char *launch_status(const struct timeline *timeline, uint32_t number) {
    const struct timeline_launch *launch = &timeline->launches.items[number];
    if (launch->status)
        return launch->status;
    if (launch->has_finished)
        return "ok";
    if (timeline->failure.reason && number > timeline->failure.launches.last)
        return "not run";
    return "unfinished";
}

static void list_launches(const struct timeline *timeline, struct trace *trace) {
    RESERVE(trace->pool, trace->launches, timeline->launches.count);

    for (uint32_t i = 0; i < timeline->launches.count; i++) {
        const struct timeline_launch *launch = &timeline->launches.items[i];
        struct trace_launch listed = {.number = i,
                                      .kernel = launch->kernel->name,
                                      .status = launch_status(timeline, i),
                                      .site = NONE};
        memcpy(listed.grid, launch->shape.grid, sizeof listed.grid);
        memcpy(listed.block, launch->shape.block, sizeof listed.block);
        PUSH(trace->pool, trace->launches, listed);
    }
}

bool gather_lists_launch(const struct trace *trace, const struct traced_launch *traced) {
    const struct trace_launch *launch = traced->tracer.plan.launches.items;
    const struct trace_launch *listed = trace_launch(trace, launch->number);
    return listed && !strcmp(listed->kernel, launch->kernel) &&
           !memcmp(listed->grid, launch->grid, sizeof launch->grid) &&
           !memcmp(listed->block, launch->block, sizeof launch->block);
}

/* The elements of tensors come first in a launch's trace, in the order of its real values. */
static void compare_with_real_launch(const struct traced_launch *traced, struct element *elements) {
    for (size_t i = 0; i < traced->real_values.count; i++) {
        struct element *element = &elements[i];
        element->real_bits = traced->real_values.items[i];

        bool was_never_reached = element->root == NONE && element->gap;
        if (was_never_reached)
            element->bits = element->real_bits;
        else if (element->real_bits == element->bits)
            element->reproduced = REPRODUCED_YES;
        else
            element->reproduced = REPRODUCED_NO;
    }
}

void gather_traced_launch(const struct traced_launch *traced, struct trace *trace) {
    if (!traced->uses || !gather_lists_launch(trace, traced))
        return;

    size_t first_element = trace->elements.count;
    trace_absorb(trace, &traced->tracer.trace);
    if (traced->real_values.count)
        compare_with_real_launch(traced, &trace->elements.items[first_element]);
}

void gather_traced_launches(const struct session *session, struct trace *trace) {
    EACH(traced, session->traced)
        gather_traced_launch(*traced, trace);
}

/* A word as a shell would need it. */
static void add_quoted(struct text *text, const char *word) {
    if (*word && strspn(word, SHELL_SAFE) == strlen(word)) {
        text_add(text, " %s", word);
        return;
    }

    text_add(text, " '");
    for (const char *at = word; *at; at++) {
        if (*at == '\'')
            text_add(text, "'\\''");
        else
            text_append(text, at, 1);
    }
    text_add(text, "'");
}

static void note_command(const struct run *run, struct trace *trace) {
    struct text typed = {.pool = run->pool};
    text_add(&typed, "tigertail %s", run->is_replay ? "replay" : "run");
    EACH(word, run->words)
        add_quoted(&typed, *word);
    trace_set_note(trace, "command", text_string(&typed));

    struct text defines = {.pool = run->pool};
    EACH(flag, run->options.nvcc_flags)
        if (text_starts_with(*flag, "-D"))
            text_add(&defines, "%s ", *flag + strlen("-D"));
    text_add(&defines, "TIGERTAIL");
    trace_set_note(trace, "defines", text_string(&defines));

    if (run->options.python_call) {
        trace_set_note(trace, "command", "the Python package");
        trace_set_note(trace, "front_end", "python");
        trace_set_note(trace, "call", run->options.python_call);
    }

    trace_set_note(trace, "status", pool_format(run->pool, "%d", run->status));
    if (run->signal)
        trace_set_note(trace, "cut",
                       pool_format(run->pool, "the program was ended by a signal (%s)",
                                   strsignal(run->signal)));
}

static void note_process(const struct run *run, const struct session *session,
                         struct trace *trace) {
    const struct timeline *timeline = &session->timeline;
    trace_set_note(trace, "backend", session->hello.backend);
    trace_set_note(trace, "device", timeline->device.name);
    trace_set_note(trace, "toolkit", timeline->device.software);
    trace_set_note(trace, "held_launches", pool_format(run->pool, "%u", session->hold_count));

    if (run->saved)
        trace_set_note(trace, "saved_on", run->saved->device);

    const char *unmet = gather_unmet(run, session);
    if (unmet && (timeline->failure.reason || run->signal))
        unmet = "the program failed before it made the element";
    if (unmet)
        trace_set_note(trace, "unmet", unmet);
    if (timeline->error)
        trace_set_note(trace, "cut", timeline->error);
    if (timeline->unseen)
        trace_set_note(trace, "unseen", timeline->unseen);
    first_nan_note(run, session, trace);
}

static bool judge_expectation(const struct run *run, struct trace *trace, struct failure *failure) {
    if (!run->options.expect || !trace->elements.count)
        return true;

    struct difference difference;
    if (!blame_against_expectation(trace, run->options.expect, &difference, failure))
        return false;
    render_note_verdict(trace, &difference);
    return true;
}

/* Trials fork, and a child would inherit any lock that a draft's thread held. */
static void await_drafts(const struct run *run) {
    EACH(server, run->servers)
        for (size_t i = 0; i < (*server)->session_count; i++)
            draft_await((*server)->sessions[i]->draft);
}

/* Runs trials for the first element whose output differs from --expect or --reference. */
static void test_suspects(const struct run *run, const struct session *session,
                          struct trace *trace) {
    /* A function's weights may show a fault that its values don't; and they may excuse a mismatch.
     */
    bool differs_from_function =
        trace_finding(trace, FINDING_MISMATCH) ||
        text_starts_with(trace_note(trace, "verdict"), verdict_name(VERDICT_DIFFERENT_TERMS));

    EACH(element, trace->elements) {
        const struct saved_launch *saved = trace_saved_launch(trace, element->launch);
        if (!saved || element->tensor == NONE)
            continue;

        struct trial_request request = {.element = element,
                                        .function = references_find_call(session, trace, element),
                                        .seconds = (double)run->options.trial_seconds};
        if (request.function ? differs_from_function : saved->wanted.count > 0) {
            await_drafts(run);
            blame_by_trial(trace, request);
            return;
        }
    }
}

/* Whether a finding is the same fault as a likelier one, met through another element or launch. */
static bool repeats(const struct trace *trace, const struct finding *finding,
                    const struct finding *likelier) {
    if (!finding_same_kind(finding, likelier) || !finding->place_count || !likelier->place_count ||
        !trace_same_line(trace, finding->places[0].site, likelier->places[0].site))
        return false;
    if (!strcmp(finding->message, likelier->message))
        return true;

    /* One line may run out of several tensors, and each of those is a fault of its own. */
    bool is_met_elsewhere =
        finding->element != likelier->element || finding->launch != likelier->launch;
    return is_met_elsewhere && finding->kind != FINDING_OUT_OF_BOUNDS;
}

/* The findings must have been ranked and worded. */
static void drop_repeated_findings(struct trace *trace) {
    size_t kept = 0;
    EACH(finding, trace->findings) {
        bool is_repeat = false;
        for (size_t i = 0; i < kept && !is_repeat; i++)
            is_repeat = repeats(trace, finding, &trace->findings.items[i]);
        if (!is_repeat)
            trace->findings.items[kept++] = *finding;
    }
    trace->findings.count = kept;
}

bool gather_trace(struct run *run, const struct session *session, struct trace *trace,
                  struct failure *failure) {
    *trace = (struct trace){.pool = run->pool};
    if (run->saved)
        trace->saved_sources = &run->saved->sources;
    note_command(run, trace);
    if (!session)
        return true;

    progress_stage("joining the launches");
    list_launches(&session->timeline, trace);
    gather_traced_launches(session, trace);
    note_process(run, session, trace);
    failures_explain(run, session, trace);
    if (run->saved)
        replay_amend_trace(run, trace);

    /* An expectation or a function from a file speaks of one launch, so it is judged before the
     * slices grow. A live function speaks of all that a Python call launched. */
    if (!judge_expectation(run, trace, failure))
        return false;
    const struct reference_server *function = &run->options.reference_server;
    if (function->folder && !function->is_live)
        references_judge(run, session, trace);

    stale_outputs_find(session, trace);
    if (run->options.follow) {
        follow_slices(run, session, trace);
        stale_sums_find(session, trace);
    }
    if (function->is_live)
        references_judge(run, session, trace);

    progress_stage("looking for causes");
    stream_races_find(run, session, trace);
    bad_index_find(run, session, trace);
    memset_values_find(run, session, trace);
    blame_slices(trace);
    operations_explain_nan(run, session, trace);
    folded_constants_find(run, session, trace);
    unset_variables_find(run, session, trace);
    short_loops_find(run, session, trace);
    shared_aliases_find(run, session, trace);

    debug_builds_attach(run, trace);
    callers_resolve(trace);
    origins_find(run, trace);
    trace_rank_findings(trace);
    test_suspects(run, session, trace);
    word_findings(trace);
    drop_repeated_findings(trace);
    trace_make_printable(trace);
    return true;
}

/* All that a trace has to say, on one screen. */
#include <string.h>

#include "render/screen.h"

enum {
    MAX_ELEMENTS_IN_FULL = 2,
    MAX_ELEMENTS = 12,
    MAX_FRAME_TEXT = 120,
    MAX_LABELS = 4,
    MAX_LAUNCHES = 6,
    MAX_WARP_LINES = 8,
};

static void add_elements(struct screen *screen, const struct trace *trace) {
    size_t count = trace->elements.count;
    for (size_t i = 0; i < MIN(count, MAX_ELEMENTS); i++) {
        const struct element *element = &trace->elements.items[i];
        screen_add_element(screen, trace, element);
        if (i < MAX_ELEMENTS_IN_FULL && element->root != NONE)
            screen_add_slice(screen, trace, element);
    }

    if (count > MAX_ELEMENTS)
        text_add(&screen->text, "and %zu more, in the view `elements`\n", count - MAX_ELEMENTS);
}

struct chosen_labels {
    const struct annotation *items[MAX_LABELS];
    size_t count;
};

static bool is_chosen(const struct chosen_labels *chosen, const char *name) {
    for (size_t i = 0; i < chosen->count; i++)
        if (!strcmp(chosen->items[i]->text, name))
            return true;
    return false;
}

/* Chooses the last value of each label: in the thread of an event, or in any if that is null. */
static void choose_labels(const struct trace *trace, const struct event *event,
                          struct chosen_labels *chosen) {
    for (size_t i = trace->labels.count; i > 0 && chosen->count < MAX_LABELS; i--) {
        const struct annotation *label = &trace->labels.items[i - 1];
        if (event && (label->thread != event->thread || label->block != event->block ||
                      label->launch != event->launch))
            continue;

        if (!is_chosen(chosen, label->text))
            chosen->items[chosen->count++] = label;
    }
}

/* The values that TT_VALUE labelled. Those of the thread that stored the first element matter most.
 */
static void add_labels(struct text *out, const struct trace *trace) {
    struct chosen_labels chosen = {0};
    if (trace->elements.count && trace->elements.items[0].root != NONE)
        choose_labels(trace, trace_event(trace, trace->elements.items[0].root), &chosen);
    choose_labels(trace, NULL, &chosen);

    for (size_t i = chosen.count; i--;) {
        const struct annotation *label = chosen.items[i];
        const char *value = "?";
        if (label->type != TYPE_NONE)
            value = number_text(trace->pool, label->type, label->bits);

        text_add(out, "%s: %s = %s, last in %s\n", site_location_text(trace, label->site),
                 label->text, value,
                 trace_thread_text(trace, label->launch, label->block, label->thread));
    }
}

static bool are_stuck_alike(const struct trace *trace, const struct stuck_warp *a,
                            const struct stuck_warp *b) {
    return a->lanes == b->lanes && trace_same_line(trace, a->site, b->site) &&
           !strcmp(a->state, b->state);
}

static void add_warp_range(struct text *out, const struct trace *trace,
                           const struct stuck_warp *first, const struct stuck_warp *last) {
    text_add(out, "%s: warp %u", site_location_text(trace, first->site), first->warp);
    if (last != first)
        text_add(out, " to %u", last->warp);
    if (first->lanes != UINT32_MAX)
        text_add(out, " (lanes %08x)", first->lanes);

    text_add(out, ": %s", first->state);
    if (first->waits_for)
        text_add(out, ", waiting for %s", first->waits_for);
    text_add(out, "\n");
}

static void add_stuck_warps(struct text *out, const struct trace *trace) {
    const struct stuck_warp *warps = trace->stuck_warps.items;
    size_t count = trace->stuck_warps.count;
    size_t first = 0;

    for (size_t shown = 0; shown < MAX_WARP_LINES && first < count; shown++) {
        size_t end = first + 1;
        while (end < count && are_stuck_alike(trace, &warps[first], &warps[end]))
            end++;

        add_warp_range(out, trace, &warps[first], &warps[end - 1]);
        first = end;
    }
}

static bool is_notable(const struct trace_launch *launch) {
    bool is_ordinary = !strcmp(launch->status, "ok") || !strcmp(launch->status, "not run") ||
                       !strcmp(launch->status, "unfinished");
    return launch->site != NONE || !is_ordinary;
}

/* A finding's places have room for the innermost frame alone. */
static void add_python_stack(struct text *out, const struct trace *trace, uint32_t launch) {
    stack_frame_list stack = trace_python_stack(trace, launch);
    if (stack.count < 2 || !trace->findings.count || trace->findings.items[0].launch != launch)
        return;

    EACH(frame, stack)
        text_add(out, "  from %s:%u: %.*s\n", relative_path(frame->path), frame->line,
                 MAX_FRAME_TEXT, frame->text);
}

static void add_launches(struct text *out, const struct trace *trace) {
    size_t count = trace->launches.count;
    size_t shown = 0;

    EACH(launch, trace->launches) {
        if (shown == MAX_LAUNCHES)
            break;
        if (!is_notable(launch))
            continue;

        text_add(out, "launch %u of %zu: %s", launch->number, count,
                 trace_launch_text(trace, launch->number));
        if (strcmp(launch->status, "ok") != 0)
            text_add(out, ", %s", launch->status);
        text_add(out, "\n");
        shown++;

        const char *constants =
            trace_note(trace, pool_format(trace->pool, NOTE_CONSTANTS, launch->number));
        if (*constants)
            text_add(out, "  compiled for %s\n", constants);
        add_python_stack(out, trace, launch->number);
    }

    if (!shown)
        text_add(out, "%zu launch%s, in the view `launches`\n", count, count == 1 ? "" : "es");
}

static void add_note(struct text *out, const struct trace *trace, const char *key,
                     const char *heading) {
    const char *note = trace_note(trace, key);
    if (*note)
        text_add(out, "%s%s\n", heading, note);
}

static bool lacks_line_info(const struct trace *trace) {
    bool has_code = false;
    EACH(site, trace->sites) {
        if (!site->ptx_line)
            continue;
        if (site->file != NONE)
            return false;
        has_code = true;
    }
    return has_code;
}

/* Whether the likeliest finding is an access, at a line that has nothing like one in it. */
static bool blames_moved_access(const struct trace *trace) {
    if (!trace->findings.count || !trace->findings.items[0].place_count)
        return false;

    uint32_t blamed = trace->findings.items[0].places[0].site;
    const struct site *site = &trace->sites.items[blamed];
    bool is_access = text_starts_with(site->op, "ld.") || text_starts_with(site->op, "st.");
    const char *line = trace_source_line(trace, blamed);
    return site->ptx_line && is_access && *line && !strpbrk(line, "[*=(");
}

/* With no element, an all-clear for one launch could be taken for one for the program. */
static void add_unchecked_launches(struct text *out, const struct trace *trace) {
    bool is_replay = *trace_note(trace, "saved_on");
    if (trace->elements.count || !*trace_note(trace, "checked") || is_replay)
        return;

    size_t count = 0;
    EACH(launch, trace->launches)
        if (launch->site == NONE)
            count++;
    if (count)
        text_add(out, "not checked: %zu other launch%s; --launch N picks one\n", count,
                 count == 1 ? "" : "es");
}

const char *why_checked_text(const struct trace *trace) {
    struct text text = {.pool = trace->pool};
    if (!strcmp(trace_note(trace, "check"), "bounds"))
        add_note(&text, trace, "checked", "checked for bounds: ");
    else
        add_note(&text, trace, "checked", "checked for bounds, races and barriers: ");

    add_note(&text, trace, "streams", "not checked: ");
    add_note(&text, trace, "unseen", "not looked into: ");
    add_unchecked_launches(&text, trace);
    return text_string(&text);
}

/* No findings is no proof, so this says what to try next. */
static void add_next_step(struct text *out, const struct trace *trace, const char *name) {
    if (*trace_note(trace, "unseen"))
        text_add(out, "no findings, but not every kernel could be looked into; launch those "
                      "outside their graph to check them\n");
    else if (!*trace_note(trace, "checked"))
        text_add(out, "no launch failed, and none was checked: add TT_TRACE to a kernel, or name "
                      "one with -k\n");
    else if (!trace->elements.count)
        text_add(out, "no findings in what was checked; to follow one value, add --trace-elem\n");
    else if (*trace_note(trace, "expect") || trace->reference_weights.count)
        text_add(out,
                 "no findings in what was checked; other elements and blocks may still be wrong\n");
    else
        text_add(out,
                 "no findings in what was checked, which doesn't show that the terms are the right "
                 "ones: compare with\n"
                 "another version (tigertail diff GOOD.db %s), or run with --expect 'C[i,j] = "
                 "A[i,k] * B[k,j]'\n",
                 name);
}

/* A mismatch has a detail only where rounding accounts for it. */
static bool is_unexplained_mismatch(const struct finding *finding) {
    return finding->kind == FINDING_MISMATCH && !(finding->detail && *finding->detail);
}

/* A caller of the Python package has no command line to add options to. */
static void add_python_advice(struct text *out, const struct trace *trace) {
    const struct finding *first = trace->findings.items;
    if (!trace->findings.count)
        text_add(out, "no findings in what was checked, which doesn't show that the terms are the "
                      "right ones\n");
    else if (is_unexplained_mismatch(first) && !first->trial)
        text_add(out, "nothing that was checked explains the mismatch: the fault may be in the "
                      "Python around the kernel, or in the reference\n");
}

static void add_advice(struct text *out, const struct trace *trace, const char *name) {
    if (lacks_line_info(trace))
        text_add(out, "the kernel has no line info, so places are lines of its PTX; build it with "
                      "-lineinfo, and keep its PTX, as -arch=sm_90 does\n");
    if (blames_moved_access(trace))
        text_add(out, "the optimiser may have moved that access from another line; --no-opt gives "
                      "exact lines\n");
    if (*trace_note(trace, "front_end"))
        add_python_advice(out, trace);
    else if (!trace->findings.count)
        add_next_step(out, trace, name);
    else if (is_unexplained_mismatch(trace->findings.items))
        text_add(out,
                 "nothing that was checked explains the mismatch: compare with another version\n"
                 "(tigertail diff GOOD.db %s), or run with --expect 'C[i,j] = A[i,k] * B[k,j]'\n",
                 name);
}

void render_why(struct screen *screen, const struct trace *trace, const char *name) {
    struct text *out = &screen->text;
    screen_add_findings(screen, trace);

    add_note(out, trace, "search", "");
    add_note(out, trace, "call", "");
    add_elements(screen, trace);
    bool has_expectation = *trace_note(trace, "expect");
    add_note(out, trace, "verdict",
             has_expectation ? "against --expect: " : "against the reference: ");
    add_note(out, trace, "unweighed", "only values were compared with the reference, since ");
    add_labels(out, trace);
    add_stuck_warps(out, trace);

    add_launches(out, trace);
    add_note(out, trace, "unmet", "not traced: ");
    add_note(out, trace, "cut", "the trace is cut short: ");
    text_add(out, "%s", why_checked_text(trace));
    add_advice(out, trace, name);
}

/* TT_VALUE and TT_ASSERT, read back from the log.
 *
 * A TT_VALUE adds a label to the trace. A TT_ASSERT that failed adds a finding for its line, and
 * the first to fail is also sliced. */
#include <string.h>

#include "base/format.h"
#include "check/checks.h"

enum {
    MAX_LABELS = 100000,
    MAX_FAILURES_PER_LINE = 8, /* that are kept; all are counted */
};

/* The operands of a failed assertion, while its format takes them one by one. */
struct format_arguments {
    const struct checker *checker;
    const struct ptx_annotation *assertion;
    struct instance failure;
    size_t next;
};

/* An annotation's operand is the source of a move that comes before it. */
static const struct ptx_operand *moved_operand(const struct history *history,
                                               const struct ptx_annotation_operand *operand) {
    return &history->kernel->code.items[operand->site].operands[1];
}

static bool read_operand(const struct history *history, const struct ptx_annotation *annotation,
                         struct instance at, const struct ptx_annotation_operand *operand,
                         uint64_t *bits) {
    struct instance move = history_operand_move(history, annotation, at,
                                                (size_t)(operand - annotation->operands.items));
    if (!instance_exists(move))
        return false;
    return history_value(history, move, moved_operand(history, operand), operand->type, bits);
}

static uint64_t convert_to_integer(enum type type, uint64_t bits) {
    if (type_is_float(type)) {
        /* C leaves the conversion of a NaN, or of a value out of range, undefined. */
        double real = number_value(type, bits);
        bool fits = real > -0x1p63 && real < 0x1p63;
        return fits ? (uint64_t)(int64_t)real : 0;
    }
    if (type_is_signed(type))
        return (uint64_t)bits_signed(bits, type_size(type));
    return bits;
}

/* Each operand is converted to what its conversion asks for, so a wrong format does no harm. */
static struct format_value next_argument(void *context, enum format_kind kind) {
    struct format_arguments *arguments = context;
    const struct history *history = arguments->checker->history;
    struct format_value value = {.string = "?"};

    if (arguments->next == arguments->assertion->operands.count)
        return value;
    const struct ptx_annotation_operand *operand =
        &arguments->assertion->operands.items[arguments->next++];

    uint64_t bits;
    if (kind != FORMAT_STRING &&
        read_operand(history, arguments->assertion, arguments->failure, operand, &bits)) {
        value.real = number_value(operand->type, bits);
        value.integer = convert_to_integer(operand->type, bits);
        return value;
    }

    const char *string = ptx_string(arguments->checker->trace->pool, history->facts,
                                    moved_operand(history, operand));
    if (string)
        value.string = string;
    return value;
}

/* An assertion's text is its condition, and then perhaps a newline and the user's format. */
static const char *assertion_condition(struct pool *pool, const struct ptx_annotation *assertion) {
    return pool_string(pool, assertion->text, strcspn(assertion->text, "\n"));
}

/* What the user's format prints for one failure; or the condition, if that is nothing. */
static const char *assertion_message(const struct checker *checker,
                                     const struct ptx_annotation *assertion,
                                     struct instance failure) {
    struct pool *pool = checker->trace->pool;
    const char *newline = strchr(assertion->text, '\n');
    const char *format = newline ? newline + 1 : "";

    struct text message = {.pool = pool};
    struct format_arguments arguments = {
        .checker = checker,
        .assertion = assertion,
        .failure = failure,
    };
    format_print(&message, format, next_argument, &arguments);
    while (message.count && LAST(message) == '\n')
        message.items[--message.count] = '\0';

    if (!message.count)
        return assertion_condition(pool, assertion);
    return message.items;
}

static struct annotation annotation_at(struct checker *checker, struct instance at,
                                       const char *text) {
    return (struct annotation){
        .launch = checker->history->launch->number,
        .site = evidence_site(checker->evidence, at.site),
        .thread = history_thread(checker->history, at),
        .block = history_block(checker->history, at),
        .text = text,
    };
}

/* How often an assertion failed in the whole launch. Unrolling copies an assertion, so its failures
 * are counted by its line. */
static uint64_t count_failures(const struct checker *checker, uint32_t site) {
    const struct ptx_facts *facts = checker->history->facts;
    if (!checker->watch->assertions)
        return 1;

    uint64_t line = checker_line_key(checker, site);
    uint64_t count = 0;
    for (size_t i = 0; i < facts->annotations.count; i++)
        if (checker_line_key(checker, facts->annotations.items[i].site) == line)
            count += checker->watch->assertions[i].count;

    /* The log shows one failure, even if the watch pass saw none. */
    return MAX(count, 1);
}

/* How many failures the trace has on the line of one of its sites. */
static uint32_t count_kept_failures(const struct trace *trace, uint32_t site) {
    uint32_t count = 0;
    EACH(failure, trace->assertions)
        if (trace_same_line(trace, failure->site, site))
            count++;
    return count;
}

/* Adds an element for the condition and operands of a failure, and returns its index. */
static uint32_t slice_failure(struct checker *checker, const struct ptx_annotation *assertion,
                              struct instance at) {
    struct trace *trace = checker->trace;

    PUSH(trace->pool, trace->elements,
         {.launch = checker->history->launch->number, .tensor = NONE});
    slice_assertion(checker->evidence, &LAST(trace->elements), assertion, at);
    return (uint32_t)trace->elements.count - 1;
}

static void add_failure(struct checker *checker, const struct ptx_annotation *assertion,
                        struct instance at) {
    struct trace *trace = checker->trace;
    uint32_t earlier = count_kept_failures(trace, evidence_site(checker->evidence, at.site));
    if (earlier == MAX_FAILURES_PER_LINE)
        return;

    struct annotation failure =
        annotation_at(checker, at, assertion_message(checker, assertion, at));
    failure.count = count_failures(checker, at.site);

    uint32_t element = NONE;
    if (!trace->assertions.count)
        element = slice_failure(checker, assertion, at);
    PUSH(trace->pool, trace->assertions, failure);

    /* A line's first failure stands for the rest. */
    if (earlier)
        return;
    struct finding *finding = checker_add_finding(checker, FINDING_ASSERTION, element);
    finding->facts.assertion = (struct assertion_facts){
        .condition = assertion_condition(trace->pool, assertion),
        .user_message = failure.text,
        .first_thread = checker_thread(checker, at),
        .failure_count = failure.count,
    };
    checker_add_place(checker, finding, at, "assertion");
    finding->index =
        indices_find_suspect(checker, NO_INSTANCE, decision_that_led_to(checker->history, at));
}

/* The set of threads that have a part in some slice, by block and thread. */
static struct map find_threads_of_slices(const struct trace *trace) {
    struct map threads = {0};
    EACH(event, trace->events)
        *map_slot(trace->pool, &threads, event->block, event->thread) = 0;
    return threads;
}

/* Where there is a slice, labels are kept only for its threads. */
static void add_label(struct checker *checker, const struct ptx_annotation *annotation,
                      struct instance at, const struct map *slice_threads) {
    struct trace *trace = checker->trace;
    struct annotation label = annotation_at(checker, at, annotation->text);

    if (!annotation->operands.count || trace->labels.count >= MAX_LABELS)
        return;
    if (slice_threads->count && map_get(slice_threads, label.block, label.thread) == NONE)
        return;
    if (checker->labelled_blocks.count &&
        map_get(&checker->labelled_blocks, label.block, 0) == NONE)
        return;

    const struct ptx_annotation_operand *operand = &LAST(annotation->operands);
    bool is_logged = read_operand(checker->history, annotation, at, operand, &label.bits);
    label.type = is_logged ? operand->type : TYPE_NONE;
    PUSH(trace->pool, trace->labels, label);
}

static void add_annotations_of_record(struct checker *checker, uint32_t record,
                                      const struct map *slice_threads) {
    const struct history *history = checker->history;
    uint32_t segment = history_record(history, record)->segment;

    EACH(annotation, history->facts->annotations) {
        if (history->log->plan->sites[annotation->site].segment != segment)
            continue;

        /* A lane executes an assertion's site only when the assertion fails. */
        EACH_LANE(lane, history_executed(history, record, annotation->site)) {
            struct instance at = {.record = record, .site = annotation->site, .lane = lane};
            if (annotation->is_assertion)
                add_failure(checker, annotation, at);
            else
                add_label(checker, annotation, at, slice_threads);
        }
    }
}

void check_annotations(struct checker *checker) {
    struct trace *trace = checker->trace;
    const struct history *history = checker->history;
    if (!history->facts->annotations.count)
        return;

    struct map slice_threads = find_threads_of_slices(trace);
    for (uint32_t record = 0; record < history->log->records.count; record++)
        add_annotations_of_record(checker, record, &slice_threads);

    if (trace->labels.count == MAX_LABELS)
        trace_set_note(
            trace, "labels",
            pool_format(trace->pool, "only the first %d labelled values are kept", MAX_LABELS));
}

/* TT_VALUE and TT_ASSERT, read back from the log. */
#include "base/format.h"
#include "check/checks.h"

enum { MOST_LABELS = 100000, FIRST_FEW = 8 };

struct arguments {
    const struct history *history;
    struct pool *pool;
    const struct ptx_remark *remark;
    struct moment at;
    size_t next;
};

static bool read_operand(const struct history *history, struct moment at,
                         const struct ptx_remark_operand *operand, uint64_t *bits) {
    struct moment move = history_last_execution(history, at, operand->site);
    return moment_exists(move) &&
           history_value(history, move, &history_instruction(history, move)->operands[1],
                         operand->type, bits);
}

/* Each operand is converted to what its conversion asks for, so a wrong format does no harm. */
static struct format_value next_argument(void *context, enum format_kind kind) {
    struct arguments *arguments = context;
    struct format_value value = {.string = "?"};
    uint64_t bits;
    if (arguments->next == arguments->remark->operands.count)
        return value;
    const struct ptx_remark_operand *operand =
        &arguments->remark->operands.items[arguments->next++];
    const char *string =
        ptx_string(arguments->pool, arguments->history->facts,
                   &arguments->history->kernel->code.items[operand->site].operands[1]);
    if (kind == FORMAT_STRING || !read_operand(arguments->history, arguments->at, operand, &bits))
        return (struct format_value){.string = string ? string : "?"};
    value.real = number_value(operand->type, bits);
    value.integer =
        !type_is_float(operand->type)
            ? (type_is_signed(operand->type) ? (uint64_t)bits_signed(bits, type_size(operand->type))
                                             : bits)
        : value.real > -0x1p63 && value.real < 0x1p63 ? (uint64_t)(int64_t)value.real
                                                      : 0;
    return value;
}

static const char *assertion_message(const struct inquiry *inquiry, const struct ptx_remark *remark,
                                     struct moment at) {
    struct pool *pool = inquiry->trace->pool;
    struct arguments arguments = {inquiry->history, pool, remark, at, 0};
    const char *newline = strchr(remark->text, '\n');
    struct text message = {.pool = pool};
    format_print(&message, newline && newline[1] ? newline + 1 : "", next_argument, &arguments);
    while (message.count && message.items[message.count - 1] == '\n')
        message.items[--message.count] = '\0';
    return message.count ? message.items
                         : pool_string(pool, remark->text, strcspn(remark->text, "\n"));
}

static struct remark remark_at(struct inquiry *inquiry, struct moment at, const char *text) {
    return (struct remark){.launch = inquiry->history->launch->number,
                           .site = evidence_site(inquiry->evidence, at.site),
                           .thread = history_thread(inquiry->history, at),
                           .block = history_block(inquiry->history, at),
                           .text = text};
}

/* Unrolling copies an assertion, so its failures are counted by its line. */
static uint64_t failures_of(const struct inquiry *inquiry, uint32_t site) {
    const struct ptx_facts *facts = inquiry->history->facts;
    uint64_t count = 0;
    for (size_t i = 0; inquiry->watch->assertions && i < facts->remarks.count; i++)
        count += inquiry_line_key(inquiry, facts->remarks.items[i].site) ==
                         inquiry_line_key(inquiry, site)
                     ? inquiry->watch->assertions[i].count
                     : 0;
    return MAX(count, 1);
}

static void add_failure(struct inquiry *inquiry, const struct ptx_remark *assertion,
                        struct moment at) {
    struct trace *trace = inquiry->trace;
    uint32_t site = evidence_site(inquiry->evidence, at.site), earlier = 0, element = NONE;
    EACH(known, trace->assertions)
        earlier += trace_same_line(trace, known->site, site);
    if (earlier == FIRST_FEW)
        return;
    struct remark failure = remark_at(inquiry, at, assertion_message(inquiry, assertion, at));
    failure.count = failures_of(inquiry, at.site);
    if (!trace->assertions.count) {
        element = (uint32_t)trace->elements.count;
        PUSH(trace->pool, trace->elements, {.launch = failure.launch, .tensor = NONE});
        slice_assertion(inquiry->evidence, &LAST(trace->elements), assertion, at);
    }
    PUSH(trace->pool, trace->assertions, failure);
    if (earlier)
        return;
    struct finding *finding = inquiry_report(
        inquiry, "assertion", WEIGHT_ASSERTION, element,
        pool_format(trace->pool, "%s: `%.*s` failed %" PRIu64 " time%s, first in %s", failure.text,
                    (int)strcspn(assertion->text, "\n"), assertion->text, failure.count,
                    text_plural(failure.count), inquiry_thread_text(inquiry, at)));
    inquiry_place(inquiry, finding, at, "assertion");
}

/* With an element, labels are kept for the threads of its slice. */
static struct map threads_of_slices(const struct trace *trace) {
    struct map threads = {0};
    EACH(event, trace->events)
        *map_slot(trace->pool, &threads, event->block, event->thread) = 0;
    return threads;
}

void check_remarks(struct inquiry *inquiry) {
    struct trace *trace = inquiry->trace;
    const struct history *history = inquiry->history;
    if (!history->facts->remarks.count)
        return;
    struct map threads = threads_of_slices(trace);
    for (uint32_t record = 0; record < history->log->records.count; record++) {
        EACH(remark, history->facts->remarks) {
            if (history->log->plan->sites[remark->site].segment !=
                history_record(history, record)->segment)
                continue;
            EACH_LANE(lane, history_executed(history, record, remark->site)) {
                struct moment at = {record, remark->site, lane};
                struct remark label = remark_at(inquiry, at, remark->text);
                if (remark->is_assertion) {
                    add_failure(inquiry, remark, at);
                } else if (remark->operands.count && trace->labels.count < MOST_LABELS &&
                           (!threads.count ||
                            map_get(&threads, label.block, label.thread) != NONE)) {
                    label.type = read_operand(history, at, &LAST(remark->operands), &label.bits)
                                     ? LAST(remark->operands).type
                                     : TYPE_NONE;
                    PUSH(trace->pool, trace->labels, label);
                }
            }
        }
    }
    if (trace->labels.count == MOST_LABELS)
        trace_set_note(
            trace, "labels",
            pool_format(trace->pool, "only the first %d labelled values are kept", MOST_LABELS));
}

/* Indices that didn't fit 32 bits. */
#include "check/checks.h"

bool report_wrap(struct inquiry *inquiry, struct moment access, struct formula formula) {
    if (!moment_exists(formula.wrapped))
        return false;
    if (trace_finding(inquiry->trace, "index-overflow"))
        return true;
    const char *message = pool_format(inquiry->trace->pool,
                                      "an index wrapped in 32 bits: it should be %" PRId64
                                      ", but %s went to %s; compute it as a size_t or long long",
                                      formula.exact, inquiry_thread_text(inquiry, access),
                                      inquiry_access_text(inquiry, access));
    struct finding *finding = inquiry_report(inquiry, "index-overflow", WEIGHT_WRAP,
                                             inquiry_element(inquiry, access), message);
    finding->detail = formula.text;
    inquiry_place(inquiry, finding, formula.wrapped, "arithmetic that wrapped");
    inquiry_place(inquiry, finding, access, "access");
    return true;
}

/* An index that wraps out of bounds is found by that check. One that wraps to another element is
 * looked for at each site's last access in the slices. */
void check_wraps(struct inquiry *inquiry) {
    const struct trace *trace = inquiry->trace;
    struct map seen = {0};
    for (size_t i = trace->events.count; i--;) {
        const struct event *event = &trace->events.items[i];
        struct moment moment = inquiry->evidence->moments.items[i];
        if (event->tensor == NONE || trace->tensors.items[event->tensor].space != SPACE_GLOBAL ||
            !ptx_is_access(history_instruction(inquiry->history, moment)))
            continue;
        uint32_t *known = map_slot(inquiry->history->pool, &seen,
                                   inquiry_line_key(inquiry, moment.site), event->tensor);
        if (*known == NONE)
            report_wrap(inquiry, moment, inquiry_formula(inquiry, moment));
        *known = 0;
    }
}

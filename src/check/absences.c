/* Why no thread writes an element: the launch is too small, a test skips the store, or the store's
 * index never comes to it. */
#include "check/checks.h"

enum { SURE = 4 }; /* a merit */

struct suspects {
    struct moment store, test;
    int merit; /* of the test */
};

/* A test is likelier to be the one if it compared a coordinate of the element, or its index. */
static int merit_of(const struct inquiry *inquiry, const struct element *element,
                    struct moment branch) {
    const struct tensor *tensor = &inquiry->trace->tensors.items[element->tensor];
    struct position position = element_position(inquiry->trace, element);
    const char *text;
    struct moment test = decision_test(inquiry->history, branch, &text);
    uint64_t a, b;
    if (!*text || !history_source(inquiry->history, test, 1, &a) ||
        !history_source(inquiry->history, test, 2, &b))
        return 1;
    bool is_element = false, is_edge = false;
    for (uint32_t axis = 0; axis < tensor->rank; axis++)
        is_edge |= (int64_t)b == tensor->extents[axis] && a >= b;
    /* Zeros are too common to tell anything, and a right test of one axis is none of another's. */
    for (uint32_t axis = 0; axis < tensor->rank && a; axis++)
        is_element |=
            ((int64_t)a == position.coords[axis] && (int64_t)b != tensor->extents[axis]) ||
            ((int64_t)b == position.coords[axis] && b && !is_edge);
    is_element |= a && !is_edge && (int64_t)a == element->offset / tensor_element_size(tensor);
    return is_edge && !is_element ? 0 : 1 + is_element + (is_element && !is_edge);
}

/* The last store that a thread made from a site's line, which unrolling may have copied. */
static struct moment last_store(const struct inquiry *inquiry, const index_list *copies,
                                uint32_t stream, uint32_t lane) {
    struct moment end = history_thread_before(inquiry->history, stream, lane, NONE),
                  last = NO_MOMENT;
    for (size_t i = 0; i < copies->count && moment_exists(end); i++) {
        struct moment store = history_last_execution(inquiry->history, end, copies->items[i]);
        last = moment_exists(store) && (!moment_exists(last) || moment_precedes(last, store))
                   ? store
                   : last;
    }
    return last;
}

/* Where a lane that stored nothing would have, going by its two neighbours; 0 if they don't tell.
 */
static uint64_t likely_address(const struct inquiry *inquiry, const index_list *copies,
                               uint32_t stream, uint32_t lane) {
    for (uint32_t step = 1; step != (uint32_t)-3; step -= 2) {
        if (lane + 2 * step >= WARP_SIZE)
            continue;
        struct moment near = last_store(inquiry, copies, stream, lane + step),
                      far = last_store(inquiry, copies, stream, lane + 2 * step);
        if (moment_exists(near) && moment_exists(far))
            return 2 * history_access(inquiry->history, near).address -
                   history_access(inquiry->history, far).address;
    }
    return 0;
}

static void consider_site(struct inquiry *inquiry, const struct element *element, uint32_t site,
                          struct suspects *suspects) {
    const struct history *history = inquiry->history;
    uint64_t wanted =
        inquiry->trace->tensors.items[element->tensor].base + (uint64_t)element->offset;
    index_list copies = {0};
    for (uint32_t other = 0; other < history->kernel->code.count; other++)
        if (inquiry_is_copy(inquiry, other, site))
            PUSH(history->pool, copies, other);
    for (uint32_t stream = 0; stream < history->log->blocks.count * WARP_SIZE; stream++) {
        EACH_LANE(lane, history->streams[stream].ended) {
            struct moment end = history_thread_before(history, stream, lane, NONE),
                          store = history_last_execution(history, end, site);
            struct moment test =
                decision_that_skipped(history, site, moment_exists(store) ? store.record : 0, end);
            int merit = moment_exists(test) ? merit_of(inquiry, element, test) : 0;
            if (merit > 0 && suspects->merit < SURE) {
                bool has_stored = moment_exists(last_store(inquiry, &copies, stream, lane));
                uint64_t likely = has_stored ? 0 : likely_address(inquiry, &copies, stream, lane);
                merit = likely == wanted ? SURE : merit - (has_stored || likely);
            }
            if (merit > suspects->merit)
                *suspects = (struct suspects){suspects->store, test, merit};
            if (moment_exists(store) && !moment_exists(suspects->store))
                suspects->store = store;
        }
    }
}

static bool may_store_to(const struct inquiry *inquiry, uint32_t site,
                         const struct element *element) {
    const struct ptx_instruction *store = &inquiry->history->kernel->code.items[site];
    return ptx_is_access(store) && ptx_effect(store) != EFFECT_LOAD &&
           objects_may_reach(&inquiry->evidence->objects, site, element->tensor);
}

static void describe_larger_launch(const struct inquiry *inquiry, const struct absence *absence,
                                   struct text *message) {
    const struct launch_shape *shape = &inquiry->history->launch->shape;
    bool is_grid = launch_volume(shape->grid) != launch_volume(absence->larger.grid);
    const uint32_t *size = is_grid ? shape->grid : shape->block;
    if (is_grid)
        text_add(message, "; block %s would write it, but the grid is only",
                 trace_point_text(message->pool, absence->larger.grid, absence->larger_block));
    else
        text_add(message, "; a larger block would write it, but each is only");
    text_add(message, " %ux%ux%u", size[0], size[1], size[2]);
}

static void report(struct inquiry *inquiry, const struct absence *absence) {
    struct trace *trace = inquiry->trace;
    const struct element *element = &trace->elements.items[absence->element];
    const struct tensor *tensor = &trace->tensors.items[element->tensor];
    struct suspects suspects = {NO_MOMENT, NO_MOMENT, 0};
    uint32_t store_site = NONE;
    for (uint32_t site = 0; site < inquiry->history->kernel->code.count; site++) {
        if (may_store_to(inquiry, site, element)) {
            store_site = MIN(store_site, site);
            consider_site(inquiry, element, site, &suspects);
        }
    }
    struct text message = {.pool = trace->pool};
    text_add(&message, "no thread writes %s: the launch ", element_text(trace, element));
    if (absence->written.count)
        text_add(&message, "covers only %" PRIu64 " element%s of this %s output, within %s",
                 absence->written.count, text_plural(absence->written.count),
                 tensor_shape_text(trace->pool, tensor),
                 box_text(trace->pool, tensor, &absence->written));
    else
        text_add(&message, "writes none of %s", tensor->name);
    bool blames_launch = absence->has_larger_launch && !absence->is_overwritten;
    bool blames_test = !blames_launch && suspects.merit > absence->is_overwritten;
    const char *test = "";
    if (blames_launch)
        describe_larger_launch(inquiry, absence, &message);
    else if (blames_test)
        text_add(&message, "; this test skips the store");
    else if (store_site != NONE)
        text_add(&message, "; this store's index never comes to it%s",
                 absence->is_overwritten ? ", and comes to other elements twice" : "");
    struct finding *finding = inquiry_report(inquiry, "never-written", WEIGHT_NEVER_WRITTEN,
                                             absence->element, message.items);
    struct moment comparison =
        blames_test ? decision_test(inquiry->history, suspects.test, &test) : NO_MOMENT;
    if (*test)
        finding->detail = pool_format(trace->pool, "in %s, the compiled test was: %s",
                                      inquiry_thread_text(inquiry, suspects.test), test);
    else if (moment_exists(suspects.store))
        finding->detail = pool_format(trace->pool, "%s stores to %s",
                                      inquiry_thread_text(inquiry, suspects.store),
                                      inquiry_formula(inquiry, suspects.store).text);
    finding_add_place(trace, finding, blames_launch ? inquiry->call_site : NONE, "launch");
    if (blames_test)
        inquiry_place(inquiry, finding,
                      history_instruction(inquiry->history, suspects.test)->opcode == OP_BRA
                          ? suspects.test
                          : comparison,
                      "test that skipped the store");
    inquiry_place(inquiry, finding, suspects.store, "store");
    if (!moment_exists(suspects.store) && store_site != NONE)
        finding_add_place(trace, finding, evidence_site(inquiry->evidence, store_site), "store");
    finding_add_place(trace, finding, inquiry->call_site, "launch");
}

void check_absences(struct inquiry *inquiry) {
    EACH(absence, inquiry->absences)
        report(inquiry, absence);
}

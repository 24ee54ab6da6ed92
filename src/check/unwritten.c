/* Memory in a slice that nothing wrote. A read whose value is never used does no harm, and is not
 * reported. */
#include <stdlib.h>

#include "check/checks.h"

/* All that one slice read unwritten from one array. */
struct gap {
    uint32_t event, element, tensor;
    struct box box;
};

/* The store to the same array that came closest before a load: by address, then by time. */
static struct moment nearest_store(struct inquiry *inquiry, struct moment load,
                                   const struct event *event) {
    const struct history *history = inquiry->history;
    struct stores *stores = &inquiry->evidence->stores;
    struct access wanted = {inquiry->trace->tensors.items[event->tensor].space,
                            history_access(history, load).address};
    for (int64_t step = 0; step < 1 << 17; step++) {
        struct access access = {wanted.space,
                                wanted.address + (uint64_t)(step % 2 ? -(step + 1) * 2 : step * 2)};
        uint32_t cell = cells_find(&stores->cells, history, load, access, false);
        for (uint32_t i = cell == NONE ? 0 : stores->starts[cell];
             cell != NONE && i < stores->starts[cell + 1]; i++)
            if (moment_precedes(stores->moments[i], load) &&
                inquiry_locate(inquiry, stores->moments[i]).tensor == event->tensor)
                return stores->moments[i];
    }
    return NO_MOMENT;
}

/* A test that kept some thread of the block from a store, before a load. */
static struct moment test_that_skipped(struct inquiry *inquiry, struct moment store,
                                       struct moment load) {
    const struct history *history = inquiry->history;
    uint32_t first = history_slot(history, load.record) * WARP_SIZE;
    bool is_local = history_access(history, load).space == SPACE_LOCAL;
    for (uint32_t thread = 0; thread < launch_volume(history->launch->shape.block); thread++) {
        struct moment before = history_thread_before(history, first + thread / WARP_SIZE,
                                                     thread % WARP_SIZE, load.record + 1);
        if (!moment_exists(before) || (is_local && !history_same_thread(history, before, load)) ||
            moment_exists(history_last_execution(history, before, store.site)))
            continue;
        struct moment test = decision_that_skipped(history, store.site, 0, before);
        if (moment_exists(test))
            return test;
    }
    return NO_MOMENT;
}

/* The test before a store to an array that no thread of the block ever made. */
static struct moment test_of_idle_store(struct inquiry *inquiry, uint32_t tensor,
                                        struct moment load) {
    const struct history *history = inquiry->history;
    uint32_t first = history_slot(history, load.record) * WARP_SIZE;
    for (uint32_t site = 0; site < history->kernel->code.count; site++) {
        const struct ptx_instruction *store = &history->kernel->code.items[site];
        bool is_idle = store->opcode == OP_ST && ptx_is_access(store) &&
                       objects_may_reach(&inquiry->evidence->objects, site, tensor);
        for (uint32_t stream = first; is_idle && stream < first + WARP_SIZE; stream++)
            is_idle = map_get(&history->by_segment, stream,
                              history->log->plan->sites[site].segment) == NONE;
        struct moment test = is_idle ? decision_that_skipped(history, site, 0, load) : NO_MOMENT;
        if (moment_exists(test))
            return test;
    }
    return NO_MOMENT;
}

static void report_on_chip(struct inquiry *inquiry, const struct gap *gap) {
    struct trace *trace = inquiry->trace;
    const struct tensor *tensor = &trace->tensors.items[gap->tensor];
    struct moment load = inquiry->evidence->moments.items[gap->event],
                  store = nearest_store(inquiry, load, trace_event(trace, gap->event));
    struct moment test = moment_exists(store) ? test_that_skipped(inquiry, store, load) : NO_MOMENT;
    struct text message = {.pool = trace->pool};
    text_add(&message, "%s reads %s, %s memory that nothing has written",
             inquiry_thread_text(inquiry, load), box_text(trace->pool, tensor, &gap->box),
             ptx_space_name(tensor->space));
    if (moment_exists(store))
        text_add(&message, "; the nearest store is to %s (%s)", inquiry_access_text(inquiry, store),
                 inquiry_line_text(inquiry, store));
    if (moment_exists(test))
        text_add(&message, ", and some threads skip it (%s)", inquiry_line_text(inquiry, test));
    else if (!moment_exists(store))
        text_add(&message, "; it doesn't start as zero, so set it first");
    struct finding *finding =
        inquiry_report(inquiry, "uninitialised", WEIGHT_UNWRITTEN, gap->element, message.items);
    finding->detail = inquiry_formula(inquiry, load).text;
    inquiry_place(inquiry, finding, test, "test that skipped a store");
    inquiry_place(inquiry, finding, load, "read");
    inquiry_place(inquiry, finding, store, "nearest store");
    inquiry_place(inquiry, finding, test_of_idle_store(inquiry, gap->tensor, load),
                  "test before a store that no thread makes");
}

static void report_global(struct inquiry *inquiry, const struct gap *gap) {
    struct trace *trace = inquiry->trace;
    const struct tensor *tensor = &trace->tensors.items[gap->tensor];
    uint64_t address = tensor->base + (uint64_t)trace_event(trace, gap->event)->offset;
    const struct region *region = regions_find(inquiry->evidence->objects.regions, address);
    const struct region_write *nearest = NULL;
    for (const struct region_write *write = region->writes;
         write < region->writes + region->write_count; write++)
        if (!nearest ||
            llabs((int64_t)(write->end - address)) < llabs((int64_t)(nearest->end - address)))
            nearest = write;
    struct text message = {.pool = trace->pool};
    text_add(&message,
             "%" PRIu64 " value%s read from %s, in %s, %s never written: ", gap->box.count,
             text_plural(gap->box.count), tensor->name, box_text(trace->pool, tensor, &gap->box),
             gap->box.count == 1 ? "was" : "were");
    if (nearest) {
        struct position last = tensor_position(tensor, (int64_t)(nearest->end - 1 - tensor->base),
                                               type_size(trace_event(trace, gap->event)->type));
        text_add(&message,
                 "the host wrote only %" PRIu64 " of the allocation's %" PRIu64
                 " bytes, and stopped at %s; a copy's size counts bytes, not elements",
                 nearest->end - nearest->start, region->end - region->start,
                 tensor_element_text(trace->pool, tensor, &last));
    } else {
        text_add(&message, "nothing was copied to this allocation, and cudaMalloc doesn't clear "
                           "it; use cudaMemset or cudaMemcpy first");
    }
    struct finding *finding =
        inquiry_report(inquiry, "uninitialised", WEIGHT_UNWRITTEN, gap->element, message.items);
    if (nearest)
        finding_add_place(trace, finding, inquiry->host_site(trace, nearest->call),
                          "copy that fell short");
    inquiry_place(inquiry, finding, inquiry->evidence->moments.items[gap->event], "read");
    finding_add_place(trace, finding, inquiry->host_site(trace, region->call), "allocation");
}

/* Atomics that add to memory as it was allocated start from a constant or a load with its name. */
static bool is_unwritten(struct inquiry *inquiry, const struct event *event, struct moment moment) {
    const struct tensor *tensor = &inquiry->trace->tensors.items[event->tensor];
    if (event->kind == EVENT_UNWRITTEN)
        return !inquiry_locate(inquiry, moment).is_outside;
    if ((!event_is_input(inquiry->trace, event) && event->kind != EVENT_CONSTANT) ||
        tensor->space != SPACE_GLOBAL)
        return false;
    uint64_t address = tensor->base + (uint64_t)event->offset;
    const struct region *region = regions_find(inquiry->evidence->objects.regions, address);
    return region && region_is_unwritten(region, address) &&
           !inquiry_locate(inquiry, moment).is_outside;
}

void check_unwritten(struct inquiry *inquiry) {
    struct trace *trace = inquiry->trace;
    VECTOR(struct gap) gaps = {0};
    struct map known = {0};
    for (uint32_t element = 0; element < trace->elements.count; element++) {
        for (uint32_t i = trace->elements.items[element].first_event;
             i < trace->elements.items[element].end_event; i++) {
            const struct event *event = trace_event(trace, i);
            if (event->tensor == NONE ||
                !is_unwritten(inquiry, event, inquiry->evidence->moments.items[i]))
                continue;
            uint32_t *index = map_slot(trace->pool, &known, event->tensor, 0);
            if (*index == NONE) {
                *index = (uint32_t)gaps.count;
                PUSH(trace->pool, gaps, {.event = i, .element = element, .tensor = event->tensor});
            }
            struct position position = event_position(trace, event);
            box_add(&gaps.items[*index].box, &position);
        }
    }
    EACH(gap, gaps)
        (trace->tensors.items[gap->tensor].space == SPACE_GLOBAL ? report_global
                                                                 : report_on_chip)(inquiry, gap);
}

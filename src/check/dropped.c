/* Inputs that a block adds up, or takes the maximum of, and then loses.
 *
 * For each reduction of a slice, the suspects are the inputs that it lacks though the block loaded
 * them, in the same way and from the same row as those that it has. A forward slice shows what
 * became of them. They were dropped if they went into steps of the same reduction, and none of
 * those steps has any effect.
 *
 * Right kernels discard much, so each of these is passed over: a lane's leftovers from a shuffle,
 * since its inputs also take the live path; one term alone, which is how a mask or an exclusive
 * scan looks; and the whole result of a thread past the tensor's edge. */
#include "check/dropped.h"

#include "base/dense_map.h"

/* Lanes' operations, for a whole launch. This many take about 20 ms. */
enum { FORWARD_BUDGET = 600000 };

/* With fewer, a sum's inputs don't show which row they are of, and a part is one term alone. */
enum { MIN_INPUTS = 2 };

struct search {
    struct checker *checker;
    const struct reduction *reduction;
    const struct element *element;

    /* The reduction's inputs from one tensor. */
    uint32_t tensor;
    struct dense_map inputs; /* by input_key */
    uint64_t input_count;
    struct box box;
    struct instance first_load;

    struct forward_slice forward;
    bool *is_on_step_line; /* for each site */
};

static struct instance event_instance(const struct search *search, uint32_t event) {
    return search->checker->evidence->instances.items[event];
}

/* The same for all pieces of an input: a copy may load a double as two words. */
static uint64_t input_key(const struct search *search, uint64_t address) {
    const struct tensor *tensor = checker_tensor(search->checker, search->tensor);
    return tensor->rank ? address / type_size(tensor->type) : address;
}

/* False if the set already has it. */
static bool add_input(const struct search *search, struct dense_map *set, uint64_t address) {
    uint32_t *seen = dense_map_slot(search->forward.pool, set, 0, input_key(search, address));
    bool is_new = *seen == NONE;
    *seen = 0;
    return is_new;
}

static void collect_inputs(struct search *search) {
    const struct trace *trace = search->checker->trace;
    uint64_t base = checker_tensor(search->checker, search->tensor)->base;

    EACH(input, search->reduction->inputs) {
        const struct event *load = trace_event(trace, *input);
        if (load->tensor != search->tensor)
            continue;

        search->input_count += add_input(search, &search->inputs, base + (uint64_t)load->offset);

        struct position position = event_position(trace, load);
        box_add(&search->box, &position);
        search->first_load = event_instance(search, *input);
    }
}

static bool axis_varies(const struct box *box, uint32_t axis) {
    return box->low.coords[axis] != box->high.coords[axis];
}

/* Whether the reduction has every element along the axes that it runs over. */
static bool has_whole_row(const struct search *search) {
    const struct tensor *tensor = checker_tensor(search->checker, search->tensor);
    if (!tensor->rank)
        return false;

    uint64_t count = 1;
    for (uint32_t axis = 0; axis < tensor->rank; axis++) {
        if (!axis_varies(&search->box, axis))
            continue;
        if (tensor->extents[axis] == EXTENT_ANY)
            return false;
        count *= (uint64_t)tensor->extents[axis];
    }
    return search->input_count >= count * tensor->parts;
}

static struct position position_of(const struct search *search, struct instance load,
                                   uint64_t address) {
    const struct tensor *tensor = checker_tensor(search->checker, search->tensor);
    unsigned size = type_size(history_instruction(search->checker->history, load)->type);
    return tensor_position(tensor, (int64_t)(address - tensor->base), size);
}

static bool is_suspect(void *context, struct instance load, uint64_t address) {
    struct search *search = context;
    if (dense_map_get(&search->inputs, 0, input_key(search, address)) != NONE)
        return false;

    struct location location = checker_locate(search->checker, load);
    if (location.tensor != search->tensor || location.is_outside)
        return false;

    struct position position = position_of(search, load, address);
    for (uint32_t axis = 0; axis < position.rank; axis++)
        if (!axis_varies(&search->box, axis) &&
            position.coords[axis] != search->box.low.coords[axis])
            return false;
    return true;
}

/* Marks the sites that have the opcode and the line of one of some events, as unrolled copies do.
 */
static bool *find_sites_like(const struct search *search, const index_list *events) {
    const struct checker *checker = search->checker;
    const struct ptx_kernel *kernel = checker->history->kernel;
    struct pool *pool = search->forward.pool;

    struct map lines = {0};
    EACH(event, *events) {
        uint32_t site = event_instance(search, *event).site;
        const struct ptx_instruction *model = &kernel->code.items[site];
        uint64_t detail = (uint64_t)model->place.call_line << 32 | model->opcode;
        *map_slot(pool, &lines, checker_line_key(checker, site), detail) = 0;
    }

    bool *is_alike = NEW(pool, bool, kernel->code.count);
    for (uint32_t site = 0; site < kernel->code.count; site++) {
        const struct ptx_instruction *instruction = &kernel->code.items[site];
        uint64_t detail = (uint64_t)instruction->place.call_line << 32 | instruction->opcode;
        is_alike[site] = map_get(&lines, checker_line_key(checker, site), detail) != NONE;
    }
    return is_alike;
}

/* A suspect that is in a shared value, such as a maximum, would seem to be in every term. So the
 * forward slice ends at the steps that make those. */
static bool follow_suspects(struct search *search) {
    const struct history *history = search->checker->history;
    struct forward_slice *forward = &search->forward;
    search->is_on_step_line = find_sites_like(search, &search->reduction->steps);

    bool *ends_slice = NEW(forward->pool, bool, history->kernel->code.count);
    EACH(step, search->reduction->shared_steps) {
        uint32_t site = event_instance(search, *step).site;
        ends_slice[site] = !search->is_on_step_line[site];
    }

    forward->history = history;
    forward->slot = history_slot(history, search->first_load.record);
    forward->may_seed = find_sites_like(search, &search->reduction->inputs);
    forward->ends_slice = ends_slice;
    forward->is_seed = is_suspect;
    forward->context = search;
    return forward_slice_build(forward);
}

/* What a value of the forward slice has to do with the reduction. */
struct contents {
    bool is_counted;  /* it leads to a step that has some effect */
    uint32_t dropped; /* a seed in it that isn't counted, or NONE */
    bool has_several; /* such seeds */
    bool is_part;     /* a step joined several of them, in it or on the way to it */
    bool leads_to_part;
    double path_count; /* from such seeds */
};

static bool is_step(const struct search *search, const struct forward_value *value) {
    return !value->is_seed && search->is_on_step_line[value->instance.site];
}

static void find_counted_values(const struct search *search, struct contents *contents) {
    const struct forward_slice *forward = &search->forward;
    for (size_t i = 0; i < forward->values.count; i++) {
        const struct forward_value *value = &forward->values.items[i];
        contents[i].is_counted = value->is_live && is_step(search, value);
    }

    for (size_t i = forward->edges.count; i--;)
        if (contents[forward->edges.items[i].user].is_counted)
            contents[forward->edges.items[i].source].is_counted = true;
}

static void find_dropped_parts(const struct search *search, struct contents *contents) {
    const struct forward_slice *forward = &search->forward;
    for (uint32_t i = 0; i < forward->values.count; i++) {
        bool is_dropped_seed = forward->values.items[i].is_seed && !contents[i].is_counted;
        contents[i].dropped = is_dropped_seed ? i : NONE;
        contents[i].path_count = is_dropped_seed;
    }

    EACH(edge, forward->edges) {
        const struct contents *source = &contents[edge->source];
        struct contents *user = &contents[edge->user];
        if (source->dropped == NONE)
            continue;

        if (source->has_several || (user->dropped != NONE && user->dropped != source->dropped))
            user->has_several = true;
        user->dropped = source->dropped;
        user->path_count += source->path_count;

        bool joins_several =
            user->has_several && is_step(search, &forward->values.items[edge->user]);
        if (source->is_part || joins_several)
            user->is_part = true;
    }

    for (size_t i = forward->edges.count; i--;) {
        const struct contents *user = &contents[forward->edges.items[i].user];
        if (user->is_part || user->leads_to_part)
            contents[forward->edges.items[i].source].leads_to_part = true;
    }
}

static bool crosses_threads(const struct search *search) {
    const struct history *history = search->checker->history;
    struct instance top = event_instance(search, search->reduction->top);
    EACH(step, search->reduction->steps)
        if (!history_same_thread(history, event_instance(search, *step), top))
            return true;
    return false;
}

/* Whether a value is of an earlier turn of the very loop that made the element's reduction. */
static bool is_earlier_turn(const struct search *search, const struct forward_value *value) {
    struct instance top = event_instance(search, search->reduction->top);
    if (!history_same_thread(search->checker->history, value->instance, top) ||
        !instance_precedes(value->instance, top))
        return false;

    struct instance root = event_instance(search, search->element->root);
    if (value->is_stored)
        return history_access(search->checker->history, value->instance).address ==
               history_access(search->checker->history, root).address;
    return value->instance.site == top.site;
}

/* Whether a value is what a later turn of that loop made in the reduction's place. A state that a
 * loop carries is worked out in its last turn too, and is then not used. */
static bool is_later_result(const struct search *search, const struct forward_value *value) {
    struct instance top = event_instance(search, search->reduction->top);
    return value->instance.site == top.site && instance_precedes(top, value->instance) &&
           history_same_thread(search->checker->history, value->instance, top);
}

/* Of two equally deep values, a store shows more: its thread meant it to be read. */
static bool gets_further(const struct search *search, const struct contents *contents,
                         const struct forward_value *value, const struct forward_value *other) {
    if (value->depth != other->depth)
        return value->depth > other->depth;
    if (value->is_stored != other->is_stored)
        return value->is_stored;

    const struct forward_value *values = search->forward.values.items;
    return contents[value - values].path_count > contents[other - values].path_count;
}

/* A mask is a selection, or a read that is left out of an array of whole results. */
static bool may_be_masked(const struct search *search, const struct forward_value *value) {
    if (!value->is_stored)
        return instance_exists(value->displaced_by);

    uint32_t array = checker_locate(search->checker, value->instance).tensor;
    EACH(transfer, search->reduction->transfers)
        if (trace_event(search->checker->trace, *transfer)->tensor == array)
            return false;
    return array != search->element->tensor;
}

/* The dropped part that got furthest, or null if there is none that a right kernel wouldn't have.
 */
static const struct forward_value *find_end(const struct search *search,
                                            const struct contents *contents) {
    bool is_shared_out = crosses_threads(search);
    uint32_t top_site = event_instance(search, search->reduction->top).site;
    const struct forward_value *end = NULL;
    bool has_last_step = false;

    for (size_t i = 0; i < search->forward.values.count; i++) {
        const struct forward_value *value = &search->forward.values.items[i];
        if (!contents[i].is_part || (!is_shared_out && !is_earlier_turn(search, value)))
            continue;
        if (is_later_result(search, value))
            return NULL;
        if (value->instance.site == top_site)
            has_last_step = true;
        if (!end || gets_further(search, contents, value, end))
            end = value;
    }
    if (!end || !is_shared_out || !has_last_step)
        return end;

    /* What went through the last step too may be another row's whole result. Only a declared shape
     * shows that it isn't. */
    if (may_be_masked(search, end) || !checker_tensor(search->checker, search->tensor)->rank)
        return NULL;
    return end;
}

static struct box find_dropped_box(const struct search *search, const struct contents *contents) {
    struct dense_map counted = {0};
    struct box box = {0};
    for (size_t i = 0; i < search->forward.values.count; i++) {
        const struct forward_value *value = &search->forward.values.items[i];
        if (!value->is_seed || contents[i].is_counted || !contents[i].leads_to_part)
            continue;
        if (!add_input(search, &counted, value->address))
            continue;

        struct position position = position_of(search, value->instance, value->address);
        box_add(&box, &position);
    }
    return box;
}

/* If other results use the row's other elements, it holds several groups, or is scanned. What lies
 * beyond this group's own inputs is then no concern of it. */
static bool belongs_elsewhere(const struct search *search, const struct contents *contents,
                              const struct box *dropped) {
    bool is_row_shared = false;
    for (size_t i = 0; i < search->forward.values.count; i++)
        if (search->forward.values.items[i].is_seed && contents[i].is_counted)
            is_row_shared = true;
    if (!is_row_shared)
        return false;

    /* A stencil's tile has corners that no result needs. With no shape, any sum may be one. */
    uint32_t axis_count = 0;
    for (uint32_t axis = 0; axis < search->box.low.rank; axis++)
        axis_count += axis_varies(&search->box, axis);
    if (axis_count > 1 || !checker_tensor(search->checker, search->tensor)->rank)
        return true;

    for (uint32_t axis = 0; axis < dropped->low.rank; axis++)
        if (dropped->low.coords[axis] > search->box.high.coords[axis] ||
            dropped->high.coords[axis] < search->box.low.coords[axis])
            return true;
    return false;
}

static bool report_dropped_inputs(struct search *search, uint32_t element) {
    struct checker *checker = search->checker;
    collect_inputs(search);
    if (search->input_count < MIN_INPUTS || has_whole_row(search) || !follow_suspects(search))
        return false;

    struct contents *contents =
        NEW(search->forward.pool, struct contents, search->forward.values.count);
    find_counted_values(search, contents);
    find_dropped_parts(search, contents);
    const struct forward_value *end = find_end(search, contents);
    struct box dropped = find_dropped_box(search, contents);
    if (!end || dropped.count < MIN_INPUTS || belongs_elsewhere(search, contents, &dropped))
        return false;

    struct finding finding = {
        .kind = FINDING_DROPPED_VALUE,
        .launch = checker->history->launch->number,
        .element = element,
        .facts.dropped_value =
            {
                .tensor = *checker_tensor(checker, search->tensor),
                .box = dropped,
                .is_sum =
                    trace_event(checker->trace, search->reduction->top)->kind != EVENT_EXTREME,
                .holder = checker_thread_at_line(checker, end->instance),
            },
    };
    if (!dropped_find_cause(checker, &(struct dropped_part){search->reduction, *end}, &finding))
        return false;

    trace_add_finding(checker->trace, finding);
    return true;
}

/* A scan's later sums needn't be used, and a library's reduction leaves out only what it is told
 * to. The additions of a narrow float type are a library's too, but are no reduction of its own. */
static bool may_leave_parts(const struct checker *checker, const struct reduction *reduction) {
    const struct trace *trace = checker->trace;
    const struct event *top = trace_event(trace, reduction->top);
    if (top->kind == EVENT_ADD && type_size(top->type) >= sizeof(float) &&
        trace->sites.items[top->site].in_library)
        return true;

    EACH(transfer, reduction->transfers) {
        struct instance at = checker->evidence->instances.items[*transfer];
        const struct ptx_instruction *instruction = history_instruction(checker->history, at);
        if (instruction->opcode == OP_SHFL && ptx_has(instruction, MOD_UP))
            return true;
    }
    return false;
}

static bool check_reduction(struct checker *checker, uint32_t element, uint32_t top,
                            int64_t *budget) {
    const struct trace *trace = checker->trace;
    struct pool *pool = checker->history->pool;
    const struct element *traced = &trace->elements.items[element];
    struct reduction reduction = reduction_describe(pool, trace, traced, top);
    if (may_leave_parts(checker, &reduction))
        return false;

    /* A sum of integers that floats flow into is an index that they have chosen. */
    const struct event *last = trace_event(trace, top);
    bool adds_integers = last->kind != EVENT_EXTREME && !type_is_float(last->type);

    bool *is_searched = NEW(pool, bool, trace->tensors.count);
    EACH(input, reduction.inputs) {
        uint32_t tensor = trace_event(trace, *input)->tensor;
        if (is_searched[tensor] || *budget <= 0)
            continue;
        if (adds_integers && type_is_float(trace->tensors.items[tensor].type))
            continue;
        is_searched[tensor] = true;

        struct search search = {
            .checker = checker,
            .reduction = &reduction,
            .element = traced,
            .tensor = tensor,
            .forward = {.pool = pool, .budget = budget},
        };
        if (report_dropped_inputs(&search, element))
            return true;
    }
    return false;
}

void check_dropped_values(struct checker *checker) {
    const struct trace *trace = checker->trace;
    int64_t budget = FORWARD_BUDGET;

    /* The forward slice takes the log's order for the true one, which it is only with no race. */
    if (checker->unknown_order || trace_finding(trace, FINDING_RACE))
        return;

    for (uint32_t element = 0; element < trace->elements.count && budget > 0; element++) {
        const struct element *traced = &trace->elements.items[element];
        if (traced->gap || traced->root == NONE || traced->tensor == NONE)
            continue;

        index_list tops = reductions_find(checker->history->pool, trace, traced);
        EACH(top, tops)
            if (check_reduction(checker, element, *top, &budget))
                return;
    }
}

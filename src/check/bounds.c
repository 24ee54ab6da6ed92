/* Accesses outside the tensor, allocation or array that their pointer came from.
 *
 * All that one line does wrong to one array makes one finding, with a box around the accesses.
 * slice/objects.h says how an access is tied to its array. */
#include "check/checks.h"
#include "slice/deciders.h"

/* All the reads, or all the writes, by which one line leaves one array. */
struct overrun {
    uint32_t tensor;
    uint64_t array_bytes;
    struct box box;
    bool is_past_end;

    struct instance first;   /* of the lowest thread's */
    struct instance example; /* the same of those in a slice; failing that, `first` */
    uint32_t element;        /* whose slice that is, or NONE */
    bool leads_to_fault;     /* one of its threads is the one that faults */

    bool is_in_one_block;
    uint32_t lowest_thread;
    uint32_t highest_thread;
};

struct bounds_check {
    struct checker *checker;
    struct map overrun_indices; /* by line, and by tensor and direction */
    VECTOR(struct overrun) overruns;
};

/* The overrun that an access belongs to, which is added if it is the first. */
static struct overrun *find_overrun(struct bounds_check *check, struct instance access,
                                    struct location location) {
    struct checker *checker = check->checker;
    struct pool *pool = checker->history->pool;

    uint64_t line = checker_line_key(checker, access.site);
    uint64_t tensor_and_direction =
        (uint64_t)location.tensor * 2 + checker_is_load(checker, access);
    uint32_t *index = map_slot(pool, &check->overrun_indices, line, tensor_and_direction);
    if (*index == NONE) {
        struct overrun overrun = {
            .tensor = location.tensor,
            .array_bytes = location.object->size,
            .is_past_end = true,
            .first = access,
            .example = access,
            .element = NONE,
            .is_in_one_block = true,
            .lowest_thread = history_thread(checker->history, access),
        };
        *index = (uint32_t)check->overruns.count;
        PUSH(pool, check->overruns, overrun);
    }
    return &check->overruns.items[*index];
}

static void overrun_add_thread(const struct checker *checker, struct overrun *overrun,
                               struct instance access) {
    const struct pass_result *watch = checker->watch;
    uint64_t block = history_block(checker->history, access);
    uint32_t thread = history_thread(checker->history, access);

    if (watch->fault_count && watch->fault_block == block && watch->fault_thread == thread)
        overrun->leads_to_fault = true;
    if (block != history_block(checker->history, overrun->first))
        overrun->is_in_one_block = false;
    overrun->lowest_thread = MIN(overrun->lowest_thread, thread);
    overrun->highest_thread = MAX(overrun->highest_thread, thread);
}

static void overrun_add_position(const struct checker *checker, struct overrun *overrun,
                                 struct instance access, struct location location) {
    const struct ptx_instruction *instruction = history_instruction(checker->history, access);
    const struct tensor *tensor = checker_tensor(checker, location.tensor);
    unsigned size = ptx_access_size(instruction);

    /* An undeclared array has no shape, so any access beyond its start is past its end. */
    int64_t start = 0;
    int64_t end = 0;
    if (tensor->rank)
        tensor_span(tensor, &start, &end);
    if (location.offset + size <= end)
        overrun->is_past_end = false;

    /* A vector access may start inside, so it is shown by its last value. */
    location.offset += size - type_size(instruction->type);
    struct position position = checker_position(checker, access, location);
    box_add(&overrun->box, &position);
}

static void add_outside_access(struct bounds_check *check, struct instance access,
                               struct location location) {
    struct checker *checker = check->checker;
    struct overrun *overrun = find_overrun(check, access, location);

    overrun_add_thread(checker, overrun, access);
    if (checker_is_lower_thread(checker, access, overrun->first))
        overrun->first = access;

    if (overrun->element == NONE || checker_is_lower_thread(checker, access, overrun->example)) {
        uint32_t element = checker_element(checker, access);
        if (element != NONE) {
            overrun->element = element;
            overrun->example = access;
        }
    }
    if (overrun->element == NONE)
        overrun->example = overrun->first;
    overrun_add_position(checker, overrun, access, location);
}

/* Whether every byte between a tensor's first element and its last belongs to some element. */
static bool tensor_is_dense(const struct tensor *tensor) {
    if (!tensor->rank)
        return true;

    int64_t start;
    int64_t end;
    tensor_span(tensor, &start, &end);
    return (uint64_t)(end - start) == tensor_count(tensor) * (uint64_t)tensor_element_size(tensor);
}

/* If a warp's lowest and highest addresses are inside one dense array, all of them are. */
static bool extremes_are_inside(struct checker *checker, uint32_t record, uint32_t site,
                                uint32_t lanes) {
    struct instance extremes[2];
    history_extremes(checker->history, record, site, lanes, extremes);
    struct location lowest = checker_locate(checker, extremes[0]);
    struct location highest = checker_locate(checker, extremes[1]);

    if (lowest.tensor == NONE || lowest.tensor != highest.tensor)
        return false;
    if (lowest.is_outside || highest.is_outside)
        return false;
    return tensor_is_dense(checker_tensor(checker, lowest.tensor));
}

/* A TMA store writes all 16 bytes in which a row ends. Its map must leave room for that. */
static bool ends_row_in_padding(const struct checker *checker, struct instance access,
                                struct location location) {
    enum { CHUNK_BYTES = 16 };
    const struct tensor *tensor = checker_tensor(checker, location.tensor);
    if (!history_instruction(checker->history, access)->box || !tensor->rank ||
        checker_is_load(checker, access))
        return false;

    int64_t chunk = location.offset - location.offset % CHUNK_BYTES;
    uint64_t end = tensor->base + (uint64_t)chunk + CHUNK_BYTES;
    return tensor_position(tensor, chunk, 1).is_inside &&
           end - location.object->start <= location.object->size;
}

static void check_warp_access(struct bounds_check *check, uint32_t record, uint32_t site) {
    struct checker *checker = check->checker;
    uint32_t lanes = history_executed(checker->history, record, site);
    if (!lanes || extremes_are_inside(checker, record, site, lanes))
        return;

    EACH_LANE(lane, lanes) {
        struct instance access = {.record = record, .site = site, .lane = lane};
        struct location location = checker_locate(checker, access);
        if (location.is_outside && !ends_row_in_padding(checker, access, location))
            add_outside_access(check, access, location);
    }
}

static bool is_dynamic_shared(const struct history *history, const struct object *object) {
    if (!object || object->variable == NONE)
        return false;

    return ptx_is_dynamic_shared(&history->kernel->variables.items[object->variable]);
}

struct dynamic_shared_facts bounds_blame_dynamic_shared(struct checker *checker,
                                                        struct finding *finding,
                                                        struct instance access) {
    const struct history *history = checker->history;
    const struct launch_shape *shape = &history->launch->shape;

    /* No size would mend an access before the array's start. */
    struct location location = checker_locate(checker, access);
    if (!is_dynamic_shared(history, location.object) || location.offset < 0)
        return (struct dynamic_shared_facts){.is_dynamic = false};

    /* Too few bytes for a value for each thread suggests a forgotten sizeof. */
    uint32_t bytes = shape->shared_bytes;
    uint32_t value_size = type_size(history_instruction(history, access)->type);
    bool looks_like_count =
        bytes && value_size > 1 && bytes < launch_volume(shape->block) * value_size;

    bool launch_is_to_blame = !bytes || looks_like_count;
    if (launch_is_to_blame)
        finding->confidence = CONFIDENCE_LIKELY;
    finding_insert_place(checker->trace, finding, launch_is_to_blame ? 0 : 1,
                         (struct place){checker->call_site, "launch"});
    return (struct dynamic_shared_facts){
        .is_dynamic = true,
        .launch_bytes = bytes,
        .looks_like_element_count = looks_like_count,
    };
}

static bool is_inside_shape(const struct tensor *tensor, const struct position *corner,
                            unsigned value_size) {
    return tensor_position(tensor, tensor_offset(tensor, corner), value_size).is_inside;
}

/* Whether the accesses are inside the declared shape, so that the allocation must be too small. */
static bool outruns_allocation(const struct tensor *tensor, const struct box *box,
                               unsigned value_size) {
    if (!tensor->rank || tensor->extents[0] == EXTENT_ANY || !box->high.is_inside)
        return false;
    return is_inside_shape(tensor, &box->high, value_size) &&
           is_inside_shape(tensor, &box->low, value_size);
}

static struct overrun_facts describe_overrun(const struct checker *checker,
                                             const struct overrun *overrun) {
    const struct tensor *tensor = checker_tensor(checker, overrun->tensor);
    unsigned value_size = type_size(history_instruction(checker->history, overrun->first)->type);

    return (struct overrun_facts){
        .tensor = *tensor,
        .box = overrun->box,
        .is_read = checker_is_load(checker, overrun->first),
        .is_past_end = overrun->is_past_end,
        .is_allocation_too_small = outruns_allocation(tensor, &overrun->box, value_size),
        .array_bytes = overrun->array_bytes,
        .value_size = value_size,
        .first_thread = checker_thread(checker, overrun->first),
        .is_in_one_block = overrun->is_in_one_block,
        .lowest_thread = overrun->lowest_thread,
        .highest_thread = overrun->highest_thread,
    };
}

/* Whether a test that passed had the very index that is out of bounds, or let through a value that
 * equals an extent, as `k <= K` does. */
static bool admits_overrun(const struct history *history, struct instance decision,
                           const struct tensor *tensor, const struct position *position) {
    const char *text;
    struct instance comparison = decision_test(history->pool, history, decision, &text);
    uint64_t left;
    uint64_t right;
    if (!*text || !history_source(history, comparison, 1, &left) ||
        !history_source(history, comparison, 2, &right))
        return false;

    int64_t value = (int64_t)MIN(left, right);
    int64_t limit = (int64_t)MAX(left, right);
    bool is_past_extent =
        !tensor->rank || (tensor->extents[0] != EXTENT_ANY && value >= tensor->extents[0]);
    if (value > 0 && value == position->coords[0] && is_past_extent)
        return true;

    for (uint32_t axis = 0; axis < tensor->rank; axis++)
        if (value > 1 && value == tensor->extents[axis] && limit - value <= 1)
            return true;
    return false;
}

/* The guard or loop test that should have kept an access out, or NO_INSTANCE if none shows itself.
 */
static struct instance find_loose_test(struct checker *checker, struct instance access) {
    const struct history *history = checker->history;
    struct location location = checker_locate(checker, access);
    struct position position = checker_position(checker, access, location);
    const struct tensor *tensor = checker_tensor(checker, location.tensor);

    struct decider_list deciders = deciders_of(history->facts, access.site);
    for (uint32_t i = 0; i < deciders.count; i++) {
        struct instance test = history_last_visit(history, access, deciders.items[i].site);
        bool has_passed = instance_exists(test) &&
                          history_was_executed(history, test) == deciders.items[i].when_taken;
        if (has_passed && admits_overrun(history, test, tensor, &position))
            return test;
    }
    return NO_INSTANCE;
}

static void report_overrun(struct checker *checker, const struct overrun *overrun) {
    struct instance example = overrun->example;
    struct overrun_facts facts = describe_overrun(checker, overrun);

    struct access_index index = checker_access_index(checker, example);
    facts.formula = index.formula;
    wraps_report(checker, example, &index);

    struct finding *finding = checker_add_finding(checker, FINDING_OUT_OF_BOUNDS, overrun->element);
    if (overrun->element == NONE && !overrun->leads_to_fault)
        finding->rank = RANK_BOUNDS_ASIDE;

    const struct region *region =
        regions_find(checker->evidence->objects.regions, facts.tensor.base);
    struct instance loose_test = find_loose_test(checker, example);
    if (region && facts.is_allocation_too_small) {
        checker_add_host_place(checker, finding, region->call, "allocation");
        finding->confidence = CONFIDENCE_LIKELY;
    } else if (instance_exists(loose_test)) {
        checker_add_place(checker, finding, loose_test, "test that lets it through");
        facts.has_loose_test = true;
        finding->confidence = CONFIDENCE_LIKELY;
    }
    checker_add_place(checker, finding, example, facts.is_read ? "read" : "write");
    checker_add_place(checker, finding, index.loaded, "load of the index");
    checker_add_place(checker, finding, index.scaled, "arithmetic behind the index");
    struct instance branch = decision_that_led_to(checker->history, example);
    checker_add_place(checker, finding, branch, "test or loop that let it run");
    facts.dynamic_shared = bounds_blame_dynamic_shared(checker, finding, example);
    if (!facts.is_allocation_too_small)
        finding->index = indices_find_suspect(checker, example, branch);

    finding->facts.out_of_bounds = (struct out_of_bounds_facts){.overrun = facts};
}

void check_bounds(struct checker *checker) {
    struct bounds_check check = {.checker = checker};

    for (uint32_t record = 0; record < checker->record_end; record++)
        EACH(site, *checker_new_accesses(checker, record))
            check_warp_access(&check, record, *site);

    EACH(overrun, check.overruns)
        report_overrun(checker, overrun);
}

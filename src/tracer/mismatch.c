/* The worst value of an output, against --reference or --expect.
 *
 * A watch pass runs the launch to its end, and the whole output is then compared on the host. The
 * plan gains a note that sums the result up, and a map that says which values differ. Against
 * a reference, a difference is a finding too; against --expect, the terms give a better one. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/parallel.h"
#include "base/text.h"
#include "reference/reference.h"
#include "tracer/expected.h"

/* The terms for which --expect is worked out. Beyond that, elements are sampled. */
#define MAX_TERMS 4e7
enum { CORNERS = 4 };

/* The values are compared in parts of about this many terms, on every processor. */
#define PART_TERMS 2e5

/* How one value compares with what it should be. */
struct outcome {
    uint64_t index;
    long double wanted;
    double error;
    bool is_wrong;
};

struct tally {
    uint64_t compared_count;
    uint64_t wrong_count;
    struct outcome worst;
};

struct comparison {
    struct tracer *tracer;
    struct tensor tensor;
    struct array got;
    struct array reference;
    struct expected_inputs expected;
    bool is_expected_exactly;
    double rtol;
    double atol;

    uint8_t *map;
    double *wanted; /* each value that should be, if the output is small; otherwise null */
    struct tally tally;
};

/* The values to compare, cut into parts. */
struct parts {
    const struct comparison *comparison;
    const uint64_t *sample; /* their indices, or null if all are compared */
    uint64_t value_count;
    uint64_t part_size;
    struct tally *tallies;
};

static struct outcome compare_floats(const struct comparison *comparison, uint64_t index,
                                     double wanted, double least_size) {
    double got = array_value(&comparison->got, index);
    struct outcome outcome = {
        .index = index, .wanted = (long double)wanted, .error = fabs(got - wanted)};
    outcome.is_wrong =
        !array_values_agree(got, wanted, comparison->rtol, comparison->atol, least_size);

    if (!isfinite(outcome.error))
        outcome.error = outcome.is_wrong ? (double)INFINITY : 0;
    return outcome;
}

static bool is_long_integer(enum type type) {
    return type == TYPE_S64 || type == TYPE_U64 || type == TYPE_B64;
}

static struct outcome compare_long_integers(const struct comparison *comparison, uint64_t index,
                                            long double wanted) {
    long double error = fabsl(array_exact_value(&comparison->got, index) - wanted);
    long double allowed = comparison->atol + comparison->rtol * fabsl(wanted);

    struct outcome outcome = {.index = index, .wanted = wanted, .error = (double)INFINITY};
    if (isfinite(error))
        outcome.error = (double)error;
    outcome.is_wrong = !isfinite(error) || error > allowed;
    return outcome;
}

static struct outcome compare_with_expectation(const struct comparison *comparison,
                                               uint64_t index) {
    struct position position = search_position(&comparison->tensor, index);
    if (comparison->is_expected_exactly) {
        long double got = array_exact_value(&comparison->got, index);
        return compare_long_integers(comparison, index,
                                     expected_exact_value(&comparison->expected, &position, got));
    }

    struct expected_value wanted =
        expected_value(&comparison->expected, &position, array_value(&comparison->got, index));

    /* A sum that cancels has the rounding error of its terms, not of its result. */
    double least_size = comparison->tracer->options->rtol >= 0 ? 0 : sqrt(wanted.sum_of_squares);
    return compare_floats(comparison, index, wanted.sum, least_size);
}

static struct outcome compare_with_reference(const struct comparison *comparison, uint64_t index) {
    const struct array *reference = &comparison->reference;
    if (is_long_integer(comparison->got.type))
        return compare_long_integers(comparison, index, array_exact_value(reference, index));
    return compare_floats(comparison, index, array_value(reference, index), 0);
}

/* A wrong value outranks any right one, and then the larger error wins. */
static bool is_worse(const struct outcome *outcome, const struct outcome *other) {
    if (outcome->is_wrong != other->is_wrong)
        return outcome->is_wrong;
    return outcome->error > other->error;
}

/* Of values that are equally bad, the first stays the worst. */
static void add_tally(struct tally *total, const struct tally *later) {
    if (!total->compared_count || is_worse(&later->worst, &total->worst))
        total->worst = later->worst;
    total->compared_count += later->compared_count;
    total->wrong_count += later->wrong_count;
}

static struct outcome compare_value(const struct comparison *comparison, uint64_t index) {
    struct outcome outcome;
    if (comparison->tracer->options->reference)
        outcome = compare_with_reference(comparison, index);
    else
        outcome = compare_with_expectation(comparison, index);

    if (comparison->wanted)
        comparison->wanted[index] = (double)outcome.wanted;
    comparison->map[index] = outcome.is_wrong ? MAP_MISMATCH : MAP_MATCH;
    return outcome;
}

static void compare_part(void *context, size_t part) {
    const struct parts *parts = context;
    uint64_t start = part * parts->part_size;
    uint64_t end = MIN(start + parts->part_size, parts->value_count);

    struct tally tally = {0};
    for (uint64_t i = start; i < end; i++) {
        uint64_t index = parts->sample ? parts->sample[i] : i;
        struct outcome outcome = compare_value(parts->comparison, index);
        add_tally(&tally, &(struct tally){1, outcome.is_wrong, outcome});
    }
    parts->tallies[part] = tally;
}

/* A sample takes the corners first, where tiles go wrong, and then an even spread. */
static void choose_sample(struct parts *parts, uint64_t size) {
    const struct comparison *comparison = parts->comparison;
    uint64_t count = comparison->got.count;
    uint64_t row = tensor_row_values(&comparison->tensor);
    const uint64_t corners[CORNERS] = {0, count - 1, row - 1, count - row};

    uint64_t *sample = NEW(&comparison->tracer->pool, uint64_t, size);
    parts->sample = sample;
    parts->value_count = 0;
    for (uint64_t i = 0; i < size; i++) {
        uint64_t index = i < CORNERS ? corners[i] : hash_mix(i, count) % count;
        if (comparison->map[index] == MAP_NOT_COMPARED)
            sample[parts->value_count++] = index;
        comparison->map[index] = MAP_MATCH; /* for now, so that it is chosen only once */
    }
}

static void compare_in_parts(struct comparison *comparison) {
    const struct options *options = comparison->tracer->options;
    double terms = options->reference ? 1 : fmax(expect_term_count(options->expect), 1);
    struct parts parts = {.comparison = comparison,
                          .value_count = comparison->got.count,
                          .part_size = (uint64_t)fmax(PART_TERMS / terms, 1)};

    double affordable = fmax(MAX_TERMS / terms, CORNERS);
    if (!options->reference && affordable < (double)parts.value_count)
        choose_sample(&parts, (uint64_t)ceil(affordable));

    size_t part_count = (parts.value_count + parts.part_size - 1) / parts.part_size;
    parts.tallies = NEW(&comparison->tracer->pool, struct tally, part_count);
    parallel_for(part_count, compare_part, &parts);
    for (size_t part = 0; part < part_count; part++)
        add_tally(&comparison->tally, &parts.tallies[part]);
}

static void compare_values(struct comparison *comparison) {
    const struct options *options = comparison->tracer->options;
    uint64_t count = comparison->got.count;
    comparison->map = NEW(&comparison->tracer->pool, uint8_t, count);
    if (count * type_size(comparison->tensor.type) <= MAX_SAVED_MEMORY)
        comparison->wanted = NEW(&comparison->tracer->pool, double, count);

    double usual = array_tolerance(comparison->tensor.type);
    comparison->rtol = options->rtol >= 0 ? options->rtol : usual;
    comparison->atol = options->atol >= 0 ? options->atol : usual / 10;

    comparison->is_expected_exactly = !options->reference &&
                                      is_long_integer(comparison->got.type) &&
                                      expected_has_whole_scales(options->expect);
    compare_in_parts(comparison);
}

/* Whether a reference's array is named for another output of the launch. */
static bool is_for_other_output(const struct trace *plan, const struct reference *reference,
                                const struct tensor *output) {
    if (!reference->name || tensor_has_name(output, reference->name))
        return false;

    EACH(tensor, plan->tensors)
        if (tensor->role == TENSOR_OUTPUT && tensor_has_name(tensor, reference->name))
            return true;
    return false;
}

static bool read_reference(struct comparison *comparison, uint32_t output, const char **miss,
                           struct failure *failure) {
    struct tracer *tracer = comparison->tracer;
    struct reference_target target = {
        .tensor = comparison->tensor,
        .may_be_shorter = tracer->plan.tensors.items[output].extents[0] == EXTENT_ANY};
    struct reference reference;
    bool is_read;
    if (tracer->options->reference_server.folder)
        is_read = function_find_output(tracer, output, &reference, failure);
    else
        is_read =
            reference_load(&tracer->pool, tracer->options->reference, &target, &reference, failure);
    if (!is_read)
        return false;

    *miss = reference.misfit;
    if (is_for_other_output(&tracer->plan, &reference, &target.tensor))
        *miss = pool_format(&tracer->pool, "--reference holds the output %s, and not %s",
                            reference.name, target.tensor.name);
    if (*miss)
        return true;

    comparison->reference = reference.values;
    comparison->tensor.extents[0] = reference.values.extents[0];
    return true;
}

static const char *wanted_text(const struct comparison *comparison) {
    struct pool *pool = &comparison->tracer->pool;
    const struct array *reference = &comparison->reference;

    if (comparison->tracer->options->reference && !type_is_float(reference->type))
        return number_text(pool, reference->type,
                           array_bits(reference, comparison->tally.worst.index));
    if (is_long_integer(comparison->got.type))
        return pool_format(pool, "%.20Lg", comparison->tally.worst.wanted);
    return pool_format(pool, "%.9g", (double)comparison->tally.worst.wanted);
}

static void note_result(const struct comparison *comparison, uint32_t output) {
    struct trace *plan = &comparison->tracer->plan;
    const char *against = comparison->tracer->options->reference ? "the reference" : "--expect";
    struct position worst = search_position(&comparison->tensor, comparison->tally.worst.index);

    struct text note = {.pool = plan->pool};
    text_add(&note, "%" PRIu64 " of %" PRIu64 " values", comparison->tally.wrong_count,
             comparison->tally.compared_count);
    if (comparison->tally.compared_count < comparison->got.count)
        text_add(&note, " sampled, of %" PRIu64 ",", comparison->got.count);
    text_add(&note, " differ from %s (rtol %g, atol %g)", against, comparison->rtol,
             comparison->atol);
    text_add(&note, "; the furthest is %s, which should be %s",
             tensor_element_text(plan->pool, &comparison->tensor, &worst), wanted_text(comparison));
    trace_set_note(plan, "search", note.items);

    PUSH(plan->pool, plan->outputs,
         {.tensor = output,
          .bytes = comparison->map,
          .size = comparison->got.count,
          .is_map = true});
}

static void keep_mismatch(const struct comparison *comparison) {
    struct tracer *tracer = comparison->tracer;
    EACH(earlier, tracer->mismatches)
        if (!strcmp(earlier->tensor.name, comparison->tensor.name))
            return;

    const struct array *got = &comparison->got;
    const struct array *reference = &comparison->reference;
    uint64_t index = comparison->tally.worst.index;
    struct mismatch_facts facts = {.wrong_count = comparison->tally.wrong_count,
                                   .count = comparison->tally.compared_count,
                                   .tensor = comparison->tensor,
                                   .position = search_position(&comparison->tensor, index),
                                   .got = {got->type, array_bits(got, index)},
                                   .wanted = {reference->type, array_bits(reference, index)}};

    if (type_is_float(reference->type) && isfinite(comparison->tally.worst.error)) {
        double rounding =
            ldexp(fabs((double)comparison->tally.worst.wanted), -type_precision(reference->type));
        facts.is_reference_coarse =
            reference->type != got->type && comparison->tally.worst.error <= rounding;
    }
    PUSH(&tracer->pool, tracer->mismatches, facts);
}

bool mismatch_search(struct tracer *tracer, uint32_t output, uint64_t *index, bool *is_wrong,
                     const char **miss, struct failure *failure) {
    struct comparison comparison = {
        .tracer = tracer, .tensor = tensors_bounded(tracer, &tracer->plan.tensors.items[output])};

    if (tracer->options->reference) {
        if (!read_reference(&comparison, output, miss, failure))
            return false;
        if (*miss)
            return true;
    } else if (!expected_read_inputs(tracer, &comparison.expected, failure)) {
        return false;
    }

    struct pass_result result;
    if (!tracer_watch(tracer, (struct pass_request){0}, &result, failure) ||
        !search_read(tracer, &comparison.tensor, &comparison.got, failure))
        return false;

    tracer_announce(tracer, "comparing the output");
    compare_values(&comparison);
    *is_wrong = comparison.tally.wrong_count > 0;
    if (comparison.tally.compared_count) {
        *index = comparison.tally.worst.index;
        note_result(&comparison, output);
    }
    if (*is_wrong && comparison.wanted && comparison.tally.compared_count == comparison.got.count)
        tracer->wanted =
            (struct wanted_output){comparison.tensor.base, comparison.wanted, comparison.got.count};
    if (*is_wrong && tracer->options->reference)
        keep_mismatch(&comparison);
    return true;
}

/* The site that stored the worst value, or NONE if that value wasn't traced. */
static uint32_t find_store(const struct trace *trace, const struct mismatch_facts *facts) {
    int64_t offset = tensor_offset(&facts->tensor, &facts->position);
    EACH(element, trace->elements) {
        bool is_in_tensor = !strcmp(trace->tensors.items[element->tensor].name, facts->tensor.name);
        if (is_in_tensor && element->offset == offset && element->root != NONE)
            return trace_event(trace, element->root)->site;
    }
    return NONE;
}

void mismatch_report(struct tracer *tracer) {
    struct trace *trace = &tracer->trace;

    /* The finding is about a whole output. One about an element would be taken to explain it. */
    EACH(facts, tracer->mismatches) {
        struct finding *finding =
            trace_add_finding(trace, (struct finding){.kind = FINDING_MISMATCH,
                                                      .launch = tracer->launch.number,
                                                      .element = NONE,
                                                      .facts.mismatch = *facts});
        finding_add_place(trace, finding, find_store(trace, facts), "store");
    }
}

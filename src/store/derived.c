#include "store/derived.h"

#include <inttypes.h>

#include "meaning/meaning.h"
#include "model/sum.h"
#include "store/events.h"

/* A number as SQL can compare it. A packed value, such as an f16x2, is no one number. */
static void insert_value(struct inserter *inserter, enum type type, uint64_t bits) {
    if (type == TYPE_NONE || type_part(type) != type)
        insert_null(inserter);
    else if (type_is_signed(type))
        insert_integer(inserter, bits_signed(bits, type_size(type)));
    else if (!type_is_float(type) && bits <= INT64_MAX)
        insert_integer(inserter, (int64_t)bits);
    else
        insert_real(inserter, number_value(type, bits));
}

static void insert_part(struct writer *writer, const struct tensor *tensor, uint32_t part) {
    struct inserter *inserter = &writer->inserter;
    if (tensor && tensor->parts > 1)
        insert_text(inserter, tensor_part_name(inserter->pool, tensor, part));
    else
        insert_null(inserter);
}

/* Inserts `coords` and `part`, for a byte offset in a tensor. */
static void insert_position(struct writer *writer, uint32_t tensor_index, int64_t offset,
                            unsigned size) {
    struct inserter *inserter = &writer->inserter;
    if (tensor_index == NONE) {
        insert_null(inserter);
        insert_null(inserter);
        return;
    }

    const struct tensor *tensor = &writer->trace->tensors.items[tensor_index];
    struct position position = tensor_position(tensor, offset, size);
    insert_text(inserter, position_text(inserter->pool, &position));
    insert_part(writer, tensor, position.part);
}

void derive_argument(struct writer *writer, const void *row) {
    const struct trace_argument *argument = row;
    insert_value(&writer->inserter, argument->type, argument->bits);
}

void derive_label(struct writer *writer, const void *row) {
    const struct annotation *label = row;
    insert_value(&writer->inserter, label->type, label->bits);
}

void derive_reference_weight(struct writer *writer, const void *row) {
    const struct reference_weight *weight = row;
    insert_position(writer, weight->tensor, weight->offset, sizeof(float));
}

void derive_tensor(struct writer *writer, const void *row) {
    insert_text(&writer->inserter, tensor_shape_text(writer->trace->pool, row));
}

void derive_element(struct writer *writer, const void *row) {
    const struct element *element = row;
    enum type type = TYPE_NONE;
    if (element->tensor != NONE)
        type = writer->trace->tensors.items[element->tensor].type;

    insert_position(writer, element->tensor, element->offset, 0);
    insert_value(&writer->inserter, type, element->bits);
}

void derive_family(struct writer *writer, const void *row) {
    const struct family *family = row;
    struct text outer_coords = {.pool = writer->inserter.pool};
    for (uint32_t axis = 0; axis < family->outer_count; axis++)
        text_add(&outer_coords, "%" PRId64 ",", family->outer_coords[axis]);
    insert_text(&writer->inserter, text_string(&outer_coords));

    const struct tensor *tensors = writer->trace->tensors.items;
    insert_part(writer, family->tensor == NONE ? NULL : &tensors[family->tensor], family->part);
}

void derive_number(struct writer *writer, const void *row) {
    const struct stored_number *number = row;
    insert_value(&writer->inserter, number->type, number->bits);
    insert_text(&writer->inserter, number->text);
}

/* The input elements that are the left factors, or the right ones, of an instruction's products. */
struct factor_range {
    uint32_t tensor;
    struct box box;
};

static void insert_factor_range(struct writer *writer, const struct factor_range *range) {
    const struct trace *trace = writer->trace;
    if (range->tensor == NONE) {
        insert_null(&writer->inserter);
        return;
    }

    const struct tensor *tensor = &trace->tensors.items[range->tensor];
    insert_text(&writer->inserter, box_text(trace->pool, tensor, &range->box));
}

/* Inserts `a_run` and `b_run`, which are NULL unless the step adds several products at once. */
static void insert_factor_ranges(struct writer *writer, const struct event *event) {
    const struct trace *trace = writer->trace;
    struct factor_range ranges[2] = {{.tensor = NONE}, {.tensor = NONE}};

    /* Such an event's sources are pairs of factors, and then the sum so far. */
    uint32_t source_count = event->kind == EVENT_MATRIX ? event->edge_count : 0;
    for (uint32_t i = 0; i + 1 < source_count; i++) {
        uint32_t origin = trace_event(trace, event_source(trace, event, i))->origin;
        if (origin == NONE)
            continue;

        const struct event *load = trace_event(trace, origin);
        struct position position = event_position(trace, load);
        ranges[i % 2].tensor = load->tensor;
        box_add(&ranges[i % 2].box, &position);
    }

    /* The factors go in the order of their tensors' declarations. */
    bool is_swapped = ranges[0].tensor != NONE && ranges[0].tensor > ranges[1].tensor;
    insert_factor_range(writer, &ranges[is_swapped ? 1 : 0]);
    insert_factor_range(writer, &ranges[is_swapped ? 0 : 1]);
}

static void insert_steps(struct writer *writer, uint32_t element, const struct sum *sum) {
    struct inserter *inserter = &writer->inserter;
    inserter_begin(inserter, "tt_steps", "element, step, event, before, a, b, a_run, b_run",
                   sum->steps.count);

    for (uint32_t i = 0; i < sum->steps.count; i++) {
        const struct step *step = &sum->steps.items[i];
        insert_index(inserter, element);
        insert_index(inserter, i);
        insert_index(inserter, step->event);
        insert_index(inserter, step->before);
        insert_index(inserter, step->a);
        insert_index(inserter, step->b);
        insert_factor_ranges(writer, trace_event(writer->trace, step->event));
    }
}

static void insert_terms(struct inserter *inserter, uint32_t element, const struct sum *sum) {
    _Static_assert(MAX_FACTORS == 4, "tt_terms has a column for each factor");
    inserter_begin(inserter, "tt_terms", "element, event, scale, a, b, c, d", sum->terms.count);

    EACH(term, sum->terms) {
        insert_index(inserter, element);
        insert_index(inserter, term->event);
        insert_real(inserter, term->scale);
        for (uint32_t i = 0; i < MAX_FACTORS; i++)
            insert_index(inserter, i < term->factor_count ? term->factors[i] : NONE);
    }
}

void derive_sum(struct writer *writer, uint32_t element) {
    struct sum sum;
    sum_analyse(writer->trace, &writer->trace->elements.items[element], &sum);
    insert_steps(writer, element, &sum);
    insert_terms(&writer->inserter, element, &sum);
}

static void insert_number(struct inserter *inserter, enum type type, long double number) {
    if (!type_is_float(type) && number >= INT64_MIN && number <= INT64_MAX)
        insert_integer(inserter, (int64_t)number);
    else
        insert_real(inserter, (double)number);
}

static void insert_weights(struct inserter *inserter, const struct meaning *meaning) {
    inserter_begin(inserter, "tt_weights", "event, weight, value", meaning->inputs.count);

    EACH(input, meaning->inputs) {
        insert_index(inserter, input->load);
        insert_real(inserter, input->weight);
        if (input->type == trace_event(meaning->trace, input->load)->type)
            insert_null(inserter);
        else
            insert_number(inserter, input->type, input->value);
    }
}

void derive_meaning(struct writer *writer, uint32_t index) {
    const struct element *element = &writer->trace->elements.items[index];
    struct inserter *inserter = &writer->inserter;
    if (element->root == NONE)
        return;

    struct meaning meaning;
    meaning_of_element(&writer->scratch, writer->trace, element, &meaning);

    inserter_begin(inserter, "tt_exact", "element, exact, unmodelled", 1);
    insert_index(inserter, index);
    if (meaning_type(&meaning, element->root) == TYPE_NONE)
        insert_null(inserter);
    else
        insert_number(inserter, meaning_type(&meaning, element->root), meaning.value);
    insert_index(inserter, meaning.unmodelled);

    insert_weights(inserter, &meaning);
    pool_release(&writer->scratch);
}

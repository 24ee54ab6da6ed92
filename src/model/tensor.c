#include "model/tensor.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

bool tensor_has_name(const struct tensor *tensor, const char *name) {
    if (!text_starts_with(tensor->name, name))
        return false;

    const char *ending = tensor->name + strlen(name);
    return !*ending || !strcmp(ending, "_ptr");
}

/* C's division rounds toward zero, which would put the byte before a tensor in its element 0. The
 * divisor must be positive. */
static int64_t floor_divide(int64_t dividend, int64_t divisor) {
    return dividend / divisor - (dividend % divisor < 0);
}

/* Of the axes that are not done, the one with the largest stride. */
static uint32_t slowest_axis(const struct tensor *tensor, const bool is_done[MAX_RANK]) {
    uint32_t slowest = NONE;
    for (uint32_t axis = 0; axis < tensor->rank; axis++) {
        if (is_done[axis])
            continue;
        if (slowest == NONE || llabs(tensor->strides[axis]) > llabs(tensor->strides[slowest]))
            slowest = axis;
    }
    return slowest;
}

static int64_t clamp_coordinate(int64_t coord, int64_t extent) {
    if (extent != EXTENT_ANY)
        coord = MIN(coord, extent - 1);
    return MAX(coord, 0);
}

/* Turns an index, in elements from the base, into coordinates, and returns what is left over.
 * Keeping each coordinate inside its extent finds the element even where the strides overlap. */
static int64_t split_index(const struct tensor *tensor, int64_t index, bool keeps_inside,
                           int64_t coords[MAX_RANK]) {
    /* An axis with a negative stride is counted from its far end, where the stride is positive. */
    for (uint32_t axis = 0; axis < tensor->rank; axis++)
        if (tensor->strides[axis] < 0)
            index -= (tensor->extents[axis] - 1) * tensor->strides[axis];

    bool is_done[MAX_RANK] = {0};
    for (uint32_t step = 0; step < tensor->rank; step++) {
        uint32_t axis = slowest_axis(tensor, is_done);
        int64_t stride = llabs(tensor->strides[axis]);
        int64_t extent = tensor->extents[axis];

        /* A stride of 0 is a broadcast, where any coordinate would do. */
        int64_t coord = stride ? floor_divide(index, stride) : 0;
        if (keeps_inside)
            coord = clamp_coordinate(coord, extent);
        index -= coord * stride;

        coords[axis] = tensor->strides[axis] < 0 ? extent - 1 - coord : coord;
        is_done[axis] = true;
    }
    return index;
}

static bool tensor_is_empty(const struct tensor *tensor) {
    for (uint32_t axis = 0; axis < tensor->rank; axis++)
        if (tensor->extents[axis] == 0)
            return true;
    return false;
}

struct position tensor_position(const struct tensor *tensor, int64_t offset, unsigned size) {
    if (!tensor->rank) {
        int64_t index = floor_divide(offset, MAX(size, 1));
        return (struct position){.rank = 1, .coords = {index}, .is_inside = true};
    }

    int64_t element_size = tensor_element_size(tensor);
    int64_t index = floor_divide(offset, element_size);
    struct position position = {
        .rank = tensor->rank,
        .part = (uint32_t)(offset - index * element_size) / type_size(tensor->type),
    };

    int64_t left_over = split_index(tensor, index, true, position.coords);
    position.is_inside = left_over == 0 && !tensor_is_empty(tensor);
    if (!position.is_inside)
        split_index(tensor, index, false, position.coords);
    return position;
}

int64_t tensor_offset(const struct tensor *tensor, const struct position *position) {
    int64_t index = 0;
    for (uint32_t axis = 0; axis < tensor->rank; axis++)
        index += position->coords[axis] * tensor->strides[axis];

    return index * tensor_element_size(tensor) + (int64_t)position->part * type_size(tensor->type);
}

void tensor_span(const struct tensor *tensor, int64_t *start, int64_t *end) {
    int64_t element_size = tensor_element_size(tensor);
    *start = 0;
    *end = element_size;

    for (uint32_t axis = 0; axis < tensor->rank; axis++) {
        int64_t last_coord = MAX(tensor->extents[axis] - 1, 0);
        int64_t reach = last_coord * tensor->strides[axis] * element_size;
        if (reach < 0)
            *start += reach;
        else
            *end += reach;
    }
}

/* The product of the extents from one axis on. An extent that isn't known counts as 0. */
static uint64_t count_from_axis(const struct tensor *tensor, uint32_t first_axis) {
    uint64_t count = 1;
    for (uint32_t axis = first_axis; axis < tensor->rank; axis++)
        count *= (uint64_t)MAX(tensor->extents[axis], 0);
    return count;
}

uint64_t tensor_count(const struct tensor *tensor) {
    return count_from_axis(tensor, 0);
}

uint64_t tensor_row_values(const struct tensor *tensor) {
    uint64_t values = count_from_axis(tensor, 1) * tensor->parts;
    return MAX(values, 1);
}

struct position tensor_nth(const struct tensor *tensor, uint64_t n) {
    struct position position = {.rank = tensor->rank, .is_inside = true};
    if (!tensor->rank)
        return position;

    for (uint32_t axis = tensor->rank - 1; axis > 0; axis--) {
        uint64_t extent = (uint64_t)MAX(tensor->extents[axis], 1);
        position.coords[axis] = (int64_t)(n % extent);
        n /= extent;
    }

    /* The first extent may not be known, so the first coordinate takes all that is left. */
    position.coords[0] = (int64_t)n;
    return position;
}

const char *position_text(struct pool *pool, const struct position *position) {
    struct text text = {.pool = pool};

    for (uint32_t axis = 0; axis < MIN(position->rank, MAX_RANK); axis++) {
        text_separate(&text, ",");
        text_add(&text, "%" PRId64, position->coords[axis]);
    }
    return text_string(&text);
}

const char *tensor_part_name(struct pool *pool, const struct tensor *tensor, uint32_t part) {
    static const char *const cuda_members[] = {"x", "y", "z", "w"};

    if (tensor->parts <= 1)
        return "";
    if (tensor->parts <= COUNT_OF(cuda_members) && part < COUNT_OF(cuda_members))
        return cuda_members[part];
    return pool_format(pool, "%u", part);
}

const char *tensor_element_text(struct pool *pool, const struct tensor *tensor,
                                const struct position *position) {
    const char *coords = position_text(pool, position);

    if (tensor->parts <= 1)
        return pool_format(pool, "%s[%s]", tensor->name, coords);
    return pool_format(pool, "%s[%s].%s", tensor->name, coords,
                       tensor_part_name(pool, tensor, position->part));
}

bool tensor_is_row_major(const struct tensor *tensor) {
    int64_t stride = 1;
    for (uint32_t axis = tensor->rank; axis--;) {
        if (tensor->extents[axis] > 1 && tensor->strides[axis] != stride)
            return false;
        stride *= tensor->extents[axis];
    }
    return true;
}

const char *tensor_strides_text(struct pool *pool, const struct tensor *tensor) {
    struct text text = {.pool = pool};

    for (uint32_t axis = 0; axis < tensor->rank; axis++) {
        text_separate(&text, ", ");
        text_add(&text, "%" PRId64, tensor->strides[axis]);
    }
    return pool_format(pool, "stride%s %s", text_plural(tensor->rank), text_string(&text));
}

const char *tensor_shape_text(struct pool *pool, const struct tensor *tensor) {
    struct text text = {.pool = pool};

    for (uint32_t axis = 0; axis < tensor->rank; axis++) {
        text_separate(&text, "x");
        if (tensor->extents[axis] == EXTENT_ANY)
            text_add(&text, "*");
        else
            text_add(&text, "%" PRId64, tensor->extents[axis]);
    }
    return text_string(&text);
}

void box_add(struct box *box, const struct position *position) {
    if (!box->count) {
        box->low = *position;
        box->high = *position;
    }
    box->count++;

    for (uint32_t axis = 0; axis < position->rank; axis++) {
        box->low.coords[axis] = MIN(box->low.coords[axis], position->coords[axis]);
        box->high.coords[axis] = MAX(box->high.coords[axis], position->coords[axis]);
    }
}

const char *box_text(struct pool *pool, const struct tensor *tensor, const struct box *box) {
    struct text ranges = {.pool = pool};

    for (uint32_t axis = 0; axis < box->low.rank; axis++) {
        text_separate(&ranges, ",");
        text_add(&ranges, "%" PRId64, box->low.coords[axis]);
        if (box->high.coords[axis] != box->low.coords[axis])
            text_add(&ranges, "..%" PRId64, box->high.coords[axis]);
    }
    return pool_format(pool, "%s[%s]", tensor->name, text_string(&ranges));
}

#include "trial/inputs.h"

#include <math.h>

enum { MAX_PLAIN_VALUES = 2, MIN_VALUES_TO_JUDGE = 16 };

#define LEAST_FACTOR 0.6

/* An input that an earlier launch of the sandbox makes is none of the sandbox's own. */
static bool open_input(const struct sandbox *sandbox, const struct tensor *tensor,
                       struct tensor_view *view) {
    return tensor->role == TENSOR_INPUT && tensor_view_open(sandbox, tensor, view) &&
           view->placement->initial;
}

bool inputs_open_varied(const struct sandbox *sandbox, const struct tensor *tensor,
                        struct tensor_view *view) {
    return type_is_float(tensor->type) && open_input(sandbox, tensor, view);
}

static uint8_t *value_at(const struct tensor_view *view, uint64_t n) {
    return view->placement->initial + tensor_view_offset(view, n);
}

/* Each launch has its own copy of what it starts from, though only one may declare the tensor. */
static void set_value(const struct sandbox *sandbox, const struct tensor_view *view, uint64_t n,
                      const void *value) {
    uint64_t offset = tensor_view_offset(view, n);
    unsigned size = type_size(view->tensor.type);
    const uint8_t *original = view->placement->saved->bytes + offset;

    EACH(launch, sandbox->launches)
        EACH(copy, launch->placements)
            if (copy->buffer == view->placement->buffer && copy->initial &&
                offset + size <= copy->saved->size &&
                !memcmp(copy->saved->bytes + offset, original, size))
                memcpy(copy->initial + offset, value, size);
}

static bool is_like(const struct tensor *a, const struct tensor *b) {
    return !strcmp(a->name, b->name) && a->type == b->type && a->parts == b->parts &&
           a->rank == b->rank && !memcmp(a->extents, b->extents, a->rank * sizeof *a->extents);
}

/* The first of a sandbox's inputs that is like a tensor, unless a later one is other memory. */
static bool find_like(const struct sandbox *sandbox, const struct tensor *tensor,
                      struct tensor_view *found) {
    bool is_found = false;
    EACH(other, sandbox->trace->tensors) {
        struct tensor_view view;
        if (!is_like(other, tensor) || !open_input(sandbox, other, &view))
            continue;
        if (is_found && view.placement->buffer != found->placement->buffer)
            return false;

        if (!is_found)
            *found = view;
        is_found = true;
    }
    return is_found;
}

static bool has_same_data(const struct tensor_view *a, const struct tensor_view *b) {
    if (a->tensor.type != b->tensor.type || tensor_view_count(a) != tensor_view_count(b))
        return false;

    for (uint64_t n = 0; n < tensor_view_count(a); n++)
        if (memcmp(a->placement->saved->bytes + tensor_view_offset(a, n),
                   b->placement->saved->bytes + tensor_view_offset(b, n),
                   type_size(a->tensor.type)) != 0)
            return false;
    return true;
}

/* An input's counterpart is its namesake, unless only another has its data: the program may have
 * passed two arrays in each other's place. */
static bool find_counterpart(const struct sandbox *sandbox, const struct tensor_view *view,
                             struct tensor_view *found) {
    bool is_found = find_like(sandbox, &view->tensor, found);
    if (is_found && has_same_data(view, found))
        return true;

    EACH(tensor, sandbox->trace->tensors) {
        struct tensor_view other;
        if (open_input(sandbox, tensor, &other) && has_same_data(view, &other)) {
            *found = other;
            return true;
        }
    }
    return is_found;
}

bool inputs_copy(const struct sandbox *from, struct sandbox *to) {
    bool has_all = true;
    EACH(tensor, to->trace->tensors) {
        struct tensor_view target;
        struct tensor_view source;
        struct tensor_view only;
        if (!open_input(to, tensor, &target))
            continue;
        if (!find_like(to, tensor, &only) || !find_counterpart(from, &target, &source)) {
            has_all &= !type_is_float(tensor->type);
            continue;
        }

        for (uint64_t n = 0; n < MIN(tensor_view_count(&target), tensor_view_count(&source)); n++)
            set_value(to, &target, n, value_at(&source, n));
    }
    return has_all;
}

static bool has_few_values(const struct tensor_view *view) {
    uint64_t seen[MAX_PLAIN_VALUES];
    size_t count = 0;

    for (uint64_t n = 0; n < tensor_view_count(view); n++) {
        uint64_t bits = 0;
        memcpy(&bits, value_at(view, n), type_size(view->tensor.type));

        size_t known = 0;
        while (known < count && seen[known] != bits)
            known++;
        if (known == MAX_PLAIN_VALUES)
            return false;

        seen[known] = bits;
        count = MAX(count, known + 1);
    }
    return true;
}

/* Zeros don't count, since varying leaves them as they are. */
static bool is_one_number(const struct tensor_view *view) {
    unsigned size = type_size(view->tensor.type);
    for (uint64_t n = 1; n < tensor_view_count(view); n++)
        if (memcmp(value_at(view, n), value_at(view, 0), size) != 0)
            return false;

    uint64_t bits = 0;
    memcpy(&bits, value_at(view, 0), size);
    return isnormal(number_value(view->tensor.type, bits));
}

bool inputs_may_hide_faults(const struct sandbox *sandbox) {
    EACH(tensor, sandbox->trace->tensors) {
        struct tensor_view view;
        if (inputs_open_varied(sandbox, tensor, &view) &&
            tensor_view_count(&view) >= MIN_VALUES_TO_JUDGE && is_one_number(&view))
            return true;
    }
    return inputs_are_plain(sandbox);
}

bool inputs_are_plain(const struct sandbox *sandbox) {
    bool has_any = false;
    EACH(tensor, sandbox->trace->tensors) {
        struct tensor_view view;
        if (!inputs_open_varied(sandbox, tensor, &view) ||
            tensor_view_count(&view) < MIN_VALUES_TO_JUDGE)
            continue;
        if (!has_few_values(&view))
            return false;
        has_any = true;
    }
    return has_any;
}

/* A value's factor depends only on where it is in its buffer, so every launch sees the same. */
void inputs_vary(struct sandbox *sandbox, uint64_t seed, double gain) {
    EACH(tensor, sandbox->trace->tensors) {
        struct tensor_view view;
        if (!inputs_open_varied(sandbox, tensor, &view))
            continue;

        for (uint64_t n = 0; n < tensor_view_count(&view); n++) {
            uint64_t offset = tensor_view_offset(&view, n);
            uint64_t bits = 0;
            memcpy(&bits, view.placement->saved->bytes + offset, type_size(tensor->type));

            uint64_t random = hash_mix(hash_mix(seed, view.placement->buffer), offset);
            double factor = LEAST_FACTOR + (1 - LEAST_FACTOR) * ldexp((double)(random >> 32), -32);
            bits = number_round(tensor->type, number_value(tensor->type, bits) * factor * gain,
                                ROUND_NEAREST);
            set_value(sandbox, &view, n, &bits);
        }
    }
}

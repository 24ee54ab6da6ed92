#include "compare/products.h"

#include <stdlib.h>
#include <string.h>

#include "base/dense_map.h"

static struct factor factor_of(const struct trace *trace, uint32_t event) {
    uint32_t origin = trace_event(trace, event)->origin;
    if (origin == NONE)
        return (struct factor){.event = event};

    const struct event *load = trace_event(trace, origin);
    return (struct factor){
        .tensor = &trace->tensors.items[load->tensor],
        .position = event_position(trace, load),
        .event = event,
    };
}

struct product product_make(struct pool *pool, uint32_t count, double scale) {
    return (struct product){
        .count = count,
        .event = NONE,
        .factors = NEW(pool, struct factor, MAX(count, 1)),
        .scale = scale,
    };
}

struct product product_of_term(const struct trace *trace, const struct term *term) {
    struct product product = product_make(trace->pool, term->factor_count, term->scale);
    product.event = term->event;
    for (uint32_t i = 0; i < term->factor_count; i++)
        product.factors[i] = factor_of(trace, term->factors[i]);
    return product;
}

struct product product_of_factor(struct pool *pool, const struct factor *factor) {
    struct product product = product_make(pool, 1, 1);
    product.factors[0] = *factor;
    return product;
}

static bool is_all_scaled_by_zero(const struct sum *sum) {
    EACH(term, sum->terms)
        if (term->scale != 0)
            return false;
    return true;
}

products products_of_sum(const struct trace *trace, const struct sum *sum) {
    /* beta * C is left out if beta is 0. But a sum that is all lost that way is worth showing. */
    bool keeps_zeros = is_all_scaled_by_zero(sum);

    products list = {0};
    EACH(term, sum->terms)
        if (term->scale != 0 || (keeps_zeros && term->factor_count))
            PUSH(trace->pool, list, product_of_term(trace, term));
    return list;
}

uint32_t *slice_find_users(const struct trace *trace, const struct element *element,
                           const struct meaning *meaning) {
    uint32_t first = element->first_event;
    uint32_t *users = pool_indices(trace->pool, element->end_event - first);

    users[element->root - first] = element->root;
    for (uint32_t i = element->root + 1; i-- > first;) {
        if (users[i - first] == NONE)
            continue;

        const struct event *event = trace_event(trace, i);
        for (uint32_t j = 0; j < event->edge_count; j++) {
            uint32_t *user = &users[event_source(trace, event, j) - first];
            if (*user == NONE || !meaning ||
                meaning_weight(meaning, i) * meaning_slope(meaning, i, j) != 0)
                *user = i;
        }
    }
    return users;
}

/* The elements of one row are neighbours in the map. The factor must have a tensor. */
static uint32_t *factor_slot(struct pool *pool, struct dense_map *map, struct factor factor) {
    int64_t column = factor.position.coords[--factor.position.rank];
    return dense_map_slot(pool, map, factor_key(&factor), (uint64_t)column);
}

products products_of_inputs(const struct trace *trace, const struct element *element) {
    products list = {0};
    if (element->root == NONE)
        return list;

    uint32_t first = element->first_event;
    const uint32_t *users = slice_find_users(trace, element, NULL);
    struct dense_map seen = {0};
    for (uint32_t load = first; load <= element->root; load++) {
        if (users[load - first] == NONE || trace_event(trace, load)->origin != load)
            continue;

        /* The factor is the last copy of the load, so that its whole path can be followed back. */
        uint32_t copy = load;
        while (copy != element->root && trace_event(trace, users[copy - first])->origin == load)
            copy = users[copy - first];

        struct factor factor = factor_of(trace, copy);
        uint32_t *known = factor_slot(trace->pool, &seen, factor);
        if (*known == NONE) {
            *known = (uint32_t)list.count;
            PUSH(trace->pool, list, product_of_factor(trace->pool, &factor));
            LAST(list).event = users[copy - first];
        }
    }
    return list;
}

static bool is_frameworks_copy(const struct trace *trace, const struct event *event) {
    return *trace_note(trace, pool_format(trace->pool, NOTE_COPY, event->launch));
}

const struct event *factor_load(const struct trace *trace, const struct factor *factor) {
    const struct event *event = trace_event(trace, factor->event);
    const struct event *origin = trace_event(trace, event->origin);
    if (origin->launch == event->launch || !is_frameworks_copy(trace, origin))
        return origin;

    const struct event *load = origin;
    for (; event->launch != origin->launch;
         event = trace_event(trace, event_passed_on(trace, event)))
        if (event->kind == EVENT_LOAD)
            load = event;
    return load;
}

int factor_order(const struct factor *a, const struct factor *b) {
    if (!a->tensor || !b->tensor)
        return ORDER(a->tensor == NULL, b->tensor == NULL);

    int by_name = strcmp(a->tensor->name, b->tensor->name);
    if (by_name)
        return by_name;
    if (a->position.part != b->position.part)
        return ORDER(a->position.part, b->position.part);

    for (uint32_t axis = 0; axis < a->position.rank; axis++)
        if (a->position.coords[axis] != b->position.coords[axis])
            return ORDER(a->position.coords[axis], b->position.coords[axis]);
    return 0;
}

static int order_factors(const void *a, const void *b) {
    return factor_order(a, b);
}

void product_normalise(struct product *product) {
    qsort(product->factors, product->count, sizeof *product->factors, order_factors);
}

uint64_t factor_key(const struct factor *factor) {
    uint64_t key = 0;
    if (factor->tensor) {
        const char *name = factor->tensor->name;
        key = hash_mix(hash_bytes(name, strlen(name)), factor->position.part);
    }

    for (uint32_t axis = 0; axis < factor->position.rank; axis++)
        key = hash_mix(key, (uint64_t)factor->position.coords[axis]);
    return key;
}

uint64_t product_key(const struct product *product) {
    uint64_t key = product->count;
    for (uint32_t i = 0; i < product->count; i++)
        key = hash_mix(key, factor_key(&product->factors[i]));
    return key;
}

struct factor_counts products_count_factors(struct pool *pool, products list) {
    struct factor_counts counts = {0};
    EACH(product, list) {
        for (uint32_t i = 0; i < product->count; i++) {
            uint32_t *count = map_slot(pool, &counts.map, factor_key(&product->factors[i]), 0);
            if (*count == NONE)
                *count = 0;
            ++*count;
        }
    }
    return counts;
}

uint32_t factor_count(const struct factor_counts *counts, const struct factor *factor) {
    uint32_t count = map_get(&counts->map, factor_key(factor), 0);
    return count == NONE ? 0 : count;
}

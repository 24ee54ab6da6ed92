/* Many products as a few runs or boxes, which model/facts_blame.h defines. */
#include <stdlib.h>

#include "compare/products.h"

/* Products are put in order by reference, since their list keeps its own. */
typedef const struct product *product_ref;
typedef VECTOR(product_ref) product_order;

/* Longer products come first, and equal ones stay in their order. */
static int order_products(const void *left, const void *right) {
    const struct product *a = *(const product_ref *)left;
    const struct product *b = *(const product_ref *)right;
    if (a->count != b->count)
        return ORDER(b->count, a->count);

    for (uint32_t i = 0; i < a->count; i++) {
        int order = factor_order(&a->factors[i], &b->factors[i]);
        if (order)
            return order;
    }
    return ORDER(a, b);
}

static bool have_same_tensors(const struct product *a, const struct product *b) {
    if (a->count != b->count)
        return false;

    for (uint32_t i = 0; i < a->count; i++)
        if (a->factors[i].tensor != b->factors[i].tensor)
            return false;
    return true;
}

/* How far one coordinate moves from a product to the next in its list. */
static int64_t step_after(const product_ref *at, uint32_t factor, uint32_t axis) {
    return at[1]->factors[factor].position.coords[axis] -
           at[0]->factors[factor].position.coords[axis];
}

/* Whether the product after `last` belongs to the run from `first` to `last`. */
static bool run_continues(const product_ref *first_at, const product_ref *last_at) {
    const struct product *first = *first_at;
    const struct product *last = last_at[0];
    const struct product *next = last_at[1];
    if (!have_same_tensors(last, next) || last->scale != next->scale)
        return false;

    for (uint32_t i = 0; i < first->count; i++) {
        if (last->factors[i].position.part != next->factors[i].position.part)
            return false;

        int moving_axes = 0;
        for (uint32_t axis = 0; axis < first->factors[i].position.rank; axis++) {
            int64_t step = step_after(last_at, i, axis);
            if (step != step_after(first_at, i, axis))
                return false;
            if (step)
                moving_axes++;
        }
        if (moving_axes > 1)
            return false;
    }
    return true;
}

static struct factor_span range_between(const struct tensor *tensor, struct position first,
                                        struct position last) {
    if (!tensor)
        return (struct factor_span){.is_computed = true};
    return (struct factor_span){.tensor = *tensor, .first = first, .last = last};
}

static struct product_group make_run(struct pool *pool, const product_ref *first_at, size_t count) {
    const struct product *first = first_at[0];
    const struct product *last = first_at[count - 1];
    struct product_group run = {.count = count, .scale = first->scale};

    for (uint32_t i = 0; i < first->count; i++) {
        const struct factor *factor = &first->factors[i];
        struct factor_span range =
            range_between(factor->tensor, factor->position, last->factors[i].position);
        if (count > 1)
            for (uint32_t axis = 0; axis < factor->position.rank; axis++)
                range.steps[axis] = step_after(first_at, i, axis);
        PUSH(pool, run.factors, range);
    }
    return run;
}

/* Gives no groups if they would be too many. */
static struct product_summary summarise_as_runs(struct pool *pool, product_order list,
                                                size_t max_groups) {
    struct product_summary summary = {.count = list.count};
    size_t first = 0;
    while (first < list.count) {
        if (summary.groups.count == max_groups)
            return (struct product_summary){0};

        size_t last = first;
        while (last + 1 < list.count && run_continues(&list.items[first], &list.items[last]))
            last++;

        PUSH(pool, summary.groups, make_run(pool, &list.items[first], last - first + 1));
        first = last + 1;
    }
    return summary;
}

/* Groups all the products that have the tensors of the one at `first`, and marks them. */
static struct product_group make_box(struct pool *pool, product_order list, size_t first,
                                     bool *is_grouped) {
    const struct product *model = list.items[first];
    struct product_group group = {.is_box = true};
    struct box boxes[MAX_FACTORS] = {0};

    for (size_t i = first; i < list.count; i++) {
        if (!have_same_tensors(model, list.items[i]))
            continue;

        is_grouped[i] = true;
        group.count++;
        for (uint32_t j = 0; j < model->count; j++)
            box_add(&boxes[j], &list.items[i]->factors[j].position);
    }
    if (group.count == 1)
        return make_run(pool, &model, 1);

    for (uint32_t j = 0; j < model->count; j++)
        PUSH(pool, group.factors,
             range_between(model->factors[j].tensor, boxes[j].low, boxes[j].high));
    return group;
}

static struct product_summary summarise_as_boxes(struct pool *pool, product_order list,
                                                 size_t max_groups) {
    struct product_summary summary = {.count = list.count};
    bool *is_grouped = NEW(pool, bool, list.count);

    for (size_t first = 0; first < list.count; first++) {
        if (is_grouped[first])
            continue;

        if (summary.groups.count == max_groups) {
            summary.has_others = true;
            break;
        }
        PUSH(pool, summary.groups, make_box(pool, list, first, is_grouped));
    }
    return summary;
}

struct product_summary products_summarise(struct pool *pool, products list, size_t max_groups) {
    product_order order = {0};
    RESERVE(pool, order, list.count);
    EACH(product, list)
        PUSH(pool, order, product);

    struct product_summary in_order = summarise_as_runs(pool, order, max_groups);
    if (in_order.groups.count == 1 || !list.count)
        return in_order;
    SORT(order, order_products);

    /* The kernel's own order is given up only for one that takes fewer runs. */
    if (in_order.groups.count) {
        struct product_summary shorter = summarise_as_runs(pool, order, in_order.groups.count - 1);
        return shorter.groups.count ? shorter : in_order;
    }

    struct product_summary runs = summarise_as_runs(pool, order, max_groups);
    if (runs.groups.count)
        return runs;
    return summarise_as_boxes(pool, order, max_groups);
}

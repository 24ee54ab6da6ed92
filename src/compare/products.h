/* Terms as plain coordinates, which mean the same in two traces and in an expectation. */
#ifndef COMPARE_PRODUCTS_H
#define COMPARE_PRODUCTS_H

#include "base/map.h"
#include "meaning/meaning.h"
#include "model/sum.h"

struct factor {
    const struct tensor *tensor; /* null for a value that the kernel computed */
    struct position position;
    uint32_t event; /* where the sum took it; NONE in an expectation */
};

struct product {
    uint32_t count;
    uint32_t event;         /* the addition that took it in; NONE in an expectation */
    struct factor *factors; /* which its copies share. A constant has a blank one, not counted */
    double scale;
};

typedef VECTOR(struct product) products;

/* Its factors are blank, and no addition took it in. */
struct product product_make(struct pool *pool, uint32_t count, double scale);
struct product product_of_term(const struct trace *trace, const struct term *term);
/* A product of one factor, that no addition took in. */
struct product product_of_factor(struct pool *pool, const struct factor *factor);
products products_of_sum(const struct trace *trace, const struct sum *sum);
/* Each input of an element's slice once, as a product of one factor. */
products products_of_inputs(const struct trace *trace, const struct element *element);

/* For each event of a slice, the earliest event that uses it on the way to the root; NONE if it
 * doesn't lead there. The root, which must exist, is its own user. If a meaning is given, a user
 * that gives the event weight is preferred. */
uint32_t *slice_find_users(const struct trace *trace, const struct element *element,
                           const struct meaning *meaning);

/* The load that brought a factor into the user's kernels. It must be a copy of an input. */
const struct event *factor_load(const struct trace *trace, const struct factor *factor);

/* Orders factors by their tensors' names and then by their coordinates. Computed ones come last. */
int factor_order(const struct factor *a, const struct factor *b);
/* Sorts a product's factors, as its key needs. */
void product_normalise(struct product *product);

/* Hashes that are equal for the same elements. A product's leaves out its scale. */
uint64_t factor_key(const struct factor *factor);
uint64_t product_key(const struct product *product);

/* How often some products use each element. */
struct factor_counts {
    struct map map;
};
struct factor_counts products_count_factors(struct pool *pool, products list);
uint32_t factor_count(const struct factor_counts *counts, const struct factor *factor);

/* summary.c: the products as at most `max_groups` runs if they can be, and otherwise as boxes. */
struct product_summary products_summarise(struct pool *pool, products list, size_t max_groups);

#endif

#include "blame/substitution.h"

#include <inttypes.h>
#include <string.h>

#include "blame/producers.h"

/* The evidence that one use of an element is wrong. */
enum {
    SCORE_NEVER_WANTED = 1 << 16,
    SCORE_USED_TOO_OFTEN = 1 << 8,
    SCORE_OUT_OF_STEP = 1,
};

/* Whether the nth stray differs in a factor from the nth missing term. */
static bool is_out_of_step(const struct comparison *comparison, size_t n, uint32_t which,
                           const struct factor *factor) {
    if (n >= comparison->missing.count)
        return false;

    const struct product *missing = &comparison->missing.items[n];
    return which >= missing->count || factor_key(&missing->factors[which]) != factor_key(factor);
}

/* Which of the strays' factors is wrong: 0 for the A of A * B. */
static uint32_t find_wrong_factor(const struct comparison *comparison, products strays,
                                  struct suspect *suspect) {
    struct pool *pool = comparison->bad->pool;
    struct factor_counts wanted = products_count_factors(pool, comparison->wanted);
    struct factor_counts got = products_count_factors(pool, comparison->got);
    bool is_foreign[MAX_FACTORS] = {false};
    size_t scores[MAX_FACTORS] = {0};

    for (size_t n = 0; n < strays.count; n++) {
        for (uint32_t i = 0; i < strays.items[n].count; i++) {
            const struct factor *factor = &strays.items[n].factors[i];
            uint32_t wanted_uses = factor_count(&wanted, factor);
            if (!wanted_uses) {
                is_foreign[i] = true;
                scores[i] += SCORE_NEVER_WANTED;
            } else if (factor_count(&got, factor) > wanted_uses) {
                scores[i] += SCORE_USED_TOO_OFTEN;
            } else if (is_out_of_step(comparison, n, i, factor)) {
                scores[i] += SCORE_OUT_OF_STEP;
            }
        }
    }

    uint32_t wrong = 0;
    uint32_t foreign_count = 0;
    for (uint32_t i = 0; i < strays.items[0].count; i++) {
        if (scores[i] > scores[wrong])
            wrong = i;
        if (is_foreign[i])
            foreign_count++;
    }

    suspect->is_foreign = is_foreign[wrong];
    suspect->is_alone = foreign_count < 2;
    return wrong;
}

/* Maps each factor to the first missing term that has it. */
static struct map index_missing_terms(const struct comparison *comparison) {
    struct map indices = {0};
    for (size_t i = comparison->missing.count; i--;) {
        const struct product *term = &comparison->missing.items[i];
        for (uint32_t j = 0; j < term->count; j++)
            *map_slot(comparison->bad->pool, &indices, factor_key(&term->factors[j]), 0) =
                (uint32_t)i;
    }
    return indices;
}

/* The missing term that the nth stray replaced, or null. It is one with the stray's right factor if
 * there is one, and otherwise the nth. */
static const struct product *find_replaced_term(const struct comparison *comparison,
                                                const struct map *missing_by_factor,
                                                const struct product *stray, size_t n,
                                                uint32_t wrong) {
    const struct product *nth = NULL;
    if (n < comparison->missing.count)
        nth = &comparison->missing.items[n];
    if (stray->count != 2)
        return nth;

    uint32_t right = 1 - wrong;
    uint64_t key = factor_key(&stray->factors[right]);
    if (nth && nth->count == 2 && factor_key(&nth->factors[right]) == key)
        return nth;

    uint32_t index = map_get(missing_by_factor, key, 0);
    return index == NONE ? nth : &comparison->missing.items[index];
}

static int64_t flat_index(const struct factor *factor) {
    const struct tensor *tensor = factor->tensor;
    if (!tensor->rank)
        return factor->position.coords[0];
    return tensor_offset(tensor, &factor->position) / tensor_element_size(tensor);
}

/* The patterns that fit every substitution so far. */
struct patterns {
    bool is_shift;
    bool is_stride;
    bool is_transposition;
    bool has_shift;
    int64_t shift;
    int64_t stride_error; /* how much further off each row is than the one before */
};

static bool is_transposed(const struct position *got, const struct position *wanted) {
    if (wanted->rank < 2)
        return false;

    uint32_t row = wanted->rank - 2;
    uint32_t column = wanted->rank - 1;
    return got->coords[column] == wanted->coords[row] && got->coords[row] == wanted->coords[column];
}

static void narrow_patterns(struct patterns *patterns, const struct factor *got,
                            const struct factor *wanted) {
    if (!wanted || got->tensor != wanted->tensor) {
        *patterns = (struct patterns){0};
        return;
    }

    uint32_t rank = wanted->position.rank;
    int64_t row = rank > 1 ? wanted->position.coords[rank - 2] : 0;
    int64_t distance = flat_index(got) - flat_index(wanted);

    /* The first substitution that can tell gives each pattern its number. */
    if (!patterns->has_shift) {
        patterns->has_shift = true;
        patterns->shift = distance;
    }
    if (!patterns->stride_error && row)
        patterns->stride_error = distance / row;

    if (distance != patterns->shift)
        patterns->is_shift = false;
    if (distance != patterns->stride_error * row)
        patterns->is_stride = false;
    if (!is_transposed(&got->position, &wanted->position))
        patterns->is_transposition = false;
}

static bool multiplies_by(struct pool *pool, const char *expression, int64_t number) {
    /* The spaces keep "32*" from matching the end of "132*". */
    return strstr(pool_format(pool, " %s", expression), pool_format(pool, " %" PRId64 "*", number));
}

static bool has_wrong_stride(const struct trace *trace, const struct suspect *suspect,
                             const struct patterns *patterns) {
    const struct substitution *substitution = &suspect->substitution;
    if (!patterns->is_stride || !patterns->stride_error || substitution->stride <= 0)
        return false;
    if (!patterns->is_shift)
        return true;

    /* Within one row a wrong stride looks like a shift, unless the access has that stride in it. */
    const char *expression = blame_find_formula(trace, factor_load(trace, suspect->got)).expression;
    return expression && multiplies_by(trace->pool, expression, substitution->stride) &&
           !multiplies_by(trace->pool, expression, substitution->wanted_stride);
}

static void choose_pattern(const struct trace *trace, struct suspect *suspect,
                           const struct patterns *patterns) {
    struct substitution *substitution = &suspect->substitution;
    const struct tensor *tensor = suspect->got->tensor;

    substitution->tensor_name = tensor->name;
    substitution->shift = patterns->shift;
    if (tensor->rank > 1)
        substitution->wanted_stride = tensor->strides[tensor->rank - 2];
    substitution->stride = substitution->wanted_stride + patterns->stride_error;

    if (!substitution->wanted.count)
        substitution->pattern = PATTERN_NONE;
    else if (patterns->is_transposition && substitution->wanted.count > 1)
        substitution->pattern = PATTERN_TRANSPOSED;
    else if (has_wrong_stride(trace, suspect, patterns))
        substitution->pattern = PATTERN_ROW_STRIDE;
    else if (patterns->is_shift)
        substitution->pattern = PATTERN_SHIFTED;
}

static struct access_target target_of(const struct factor *factor) {
    return (struct access_target){
        .has_tensor = true,
        .tensor = *factor->tensor,
        .position = factor->position,
    };
}

static void add_sample(struct substitution *substitution, const struct factor *got,
                       const struct factor *wanted) {
    if (substitution->sample_count == MAX_STAND_INS_KEPT)
        return;

    substitution->samples[substitution->sample_count].got = target_of(got);
    substitution->samples[substitution->sample_count++].wanted = target_of(wanted);
}

/* Whether two lists of single elements have nearly all of them in common. */
static bool are_same_elements(struct pool *pool, products got, products wanted) {
    struct factor_counts counts = products_count_factors(pool, wanted);
    size_t shared = 0;
    EACH(product, got)
        shared += factor_count(&counts, &product->factors[0]) > 0;
    return got.count && 8 * shared >= 7 * got.count;
}

struct suspect substitution_find(const struct comparison *comparison, products strays) {
    struct pool *pool = comparison->bad->pool;
    struct suspect suspect = {0};
    uint32_t wrong = find_wrong_factor(comparison, strays, &suspect);

    struct map missing_by_factor = index_missing_terms(comparison);
    struct patterns patterns = {.is_shift = true, .is_stride = true, .is_transposition = true};
    products all_got = {0};
    products all_wanted = {0};
    for (size_t n = 0; n < strays.count; n++) {
        const struct product *stray = &strays.items[n];
        if (wrong >= stray->count)
            continue;

        const struct product *replaced =
            find_replaced_term(comparison, &missing_by_factor, stray, n, wrong);
        const struct factor *got = &stray->factors[wrong];
        const struct factor *wanted = NULL;
        if (replaced && wrong < replaced->count)
            wanted = &replaced->factors[wrong];
        if (wanted && factor_key(got) == factor_key(wanted))
            continue;

        if (!suspect.got) {
            suspect.got = got;
            suspect.wanted = wanted;
        }
        narrow_patterns(&patterns, got, wanted);
        if (wanted)
            add_sample(&suspect.substitution, got, wanted);
        PUSH(pool, all_got, product_of_factor(pool, got));
        if (wanted)
            PUSH(pool, all_wanted, product_of_factor(pool, wanted));
    }
    if (!suspect.got)
        suspect.got = &strays.items[0].factors[wrong];

    suspect.substitution.are_inputs = comparison->is_by_inputs;
    suspect.substitution.term_count = comparison->got.count;
    suspect.substitution.got = facts_products(pool, all_got);
    suspect.substitution.wanted = facts_products(pool, all_wanted);
    choose_pattern(comparison->bad, &suspect, &patterns);
    if (suspect.substitution.pattern == PATTERN_NONE &&
        are_same_elements(pool, all_got, all_wanted))
        suspect.substitution.pattern = PATTERN_SHUFFLED;
    return suspect;
}

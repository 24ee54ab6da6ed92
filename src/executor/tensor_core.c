/* mma and wmma.mma, with the rounding of an H100: products are exact, are lined up with the largest
 * to 25 bits of fraction, and lose the rest; the sum is then rounded toward zero, or for a half to
 * nearest. Doubles are a chain of fused multiply-adds. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "executor/machine.h"
#include "ptx/matrix.h"

enum { EXTENT = 32, CHUNK = 4, FRACTION_BITS = 25, NO_EXPONENT = -1000, NOT_FINITE = 2000 };

typedef int32_t whole_numbers __attribute__((vector_size(CHUNK * sizeof(int32_t))));
typedef double real_numbers __attribute__((vector_size(CHUNK * sizeof(double))));
#define TRUNCATED(reals)                                                                           \
    __builtin_convertvector(__builtin_convertvector(reals, whole_numbers), real_numbers)

/* A clone is chosen while the program loads, before ThreadSanitizer can run. */
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)
#define VECTORISED __attribute__((target_clones("avx2", "default")))
#else
#define VECTORISED
#endif

struct layout {
    struct fragment fragment;
    const struct row *rows;
    uint16_t cells[EXTENT][WARP_SIZE]; /* for each element and lane: row * EXTENT + column */
};

struct matrix {
    double values[EXTENT * EXTENT];
    int exponents[EXTENT * EXTENT];
};

const struct layout *tensor_core_lay_out(struct pool *pool, const struct op *op) {
    struct layout *layouts = NEW(pool, struct layout, FRAGMENT_C + 1);
    const struct row *rows = op->parts;
    for (enum fragment_role role = FRAGMENT_D; role <= FRAGMENT_C; role++) {
        struct layout *layout = &layouts[role];
        fragment_describe(op->instruction, role, &layout->fragment);
        layout->rows = rows;
        rows += ptx_part_count(&op->instruction->operands[role]);
        for (uint32_t i = 0; i < fragment_elements(&layout->fragment) * WARP_SIZE; i++) {
            struct matrix_cell cell = fragment_cell(
                &layout->fragment, (struct fragment_slot){i % WARP_SIZE, i / WARP_SIZE});
            layout->cells[i / WARP_SIZE][i % WARP_SIZE] =
                (uint16_t)(cell.row * EXTENT + cell.column);
        }
    }
    return layouts;
}

static inline double value_of(enum type type, uint64_t bits) {
    if (type == TYPE_F32 || type == TYPE_TF32)
        return (double)float_from_bits(type == TYPE_F32 ? bits : bits & ~0x1fffULL);
    if (type == TYPE_F16 &&
        (bits & 0x7c00) != 0x7c00) /* its fields in a double's, and the bias mended */
        return double_from_bits((bits & 0x8000) << 48 | (bits & 0x7fff) << 42) * 0x1p1008;
    return number_value(type, bits_truncate(bits, type_size(type)));
}

static void gather(const struct warp *warp, const struct layout *layout, struct matrix *matrix) {
    enum type type = layout->fragment.type;
    uint32_t each = fragment_per_register(&layout->fragment), size = type_size(type);
    for (uint32_t element = 0; element < fragment_elements(&layout->fragment); element++) {
        struct row row = layout->rows[element / each];
        uint32_t shift = 8 * size * (element % each);
        for (uint32_t lane = 0; lane < WARP_SIZE; lane++) {
            double value = value_of(type, row_get(warp, row, lane) >> shift);
            int exponent = (int)(double_bits(value) >> 52 & 0x7ff) - 1023;
            matrix->values[layout->cells[element][lane]] = value;
            matrix->exponents[layout->cells[element][lane]] =
                value == 0        ? NO_EXPONENT
                : exponent > 1023 ? NOT_FINITE
                                  : MAX(exponent, type == TYPE_F16 ? -14 : -126);
        }
    }
}

/* For integers, doubles, and sums that aren't finite or have no product. */
static uint64_t multiply_plainly(const struct op *op, const struct matrix *in, size_t row,
                                 size_t column) {
    enum type type = op->layouts[FRAGMENT_D].fragment.type;
    double sum = in[FRAGMENT_C].values[row * EXTENT + column];
    for (size_t k = 0; k < op->layouts[FRAGMENT_A].fragment.columns; k++) {
        double a = in[FRAGMENT_A].values[row * EXTENT + k],
               b = in[FRAGMENT_B].values[k * EXTENT + column];
        sum = type == TYPE_F64 ? fma(a, b, sum) : sum + a * b;
    }
    if (type_is_float(type))
        return number_round(type, sum, ROUND_NEAREST);
    return (uint32_t)(int64_t)(ptx_has(op->instruction, MOD_SATFINITE)
                                   ? fmax(fmin(sum, INT32_MAX), INT32_MIN)
                                   : sum);
}

/* Some neighbouring sums of a row, before their last rounding. One that needs the plain way is
 * not finite. */
VECTORISED static void multiply_aligned(const struct matrix *in, size_t depth, size_t row,
                                        size_t first, double sums[restrict CHUNK]) {
    const struct matrix *a = &in[FRAGMENT_A], *b = &in[FRAGMENT_B], *c = &in[FRAGMENT_C];
    whole_numbers largest = {0}, exponents = {0};
    real_numbers units = {0}, values = {0};
    memcpy(&largest, &c->exponents[row * EXTENT + first], sizeof largest);
    for (size_t k = 0; k < depth; k++) {
        memcpy(&exponents, &b->exponents[k * EXTENT + first], sizeof exponents);
        exponents += a->exponents[row * EXTENT + k];
        largest ^= (largest ^ exponents) & (exponents > largest);
    }
    for (size_t i = 0; i < CHUNK; i++)
        units[i] = abs(largest[i]) > -NO_EXPONENT / 2
                       ? 0
                       : double_from_bits((uint64_t)(1023 + FRACTION_BITS - largest[i]) << 52);
    memcpy(&values, &c->values[row * EXTENT + first], sizeof values);
    real_numbers total = TRUNCATED(values * units);
    for (size_t k = 0; k < depth; k++) {
        memcpy(&values, &b->values[k * EXTENT + first], sizeof values);
        total += TRUNCATED(a->values[row * EXTENT + k] * values * units);
    }
    total /= units;
    memcpy(sums, &total, sizeof total);
}

static uint64_t round_sum(enum type type, double sum) {
    if (type == TYPE_F16 || fabs(sum) >= 0x1p128)
        return number_round(type, sum, ROUND_NEAREST);
    return float_bits((float)sum) - (fabs((double)(float)sum) > fabs(sum));
}

void tensor_core_multiply(struct warp *warp, const struct op *op) {
    const struct layout *result = &op->layouts[FRAGMENT_D];
    enum type type = result->fragment.type;
    static _Thread_local struct matrix in[FRAGMENT_C + 1];
    uint64_t out[EXTENT * EXTENT];
    for (enum fragment_role role = FRAGMENT_A; role <= FRAGMENT_C; role++)
        gather(warp, &op->layouts[role], &in[role]);
    for (size_t row = 0; row < result->fragment.rows; row++) {
        for (size_t first = 0; first < result->fragment.columns; first += CHUNK) {
            double sums[CHUNK];
            bool is_aligned = type == TYPE_F32 || type == TYPE_F16;
            if (is_aligned)
                multiply_aligned(in, op->layouts[FRAGMENT_A].fragment.columns, row, first, sums);
            for (size_t i = 0; i < CHUNK; i++)
                out[row * EXTENT + first + i] = is_aligned && isfinite(sums[i])
                                                    ? round_sum(type, sums[i])
                                                    : multiply_plainly(op, in, row, first + i);
        }
    }
    uint32_t each = fragment_per_register(&result->fragment);
    for (uint32_t first = 0; first < fragment_elements(&result->fragment); first += each)
        for (uint32_t lane = 0; lane < WARP_SIZE; lane++)
            row_set(warp, result->rows[first / each], lane,
                    out[result->cells[first][lane]] |
                        (each > 1 ? out[result->cells[first + 1][lane]] << 16 : 0));
}

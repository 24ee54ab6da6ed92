/* mma and wmma.mma, with the rounding of an H100: products are exact, are lined up with the largest
 * to 25 bits of fraction, and lose the rest; the sum is then rounded toward zero, or for a half to
 * nearest. Doubles are a chain of fused multiply-adds. */
#include "executor/machine.h"

#include "ptx/matrix.h"
#include <math.h>

enum { EXTENT = 32, FRACTION_BITS = 25, NO_EXPONENT = -1000 };

struct matrix {
    struct fragment fragment;
    double values[EXTENT][EXTENT]; /* B is kept transposed */
    int exponents[EXTENT][EXTENT];
};

static void gather(const struct warp *warp, const struct op *op, enum fragment_role role,
                   struct matrix *matrix) {
    const struct row *rows = op->parts;
    for (enum fragment_role earlier = FRAGMENT_D; earlier < role; earlier++)
        rows += ptx_part_count(&op->instruction->operands[earlier]);
    fragment_describe(op->instruction, role, &matrix->fragment);
    enum type type = matrix->fragment.type;
    uint32_t each = fragment_per_register(&matrix->fragment), size = type_size(type);
    for (uint32_t element = 0; element < fragment_elements(&matrix->fragment); element++) {
        for (uint32_t lane = 0; lane < WARP_SIZE; lane++) {
            struct matrix_cell cell =
                fragment_cell(&matrix->fragment, (struct fragment_slot){lane, element});
            uint64_t bits = bits_truncate(
                row_get(warp, rows[element / each], lane) >> 8 * size * (element % each), size);
            double value = type == TYPE_TF32 ? (double)float_from_bits(bits & ~0x1fffULL)
                                             : number_value(type, bits);
            uint32_t line = role == FRAGMENT_B ? cell.column : cell.row,
                     place = role == FRAGMENT_B ? cell.row : cell.column;
            matrix->values[line][place] = value;
            matrix->exponents[line][place] =
                value == 0 ? NO_EXPONENT
                           : MAX((int)(double_bits(value) >> 52 & 0x7ff) - 1023,
                                 type == TYPE_F16 ? -14 : -126);
        }
    }
}

static uint64_t multiply_line(const struct ptx_instruction *instruction, const struct matrix *in,
                              enum type type, struct matrix_cell cell) {
    const double *a = in[FRAGMENT_A].values[cell.row], *b = in[FRAGMENT_B].values[cell.column];
    double start = in[FRAGMENT_C].values[cell.row][cell.column], sum = start;
    uint32_t depth = in[FRAGMENT_A].fragment.columns;
    int largest = in[FRAGMENT_C].exponents[cell.row][cell.column];
    for (uint32_t k = 0; k < depth; k++) {
        sum = type == TYPE_F64 ? fma(a[k], b[k], sum) : sum + a[k] * b[k];
        largest = MAX(largest, in[FRAGMENT_A].exponents[cell.row][k] +
                                   in[FRAGMENT_B].exponents[cell.column][k]);
    }
    if (!type_is_float(type))
        return (uint32_t)(int64_t)(ptx_has(instruction, MOD_SATFINITE)
                                       ? fmax(fmin(sum, INT32_MAX), INT32_MIN)
                                       : sum);
    if (type == TYPE_F64 || !isfinite(sum) || largest < NO_EXPONENT / 2)
        return number_round(type, sum, ROUND_NEAREST);
    double unit = ldexp(1, FRACTION_BITS - largest);
    int64_t units = (int64_t)(start * unit);
    for (uint32_t k = 0; k < depth; k++)
        units += (int64_t)(a[k] * b[k] * unit);
    sum = (double)units / unit;
    return number_round(type, sum,
                        type == TYPE_F16 || fabs(sum) >= 0x1p128 ? ROUND_NEAREST : ROUND_ZERO);
}

void tensor_core_multiply(struct warp *warp, const struct op *op) {
    struct matrix in[FRAGMENT_C + 1];
    struct fragment result;
    for (enum fragment_role role = FRAGMENT_A; role <= FRAGMENT_C; role++)
        gather(warp, op, role, &in[role]);
    fragment_describe(op->instruction, FRAGMENT_D, &result);
    uint32_t each = fragment_per_register(&result);
    for (uint32_t first = 0; first < fragment_elements(&result); first += each) {
        for (uint32_t lane = 0; lane < WARP_SIZE; lane++) {
            uint64_t bits = 0;
            for (uint32_t i = 0; i < each; i++)
                bits |=
                    multiply_line(op->instruction, in, result.type,
                                  fragment_cell(&result, (struct fragment_slot){lane, first + i}))
                    << 8 * type_size(result.type) * i;
            row_set(warp, op->parts[first / each], lane, bits);
        }
    }
}

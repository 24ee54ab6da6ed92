/* Tensor-core instructions: which lane and register holds each element of a matrix.
 *
 * For mma, the PTX manual fixes these layouts. For wmma it leaves them open; they were measured on
 * an H100, and follow the same pattern. sm_70 has others, so wmma is not followed there. */
#ifndef PTX_MATRIX_H
#define PTX_MATRIX_H

#include "ptx/ptx.h"

enum fragment_role { FRAGMENT_D, FRAGMENT_A, FRAGMENT_B, FRAGMENT_C }; /* as the operands come */

/* Four neighbouring lanes share a line of the matrix, and each holds `run` neighbouring elements
 * of it. Further registers hold further lines, or more of the same line. */
struct fragment {
    enum type type;
    uint32_t rows, columns, run;
    bool lines_are_columns;
    bool alternates; /* consecutive runs go to the next eight lines before they go along */
};

struct matrix_cell {
    uint32_t row, column;
};

/* An element of a lane's fragment, counted across its registers. */
struct fragment_slot {
    uint32_t lane, element;
};

/* False for a shape or type that isn't known.  */
bool fragment_describe(const struct ptx_instruction *instruction, enum fragment_role role,
                       struct fragment *fragment);
/* Whether all four fragments of an mma are known, and its operands fit them. */
bool matrix_is_known(const struct ptx_instruction *instruction);

/* Some wmma fragments hold each element several times. The slot is the first. */
struct matrix_cell fragment_cell(const struct fragment *fragment, struct fragment_slot slot);
struct fragment_slot fragment_slot(const struct fragment *fragment, struct matrix_cell cell);

static inline uint32_t fragment_elements(const struct fragment *fragment) {
    return fragment->rows * fragment->columns / WARP_SIZE;
}

static inline uint32_t fragment_per_register(const struct fragment *fragment) {
    uint32_t size = type_size(fragment->type);
    return size == 1 ? 4 : size == 2 ? 2 : 1;
}

#endif

#include "ptx/matrix.h"

#include <stdlib.h>
#include <string.h>

enum { LINES = 8, LANES_PER_LINE = 4, LARGEST_EXTENT = 32 };

static bool read_shape(const char *mnemonic, uint32_t shape[3]) {
    for (const char *at = mnemonic; (at = strstr(at, ".m")); at++) {
        char *end = (char *)at + 1;
        int count = 0;
        for (; count < 3 && *end == "mnk"[count]; count++)
            shape[count] = (uint32_t)strtoul(end + 1, &end, 10);
        if (count == 3)
            return shape[0] - 1 < LARGEST_EXTENT && shape[1] - 1 < LARGEST_EXTENT &&
                   shape[2] - 1 < LARGEST_EXTENT;
    }
    return false;
}

/* The types come as D, A, B, C. A wmma of halves gives only D and C, and a load or store its own.
 */
static enum type type_of(const struct ptx_instruction *instruction, enum fragment_role role) {
    enum type types[4];
    uint32_t count = 0;
    for (const char *dot = strchr(instruction->mnemonic, '.'); dot && count < 4;
         dot = strchr(dot + 1, '.'))
        count += (types[count] = type_by_name(dot + 1, strcspn(dot + 1, "."))) != TYPE_NONE;
    if (count == 2 && instruction->opcode == OP_WMMA_MMA && type_is_float(types[0]))
        return role == FRAGMENT_D ? types[0] : role == FRAGMENT_C ? types[1] : TYPE_F16;
    return count == 4                                    ? types[role]
           : count == 1 && instruction->opcode != OP_MMA ? types[0]
                                                         : TYPE_NONE;
}

bool fragment_describe(const struct ptx_instruction *instruction, enum fragment_role role,
                       struct fragment *fragment) {
    uint32_t shape[3];
    enum type type = type_of(instruction, role);
    if (!read_shape(instruction->mnemonic, shape) || type < TYPE_U8 || type_part(type) != type ||
        strstr(instruction->mnemonic, ".sp") || strstr(instruction->mnemonic, "kind::"))
        return false;
    bool is_wide = shape[1] == LARGEST_EXTENT, is_input = role == FRAGMENT_A || role == FRAGMENT_B;
    *fragment = (struct fragment){
        type, shape[role == FRAGMENT_B ? 2 : 0],       shape[role == FRAGMENT_A ? 2 : 1],
        2,    is_input ? role == FRAGMENT_B : is_wide, role != FRAGMENT_B || is_wide};
    fragment->run = is_input ? fragment_per_register(fragment) : 2;
    uint32_t lines = fragment->lines_are_columns ? fragment->columns : fragment->rows,
             length = fragment->rows * fragment->columns / lines;
    return lines % LINES == 0 && lines != 3 * LINES &&
           length % (LANES_PER_LINE * fragment->run) == 0;
}

bool matrix_is_known(const struct ptx_instruction *instruction) {
    bool is_known = instruction->operand_count == 4 && !ptx_has(instruction, MOD_RZ) &&
                    !ptx_has(instruction, MOD_RM) && !ptx_has(instruction, MOD_RP);
    for (enum fragment_role role = FRAGMENT_D; is_known && role <= FRAGMENT_C; role++) {
        struct fragment fragment;
        is_known =
            fragment_describe(instruction, role, &fragment) &&
            ptx_part_count(&instruction->operands[role]) * fragment_per_register(&fragment) >=
                fragment_elements(&fragment);
    }
    return is_known;
}

static uint32_t runs_along(const struct fragment *fragment) {
    return (fragment->lines_are_columns ? fragment->rows : fragment->columns) /
           (LANES_PER_LINE * fragment->run);
}

static uint32_t pairing(const struct fragment *fragment) {
    return fragment->alternates &&
                   (fragment->lines_are_columns ? fragment->columns : fragment->rows) > LINES
               ? 2
               : 1;
}

struct matrix_cell fragment_cell(const struct fragment *fragment, struct fragment_slot slot) {
    uint32_t run = slot.element % fragment_elements(fragment) / fragment->run,
             along = runs_along(fragment), pair = pairing(fragment);
    uint32_t line = slot.lane / LANES_PER_LINE + LINES * (run % pair + run / (pair * along) * pair);
    uint32_t place =
        (slot.lane % LANES_PER_LINE + LANES_PER_LINE * (run / pair % along)) * fragment->run +
        slot.element % fragment->run;
    return fragment->lines_are_columns ? (struct matrix_cell){place, line}
                                       : (struct matrix_cell){line, place};
}

struct fragment_slot fragment_slot(const struct fragment *fragment, struct matrix_cell cell) {
    uint32_t line = fragment->lines_are_columns ? cell.column : cell.row,
             place = fragment->lines_are_columns ? cell.row : cell.column;
    uint32_t group = line / LINES, pair = pairing(fragment);
    uint32_t run = group % pair + pair * (place / fragment->run / LANES_PER_LINE +
                                          runs_along(fragment) * (group / pair));
    return (struct fragment_slot){line % LINES * LANES_PER_LINE +
                                      place / fragment->run % LANES_PER_LINE,
                                  run * fragment->run + place % fragment->run};
}

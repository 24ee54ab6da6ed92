/* The loads and stores of a tensor core's fragments. */
#include <string.h>

#include "ptx/lowering.h"
#include "ptx/matrix.h"

static operand lane_number(struct lowering *lowering) {
    return MAKE(B32, "mov.u32", {.kind = OPERAND_SPECIAL, .name = "%laneid"});
}

/* The literal that a register always holds, or else the operand as it is. */
static operand folded(const struct lowering *lowering, operand value) {
    uint32_t bits = value.kind == OPERAND_REGISTER
                        ? map_get(&lowering->builder->literals, value.index, 0)
                        : NONE;
    return bits <= UINT16_MAX ? number(bits) : value;
}

/* Brings the lanes together, unless they have met since they last stored or branched. */
static void converge(struct lowering *lowering) {
    for (size_t i = lowering->builder->code.count; i--;) {
        const struct ptx_instruction *earlier = &lowering->builder->code.items[i];
        enum ptx_effect effect = ptx_effect(earlier);
        bool is_meeting =
            effect == EFFECT_MATRIX || (earlier->opcode == OP_BAR_WARP && earlier->written_as);
        if (is_meeting && earlier->guard == NONE && earlier->function == lowering->model.function)
            return;
        if (effect != EFFECT_COMPUTE && effect != EFFECT_LOAD)
            break;
    }
    ADD("bar.warp.sync", number(-1));
}

/* Moves the elements of one register, which lie `count` apart at the addresses given. */
static void move_pieces(struct lowering *lowering, bool loads, operand whole,
                        const operand *addresses, uint32_t count, uint32_t size) {
    operand packed = number(0);
    for (uint32_t i = 0; i < count; i++) {
        if (count == 1 && loads)
            ADD(NAMED("ld%s.b%u", lowering->space, 8 * size), whole, addresses[i]);
        else if (loads)
            packed = MAKE(B32, "bfi.b32",
                          MAKE(B32, NAMED("ld%s.u%u", lowering->space, 8 * size), addresses[i]),
                          packed, number(8L * size * i), number(8L * size));
        else
            ADD(NAMED("st%s.b%u", lowering->space, 8 * size), addresses[i],
                count == 1
                    ? whole
                    : MAKE(B32, "shr.b32", MAKE(B32, "mov.b32", whole), number(8L * size * i)));
    }
    if (loads && count > 1)
        ADD("mov.b32", whole, packed);
}

/* wmma.load and wmma.store. Each lane moves its own elements. */
bool lower_fragment(struct lowering *lowering, const struct ptx_instruction *instruction) {
    bool loads = instruction->opcode == OP_WMMA_LOAD,
         by_rows = strstr(instruction->mnemonic, ".row");
    enum fragment_role role = strstr(instruction->mnemonic, "load.a.")   ? FRAGMENT_A
                              : strstr(instruction->mnemonic, "load.b.") ? FRAGMENT_B
                                                                         : FRAGMENT_C;
    struct fragment fragment;
    if (instruction->operand_count < 2 || !is_pointer(instruction, loads) ||
        !fragment_describe(instruction, role, &fragment))
        return false;
    const operand *address = &instruction->operands[loads],
                  *registers = &instruction->operands[!loads];
    operand stride = instruction->operand_count > 2
                         ? folded(lowering, instruction->operands[2])
                         : number(by_rows ? fragment.columns : fragment.rows),
            lane = lane_number(lowering);
    operand line = MAKE(B32, "shr.u32", lane, number(2)),
            place = MAKE(B32, "mul.lo.s32", MAKE(B32, "and.b32", lane, number(3)),
                         number(fragment.run));
    bool is_along =
        by_rows != fragment.lines_are_columns; /* a run's elements are neighbours in memory */
    uint32_t size = type_size(fragment.type), each = fragment_per_register(&fragment),
             pieces = is_along ? 1 : each;
    operand first = advanced(
        lowering, *address->parts,
        MAKE(B32, "mad.lo.s32", is_along ? line : place, stride, is_along ? place : line), size);
    if (loads)
        converge(lowering);
    else
        ADD("bar.warp.sync", number(-1));
    for (uint32_t part = 0; part < ptx_part_count(registers); part++) {
        operand addresses[4];
        if (part * each >= fragment_elements(&fragment)) {
            if (loads)
                ADD("mov.b32", *ptx_part(registers, part),
                    *ptx_part(registers, part % MAX(fragment_elements(&fragment) / each, 1)));
            continue;
        }
        for (uint32_t i = 0; i < pieces; i++) {
            struct matrix_cell cell =
                fragment_cell(&fragment, (struct fragment_slot){0, part * each + i});
            int64_t major = by_rows ? cell.row : cell.column,
                    minor = by_rows ? cell.column : cell.row;
            bool is_fixed = !major || ptx_is_literal(&stride);
            addresses[i] = address_of(
                lowering,
                is_fixed ? first : advanced(lowering, first, stride, (uint32_t)major * size),
                (int64_t)((uint64_t)address->value +
                          size * ((uint64_t)minor +
                                  (is_fixed ? (uint64_t)major * (uint32_t)stride.value : 0))));
        }
        move_pieces(lowering, loads, *ptx_part(registers, part), addresses, pieces,
                    is_along ? size * each : size);
    }
    if (!loads)
        ADD("bar.warp.sync", number(-1));
    return true;
}

/* ldmatrix and stmatrix. Lane 8 * i + r gives the address of row r of the ith 8x8 matrix. */
bool lower_rows(struct lowering *lowering, const struct ptx_instruction *instruction) {
    bool loads = instruction->opcode == OP_LDMATRIX,
         turns = strstr(instruction->mnemonic, ".trans");
    if (instruction->operand_count != 2 || !is_pointer(instruction, loads) ||
        !strstr(instruction->mnemonic, ".m8n8") || instruction->type != TYPE_B16)
        return false;
    const operand *address = &instruction->operands[loads],
                  *registers = &instruction->operands[!loads];
    operand own = *address->parts, lane = lane_number(lowering);
    own = instruction->space == SPACE_GENERIC && is_wide(lowering, own)
              ? MAKE(B64, "cvta.to.shared.u64", own)
              : own;
    own = is_wide(lowering, own) ? MAKE(B32, "cvt.u32.u64", own) : own;
    operand line = MAKE(B32, "shr.u32", lane, number(2)),
            pair = MAKE(B32, "shl.b32", MAKE(B32, "and.b32", lane, number(3)), number(1));
    lowering->space = ".shared";
    for (uint32_t part = 0; part < ptx_part_count(registers); part++) {
        operand addresses[2];
        for (uint32_t i = 0; i <= turns; i++) {
            operand row = MAKE(B32, "shfl.sync.idx.b32", own,
                               MAKE(B32, "add.s32", turns ? pair : line, number(8L * part + i)),
                               number(31), number(-1));
            addresses[i] = address_of(lowering, advanced(lowering, row, turns ? line : pair, 2),
                                      address->value);
        }
        move_pieces(lowering, loads, *ptx_part(registers, part), addresses, 1U + turns,
                    turns ? 2 : 4);
    }
    if (!loads)
        ADD("bar.warp.sync", number(-1));
    return true;
}

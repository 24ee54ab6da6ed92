/* Questions about a decoded instruction and its operands. */
#include "ptx/ptx.h"

const struct ptx_operand *ptx_stored(const struct ptx_instruction *instruction) {
    /* atom.cas has the value to compare with in between. */
    return ptx_address(instruction) + (ptx_has(instruction, MOD_CAS) ? 2 : 1);
}

bool ptx_is_access(const struct ptx_instruction *instruction) {
    return ptx_address(instruction) && instruction->space != SPACE_PARAM &&
           ptx_effect(instruction) != EFFECT_SIGNAL;
}

/* tex1Dfetch is `tex.1d.v4.TYPE.s32 {a, b, c, d}, [texture, {index}]`. */
const struct ptx_operand *ptx_texel_index(const struct ptx_instruction *instruction) {
    if (instruction->opcode != OP_TEX || instruction->operand_count != 2)
        return NULL;
    if (!text_starts_with(instruction->mnemonic, "tex.1d.v4.") ||
        instruction->source_type != TYPE_S32)
        return NULL;

    const struct ptx_operand *texel = &instruction->operands[0];
    const struct ptx_operand *address = &instruction->operands[1];
    if (texel->kind != OPERAND_VECTOR || address->kind != OPERAND_ADDRESS || address->count != 2)
        return NULL;
    return ptx_part(&address->parts[1], 0);
}

bool ptx_is_strong(const struct ptx_instruction *instruction) {
    if (!ptx_is_access(instruction) || instruction->space == SPACE_LOCAL)
        return false;

    return ptx_effect(instruction) == EFFECT_ATOMIC || ptx_has(instruction, MOD_VOLATILE) ||
           ptx_has(instruction, MOD_RELAXED) || ptx_has(instruction, MOD_ACQUIRE) ||
           ptx_has(instruction, MOD_RELEASE);
}

bool ptx_writes_unseen(const struct ptx_instruction *instruction) {
    if (ptx_effect(instruction) != EFFECT_UNKNOWN)
        return false;

    for (uint32_t i = 0; i < instruction->operand_count; i++)
        if (instruction->operands[i].kind == OPERAND_ADDRESS)
            return true;
    return false;
}

/* The type of a product, and of what mad adds to it. */
static enum type product_type(const struct ptx_instruction *instruction) {
    if (!ptx_has(instruction, MOD_WIDE))
        return instruction->type;

    switch (instruction->type) {
    case TYPE_U16: return TYPE_U32;
    case TYPE_U32: return TYPE_U64;
    case TYPE_S16: return TYPE_S32;
    case TYPE_S32: return TYPE_S64;
    default: return instruction->type;
    }
}

/* Each case shows its instruction's operands as the PTX manual does. They are counted from 0. */
enum type ptx_operand_type(const struct ptx_instruction *instruction, uint32_t operand) {
    enum type type = instruction->type;
    enum type source = instruction->source_type;
    bool is_result = operand == 0;

    switch (instruction->opcode) {
    case OP_CVT: /* d, a */ return is_result ? type : source;

    case OP_SET: /* d, a, b, predicate */
        if (operand == 3)
            return TYPE_PRED;
        return is_result ? type : source;

    case OP_SLCT: /* d, a, b, selector */ return operand == 3 ? source : type;

    case OP_SETP: /* p, a, b, predicate */ return is_result || operand == 3 ? TYPE_PRED : type;

    case OP_SELP: /* d, a, b, predicate */ return operand == 3 ? TYPE_PRED : type;

    case OP_TESTP: /* p, a */ return is_result ? TYPE_PRED : type;

    case OP_ISSPACEP: /* p, address */ return is_result ? TYPE_PRED : TYPE_U64;

    case OP_MUL:
    case OP_MAD: /* d, a, b, addend */
        return is_result || operand == 3 ? product_type(instruction) : type;

    case OP_SHL:
    case OP_SHR:
    case OP_BFE: /* d, a, then counts of bits */ return operand >= 2 ? TYPE_U32 : type;

    case OP_BFI: /* d, a, b, then counts of bits */ return operand >= 3 ? TYPE_U32 : type;

    case OP_POPC:
    case OP_CLZ:
    case OP_BFIND: /* count, a */ return is_result ? TYPE_U32 : type;

    case OP_MATCH: /* lanes, a, lanes */ return operand == 1 ? type : TYPE_B32;

    case OP_VOTE: /* d, predicate, lanes */
        if (is_result)
            return type;
        return operand == 1 ? TYPE_PRED : TYPE_B32;

    case OP_BAR_RED: /* d, barrier, perhaps a count of threads, predicate */
        if (is_result)
            return type;
        return operand + 1 == instruction->operand_count ? TYPE_PRED : TYPE_U32;

    case OP_DP2A:
    case OP_DP4A: /* the sum is signed if either factor is */
        return type_is_signed(type) || type_is_signed(source) ? TYPE_S32 : TYPE_U32;

    default: return type == TYPE_NONE ? TYPE_B32 : type;
    }
}

uint64_t ptx_literal_bits(const struct ptx_operand *operand, enum type type) {
    uint64_t bits = (uint64_t)operand->value;
    if (type == TYPE_PRED)
        return bits != 0;

    /* A floating-point literal is converted to the size at which it is used. */
    if (operand->kind == OPERAND_DOUBLE && type_size(type) == sizeof(float))
        return float_bits((float)double_from_bits(bits));
    if (operand->kind == OPERAND_FLOAT && type == TYPE_F64)
        return double_bits((double)float_from_bits(bits));
    return bits_truncate(bits, type_size(type));
}

/* Adds an operand's registers to the `count` so far, and returns the new count. */
static uint32_t collect_registers(const struct ptx_operand *operand, uint32_t *registers,
                                  uint32_t count) {
    if (operand->kind == OPERAND_REGISTER && count < PTX_MAX_REGISTERS)
        registers[count++] = operand->index;

    for (uint32_t i = 0; i < operand->count; i++)
        count = collect_registers(&operand->parts[i], registers, count);
    return count;
}

uint32_t ptx_registers(const struct ptx_instruction *instruction, const char *roles,
                       uint32_t registers[PTX_MAX_REGISTERS]) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < instruction->operand_count; i++)
        if (strchr(roles, ptx_role(instruction, i)))
            count = collect_registers(&instruction->operands[i], registers, count);
    return count;
}

struct ptx_call ptx_call_parts(const struct ptx_instruction *instruction) {
    static const struct ptx_operand empty = {.kind = OPERAND_LIST};
    struct ptx_call call = {.results = &empty, .target = &empty, .arguments = &empty};

    const struct ptx_operand *next = instruction->operands;
    const struct ptx_operand *end = next + instruction->operand_count;
    if (next < end && next->kind == OPERAND_LIST)
        call.results = next++;
    if (next < end)
        call.target = next++;
    if (next < end && next->kind == OPERAND_LIST)
        call.arguments = next;
    return call;
}

uint32_t ptx_loop_end(const struct ptx_kernel *kernel, uint32_t site) {
    uint32_t end = kernel->functions.items[kernel->code.items[site].function].end;

    for (uint32_t later = site + 1; later < end; later++) {
        const struct ptx_instruction *branch = &kernel->code.items[later];
        if (branch->opcode == OP_BRA && ptx_branch_target(kernel, branch) < site)
            return later;
    }
    return NONE;
}

const struct ptx_function *ptx_callee(const struct ptx_kernel *kernel, uint32_t site) {
    const struct ptx_instruction *instruction = &kernel->code.items[site];
    if (instruction->opcode != OP_CALL)
        return NULL;

    const struct ptx_operand *target = ptx_call_parts(instruction).target;
    if (target->kind != OPERAND_FUNCTION)
        return NULL;
    return &kernel->functions.items[target->index];
}

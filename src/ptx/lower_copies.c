/* Asynchronous copies into shared memory. */
#include <string.h>

#include "ptx/lowering.h"

/* Makes what follows depend on a test too, beside the instruction's own guard. */
static void only_if(struct lowering *lowering, const struct ptx_instruction *instruction,
                    const char *test, operand a, operand b) {
    operand guard = {.kind = OPERAND_REGISTER,
                     .index = instruction->guard,
                     .negated = instruction->guard_negated};
    lowering->model.guard = NONE;
    lowering->model.guard =
        (instruction->guard == NONE ? MAKE(PRED, NAMED("setp.%s.u32", test), a, b)
                                    : MAKE(PRED, NAMED("setp.%s.and.u32", test), a, b, guard))
            .index;
    lowering->model.guard_negated = false;
}

static void store_async(struct lowering *lowering, const char *mnemonic, operand address,
                        operand value) {
    ADD(mnemonic, address, value);
    LAST(lowering->builder->code).is_async = true;
}

/* A source that ends inside a word leaves one or two bytes, or both, after its last whole word. */
static void copy_tail(struct lowering *lowering, const struct ptx_instruction *instruction,
                      operand available, uint32_t size) {
    const operand *to = &instruction->operands[0], *from = &instruction->operands[1];
    lowering->model.guard = NONE;
    operand start = MAKE(B32, "and.b32", available, number(-2L * size)),
            source = advanced(lowering, *from->parts, start, 1),
            target = advanced(lowering, *to->parts, start, 1);
    only_if(lowering, instruction, "ne", MAKE(B32, "and.b32", available, number(size)), number(0));
    store_async(
        lowering, NAMED("st.shared.u%u", 8 * size), address_of(lowering, target, to->value),
        MAKE(B32, NAMED("ld.global.u%u", 8 * size), address_of(lowering, source, from->value)));
}

/* cp.async. The copy is made at once, and its store is marked, so that it counts as done only
 * after a wait. What the source lacks is filled with zeros. */
bool lower_copy(struct lowering *lowering, const struct ptx_instruction *instruction) {
    const operand *operands = instruction->operands;
    if (instruction->operand_count < 3 || !is_pointer(instruction, 0) ||
        !is_pointer(instruction, 1) ||
        (operands[2].value != 4 && operands[2].value != 8 && operands[2].value != 16))
        return false;
    uint32_t count = (uint32_t)operands[2].value / 4;
    const char *shape = count == 1 ? "b32" : NAMED("v%u.b32", count);
    bool may_be_short =
        instruction->operand_count > 3U + (strstr(instruction->mnemonic, "cache_hint") != NULL) &&
        !(ptx_is_literal(&operands[3]) && operands[3].value == operands[2].value);
    operand words[4], available = operands[may_be_short ? 3 : 2];
    if (may_be_short)
        lowering->model.guard = NONE;
    bool is_flag = available.kind == OPERAND_REGISTER &&
                   lowering->builder->registers.items[available.index].type == TYPE_PRED;
    if (is_flag)
        available = MAKE(B32, "selp.b32", number(0), operands[2], available);
    for (uint32_t i = 0; i < count; i++)
        words[i] = may_be_short ? MAKE(B32, "mov.b32", number(0))
                                : builder_register(lowering->builder, TYPE_B32);
    for (uint32_t i = 0; may_be_short && i < count; i++) {
        only_if(lowering, instruction, "gt", available, number(4L * i + 3));
        ADD("ld.global.b32", words[i],
            address_of(lowering, *operands[1].parts, operands[1].value + 4L * i));
    }
    lowering->model.guard = instruction->guard;
    lowering->model.guard_negated = instruction->guard_negated;
    if (!may_be_short)
        ADD(NAMED("ld.global.%s", shape),
            count == 1 ? words[0] : gathered(lowering, OPERAND_VECTOR, words, count), operands[1]);
    store_async(lowering, NAMED("st.shared.%s", shape), operands[0],
                count == 1 ? words[0] : gathered(lowering, OPERAND_VECTOR, words, count));
    for (uint32_t size = 2; size && may_be_short && !is_flag; size /= 2)
        copy_tail(lowering, instruction, available, size);
    return true;
}

static operand new_label(struct lowering *lowering) {
    PUSH(lowering->builder->pool, lowering->builder->kernel->labels, 0);
    return (operand){.kind = OPERAND_LABEL,
                     .index = (uint32_t)lowering->builder->kernel->labels.count - 1};
}

static void place_label(struct lowering *lowering, operand label) {
    lowering->builder->kernel->labels.items[label.index] = (uint32_t)lowering->builder->code.count;
    ADD("", label);
    LAST(lowering->builder->code).opcode = OP_LABEL;
}

static void branch_if(struct lowering *lowering, operand label, uint32_t guard, bool is_negated) {
    ADD("bra", label);
    LAST(lowering->builder->code).guard = guard;
    LAST(lowering->builder->code).guard_negated = is_negated;
}

/* cp.async.bulk from global to shared memory, which is what cuda::memcpy_async gives on sm_90. The
 * thread makes the copy at once, in a loop, and then tells the mbarrier. */
bool lower_bulk_copy(struct lowering *lowering, const struct ptx_instruction *instruction) {
    const operand *operands = instruction->operands;
    if (strncmp(instruction->mnemonic,
                "cp.async.bulk.shared::", strlen("cp.async.bulk.shared::")) != 0 ||
        !strstr(instruction->mnemonic, ".global.mbarrier") ||
        strstr(instruction->mnemonic, "multicast") || !is_pointer(instruction, 0) ||
        !is_pointer(instruction, 1) || !is_pointer(instruction, 3))
        return false;
    operand again = new_label(lowering), end = new_label(lowering), words[4];
    lowering->model.guard = NONE;
    if (instruction->guard != NONE)
        branch_if(lowering, end, instruction->guard, !instruction->guard_negated);
    operand done = MAKE(B32, "mov.u32", number(0));
    branch_if(lowering, end, MAKE(PRED, "setp.eq.u32", done, operands[2]).index, false);
    place_label(lowering, again);
    for (size_t i = 0; i < COUNT_OF(words); i++)
        words[i] = builder_register(lowering->builder, TYPE_B32);
    operand source = advanced(lowering, *operands[1].parts, done, 1),
            target = advanced(lowering, *operands[0].parts, done, 1);
    ADD("ld.global.v4.b32", gathered(lowering, OPERAND_VECTOR, words, 4),
        address_of(lowering, source, operands[1].value));
    store_async(lowering, "st.shared.v4.b32", address_of(lowering, target, operands[0].value),
                gathered(lowering, OPERAND_VECTOR, words, 4));
    ADD("add.s32", done, done, number(16));
    branch_if(lowering, again, MAKE(PRED, "setp.lt.u32", done, operands[2]).index, false);
    add(lowering, "membar.cta", operands, 0);
    ADD("mbarrier.complete_tx.relaxed.cta.shared.b64", operands[3], operands[2]);
    place_label(lowering, end);
    return true;
}

/* The notation in which instructions are spelled out, for lower.c and its two parts. */
#ifndef PTX_LOWERING_H
#define PTX_LOWERING_H

#include "ptx/lower.h"

typedef struct ptx_operand operand;

struct lowering {
    struct ptx_builder *builder;
    struct ptx_instruction model; /* gives each new instruction its place and guard */
    const char *space;            /* ".shared", or "" */
};

static inline operand number(int64_t value) {
    return (operand){.kind = OPERAND_INTEGER, .value = value};
}

static inline void add(struct lowering *lowering, const char *mnemonic, const operand *operands,
                       size_t count) {
    struct ptx_instruction added = lowering->model;
    ptx_decode_mnemonic(&added, mnemonic);
    added.operands = pool_copy(lowering->builder->pool, operands, count * sizeof *operands);
    added.operand_count = (uint32_t)count;
    PUSH(lowering->builder->pool, lowering->builder->code, added);
}

static inline operand make(struct lowering *lowering, enum type type, const char *mnemonic,
                           operand *operands, size_t count) {
    operands[0] = builder_register(lowering->builder, type);
    add(lowering, mnemonic, operands, count);
    return operands[0];
}

#define ADD(mnemonic, ...)                                                                         \
    add(lowering, mnemonic, (operand[]){__VA_ARGS__}, COUNT_OF(((operand[]){__VA_ARGS__})))
/* The same, into a new register of a type. */
#define MAKE(type, mnemonic, ...)                                                                  \
    make(lowering, TYPE_##type, mnemonic, (operand[]){{0}, __VA_ARGS__},                           \
         1 + COUNT_OF(((operand[]){__VA_ARGS__})))
#define NAMED(...) pool_format(lowering->builder->pool, __VA_ARGS__)

static inline operand gathered(struct lowering *lowering, enum ptx_operand_kind kind,
                               const operand *parts, uint32_t count) {
    return (operand){.kind = kind,
                     .count = count,
                     .parts = pool_copy(lowering->builder->pool, parts, count * sizeof *parts)};
}

static inline operand address_of(struct lowering *lowering, operand base, int64_t offset) {
    operand address = gathered(lowering, OPERAND_ADDRESS, &base, 1);
    address.value = offset;
    return address;
}

static inline bool is_wide(const struct lowering *lowering, operand base) {
    return type_size(lowering->builder->registers.items[base.index].type) == 8;
}

static inline bool is_pointer(const struct ptx_instruction *instruction, uint32_t index) {
    return index < instruction->operand_count &&
           instruction->operands[index].kind == OPERAND_ADDRESS &&
           instruction->operands[index].parts->kind == OPERAND_REGISTER;
}

/* base + index * size */
static inline operand advanced(struct lowering *lowering, operand base, operand index,
                               uint32_t size) {
    return is_wide(lowering, base) ? MAKE(B64, "mad.wide.s32", index, number(size), base)
                                   : MAKE(B32, "mad.lo.s32", index, number(size), base);
}

/* lower_matrices.c, lower_copies.c. Each is false for a form that it doesn't know. */
bool lower_fragment(struct lowering *lowering, const struct ptx_instruction *instruction);
bool lower_rows(struct lowering *lowering, const struct ptx_instruction *instruction);
bool lower_copy(struct lowering *lowering, const struct ptx_instruction *instruction);
bool lower_bulk_copy(struct lowering *lowering, const struct ptx_instruction *instruction);

#endif

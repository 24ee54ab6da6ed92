#include "ptx/lower.h"

#include "ptx/matrix.h"
#include <string.h>

typedef struct ptx_operand operand;

struct lowering {
    struct ptx_builder *builder;
    struct ptx_instruction model; /* gives each new instruction its place and guard */
    const char *space;            /* ".shared", or "" */
};

operand builder_register(struct ptx_builder *builder, enum type type) {
    PUSH(builder->pool, builder->registers, {"", type});
    return (operand){.kind = OPERAND_REGISTER, .index = (uint32_t)builder->registers.count - 1};
}

static operand number(int64_t value) {
    return (operand){.kind = OPERAND_INTEGER, .value = value};
}

static void add(struct lowering *lowering, const char *mnemonic, const operand *operands,
                size_t count) {
    struct ptx_instruction added = lowering->model;
    ptx_decode_mnemonic(&added, mnemonic);
    added.operands = pool_copy(lowering->builder->pool, operands, count * sizeof *operands);
    added.operand_count = (uint32_t)count;
    PUSH(lowering->builder->pool, lowering->builder->code, added);
}

static operand make(struct lowering *lowering, enum type type, const char *mnemonic,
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

static operand gathered(struct lowering *lowering, enum ptx_operand_kind kind, const operand *parts,
                        uint32_t count) {
    return (operand){.kind = kind,
                     .count = count,
                     .parts = pool_copy(lowering->builder->pool, parts, count * sizeof *parts)};
}

static operand address_of(struct lowering *lowering, operand base, int64_t offset) {
    operand address = gathered(lowering, OPERAND_ADDRESS, &base, 1);
    address.value = offset;
    return address;
}

static bool is_wide(const struct lowering *lowering, operand base) {
    return type_size(lowering->builder->registers.items[base.index].type) == 8;
}

static bool is_pointer(const struct ptx_instruction *instruction, uint32_t index) {
    return index < instruction->operand_count &&
           instruction->operands[index].kind == OPERAND_ADDRESS &&
           instruction->operands[index].parts->kind == OPERAND_REGISTER;
}

/* base + index * size */
static operand advanced(struct lowering *lowering, operand base, operand index, uint32_t size) {
    return is_wide(lowering, base) ? MAKE(B64, "mad.wide.s32", index, number(size), base)
                                   : MAKE(B32, "mad.lo.s32", index, number(size), base);
}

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
static bool lower_fragment(struct lowering *lowering, const struct ptx_instruction *instruction) {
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
static bool lower_rows(struct lowering *lowering, const struct ptx_instruction *instruction) {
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
static bool lower_copy(struct lowering *lowering, const struct ptx_instruction *instruction) {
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
    PUSH(lowering->builder->pool, *lowering->builder->labels, 0);
    return (operand){.kind = OPERAND_LABEL,
                     .index = (uint32_t)lowering->builder->labels->count - 1};
}

static void place_label(struct lowering *lowering, operand label) {
    lowering->builder->labels->items[label.index] = (uint32_t)lowering->builder->code.count;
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
static bool lower_bulk_copy(struct lowering *lowering, const struct ptx_instruction *instruction) {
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

bool ptx_lower(struct ptx_builder *builder, struct ptx_instruction *instruction) {
    struct lowering lowering = {builder, *instruction,
                                instruction->space == SPACE_SHARED   ? ".shared"
                                : instruction->space == SPACE_GLOBAL ? ".global"
                                                                     : ""};
    lowering.model.written_as = instruction->mnemonic;
    switch (instruction->opcode) {
    case OP_WMMA_LOAD:
    case OP_WMMA_STORE: return builder->knows_wmma && lower_fragment(&lowering, instruction);
    case OP_LDMATRIX:
    case OP_STMATRIX: return lower_rows(&lowering, instruction);
    case OP_COPY_ASYNC: return lower_copy(&lowering, instruction);
    case OP_COPY_BULK:
        return !builder->reaches_other_blocks && lower_bulk_copy(&lowering, instruction);
    case OP_WMMA_MMA:
    case OP_MMA:
        if (!matrix_is_known(instruction) ||
            (instruction->opcode == OP_WMMA_MMA && !builder->knows_wmma))
            instruction->opcode = OP_MMA_OTHER;
        return false;
    default: return false;
    }
}

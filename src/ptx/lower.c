#include "ptx/lower.h"

#include "ptx/lowering.h"
#include "ptx/matrix.h"

operand builder_register(struct ptx_builder *builder, enum type type) {
    PUSH(builder->pool, builder->registers, {"", type});
    return (operand){.kind = OPERAND_REGISTER, .index = (uint32_t)builder->registers.count - 1};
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
        return !builder->kernel->reaches_other_blocks && lower_bulk_copy(&lowering, instruction);
    case OP_WMMA_MMA:
    case OP_MMA:
        if (!matrix_is_known(instruction) ||
            (instruction->opcode == OP_WMMA_MMA && !builder->knows_wmma))
            instruction->opcode = OP_MMA_OTHER;
        return false;
    default: return false;
    }
}

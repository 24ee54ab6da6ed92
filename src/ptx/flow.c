/* Basic blocks and control dependence. */
#include "ptx/facts.h"

/* The sites that a branch may jump to. */
static index_list branch_targets(struct pool *pool, const struct ptx_kernel *kernel,
                                 const struct ptx_instruction *branch) {
    index_list targets = {0};
    if (ptx_effect(branch) != EFFECT_BRANCH)
        return targets;
    uint32_t site = kernel->labels.items[branch->operands[branch->operand_count - 1].index];
    const struct ptx_instruction *table = &kernel->code.items[site];
    if (branch->opcode == OP_BRA)
        PUSH(pool, targets, site);
    else
        for (uint32_t i = 1; i < table->operand_count; i++)
            PUSH(pool, targets, kernel->labels.items[table->operands[i].index]);
    return targets;
}

static bool ends_block(const struct ptx_instruction *instruction) {
    return ptx_effect(instruction) == EFFECT_BRANCH || ptx_effect(instruction) == EFFECT_LEAVE;
}

static void find_blocks(struct pool *pool, struct ptx_facts *facts) {
    const struct ptx_kernel *kernel = facts->kernel;
    facts->is_target = NEW(pool, bool, kernel->code.count);
    facts->block_of = NEW(pool, uint32_t, kernel->code.count);
    EACH(instruction, kernel->code) {
        index_list targets = branch_targets(pool, kernel, instruction);
        EACH(target, targets)
            facts->is_target[*target] = true;
    }
    for (uint32_t site = 0; site < kernel->code.count; site++) {
        if (!site || facts->is_target[site] || ends_block(&kernel->code.items[site - 1]))
            PUSH(pool, facts->blocks, {.first = site});
        LAST(facts->blocks).end = site + 1;
        facts->block_of[site] = (uint32_t)facts->blocks.count - 1;
    }
    /* One more block, with no sites, stands for having left the function. */
    uint32_t outside = (uint32_t)facts->blocks.count;
    EACH(block, facts->blocks) {
        const struct ptx_instruction *last = &kernel->code.items[block->end - 1];
        block->successors = branch_targets(pool, kernel, last);
        EACH(successor, block->successors)
            *successor = facts->block_of[*successor];
        if (ptx_effect(last) == EFFECT_LEAVE)
            PUSH(pool, block->successors, outside);
        if (!ends_block(last) || last->guard != NONE)
            PUSH(pool, block->successors, facts->block_of[block->end]);
    }
    PUSH(pool, facts->blocks, {0});
}

/* The blocks that can reach the outside, each after the one that it was found from. */
static index_list order_from_outside(struct pool *pool, const struct ptx_facts *facts) {
    uint32_t count = (uint32_t)facts->blocks.count;
    index_list *predecessors = NEW(pool, index_list, count), order = {0};
    for (uint32_t block = 0; block < count; block++)
        EACH(successor, facts->blocks.items[block].successors)
            PUSH(pool, predecessors[*successor], block);
    bool *seen = NEW(pool, bool, count);
    PUSH(pool, order, count - 1);
    for (size_t i = 0; i < order.count; i++) {
        EACH(block, predecessors[order.items[i]]) {
            if (!seen[*block])
                PUSH(pool, order, *block);
            seen[*block] = true;
        }
    }
    return order;
}

/* Each block's nearest post-dominator, by the iteration of Cooper, Harvey and Kennedy. */
static uint32_t *find_joins(struct pool *pool, const struct ptx_facts *facts) {
    index_list order = order_from_outside(pool, facts);
    uint32_t *rank = pool_indices(pool, facts->blocks.count),
             *joins = pool_indices(pool, facts->blocks.count);
    for (uint32_t i = 0; i < order.count; i++)
        rank[order.items[i]] = i;
    joins[order.items[0]] = order.items[0];
    for (bool changed = true; changed;) {
        changed = false;
        for (size_t i = 1; i < order.count; i++) {
            uint32_t block = order.items[i], join = NONE;
            EACH(successor, facts->blocks.items[block].successors) {
                uint32_t other = *successor;
                if (joins[other] == NONE)
                    continue;
                while (join != NONE && join != other) {
                    uint32_t *deeper = rank[join] > rank[other] ? &join : &other;
                    *deeper = joins[*deeper];
                }
                join = other;
            }
            changed |= joins[block] != join;
            joins[block] = join;
        }
    }
    return joins;
}

void ptx_find_flow(struct pool *pool, struct ptx_facts *facts) {
    find_blocks(pool, facts);
    const uint32_t *joins = find_joins(pool, facts);
    for (uint32_t from = 0; from < facts->blocks.count; from++) {
        const struct ptx_block *block = &facts->blocks.items[from];
        if (block->successors.count < 2 || joins[from] == NONE)
            continue;
        EACH(successor, block->successors)
            for (uint32_t on = *successor; on != NONE && on != joins[from]; on = joins[on])
                PUSH(pool, facts->blocks.items[on].deciders,
                     {block->end - 1, successor == block->successors.items});
    }
}

bool *ptx_sites_reaching(struct pool *pool, const struct ptx_facts *facts, const bool *goals) {
    const struct ptx_kernel *kernel = facts->kernel;
    bool *reaches = pool_copy(pool, goals, kernel->code.count), goal_in_callee = false;
    for (uint32_t site = 0; site < kernel->code.count; site++)
        goal_in_callee |= goals[site] && kernel->code.items[site].function;
    for (bool changed = true; changed;) {
        changed = false;
        for (uint32_t site = (uint32_t)kernel->code.count; site--;) {
            const struct ptx_instruction *instruction = &kernel->code.items[site];
            const struct ptx_block *block = &facts->blocks.items[facts->block_of[site]];
            bool found =
                instruction->function || (instruction->opcode == OP_CALL && goal_in_callee);
            if (site + 1 < block->end)
                found |= reaches[site + 1];
            else
                EACH(successor, block->successors)
                    found |= facts->blocks.items[*successor].end &&
                             reaches[facts->blocks.items[*successor].first];
            changed |= found && !reaches[site];
            reaches[site] |= found;
        }
    }
    return reaches;
}

/* The accesses that are the same in every block: made as often, by the same threads, to the same
 * addresses. Most of those to shared memory are, and a lean watch copy checks them in one block.
 *
 * The search goes forward from all that may differ between blocks, through operands, guards and the
 * branches that decide whether a site runs. */
#include "instrument/emitter.h"

struct search {
    const struct ptx_facts *facts;
    bool *register_differs;
    bool *flow_differs; /* for each basic block: which threads run it, or how often */
    bool has_news;
};

static bool is_same_special(const char *name) {
    static const char *const prefixes[] = {"%tid", "%ntid", "%nctaid", "%laneid"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (text_starts_with(name, prefixes[i]))
            return true;
    return false;
}

/* Whether its result follows from its operands and the launch's arguments alone. */
static bool is_pure(const struct ptx_facts *facts, const struct ptx_instruction *instruction) {
    if (ptx_effect(instruction) == EFFECT_LOAD)
        return ptx_argument_offset(facts, instruction) != NONE;

    for (uint32_t i = 0; i < instruction->operand_count; i++) {
        const struct ptx_operand *operand = &instruction->operands[i];
        if (operand->kind == OPERAND_SPECIAL && !is_same_special(operand->name))
            return false;
    }
    return ptx_effect(instruction) == EFFECT_COMPUTE && instruction->opcode != OP_ACTIVEMASK;
}

/* Of its operands, only those with one of `roles` count. */
static bool site_differs(const struct search *search, uint32_t site, const char *roles) {
    const struct ptx_instruction *instruction = &search->facts->kernel->code.items[site];
    if (search->flow_differs[search->facts->block_of[site]] ||
        (instruction->guard != NONE && search->register_differs[instruction->guard]))
        return true;

    uint32_t registers[PTX_MAX_REGISTERS];
    uint32_t count = ptx_registers(instruction, roles, registers);
    for (uint32_t i = 0; i < count; i++)
        if (search->register_differs[registers[i]])
            return true;
    return false;
}

static void mark(struct search *search, bool *differs) {
    search->has_news |= !*differs;
    *differs = true;
}

static void visit_block(struct search *search, uint32_t index) {
    const struct ptx_block *block = &search->facts->blocks.items[index];
    EACH(decider, block->deciders)
        if (site_differs(search, decider->site, "s"))
            mark(search, &search->flow_differs[index]);

    for (uint32_t site = block->first; site < block->end; site++) {
        const struct ptx_instruction *instruction = &search->facts->kernel->code.items[site];
        if (is_pure(search->facts, instruction) && !site_differs(search, site, "sa"))
            continue;

        uint32_t results[PTX_MAX_REGISTERS];
        uint32_t count = ptx_registers(instruction, "d", results);
        for (uint32_t i = 0; i < count; i++)
            mark(search, &search->register_differs[results[i]]);
    }
}

const bool *alike_find_accesses(struct pool *pool, const struct ptx_facts *facts) {
    const struct ptx_kernel *kernel = facts->kernel;
    struct search search = {
        .facts = facts,
        .register_differs = NEW(pool, bool, kernel->registers.count),
        .flow_differs = NEW(pool, bool, facts->blocks.count),
    };
    do {
        search.has_news = false;
        for (uint32_t block = 0; block < facts->blocks.count; block++)
            visit_block(&search, block);
    } while (search.has_news);

    bool *is_alike = NEW(pool, bool, kernel->code.count);
    for (uint32_t site = 0; site < kernel->code.count; site++)
        is_alike[site] =
            ptx_is_access(&kernel->code.items[site]) && !site_differs(&search, site, "a");
    return is_alike;
}

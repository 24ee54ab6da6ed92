/* Cuts a kernel into segments, and gives each logged value a row. */
#include "instrument/plan.h"

#include <string.h>

#include "ring.h"

enum {
    HEADER_ROWS = 1,
    WIDEST_VALUE_ROWS = 2,
    /* A segment that has more rows than this ends at the next site where it may. The rest of the
     * record is room for that site, which may be a matrix instruction with many results. */
    SPLIT_ROWS = RING_LONGEST_RESERVATION / 2,
};

struct planner {
    struct pool *pool;
    struct plan *plan;
    const struct ptx_kernel *kernel;
    uint32_t *latest; /* for each register: the capture that holds its present value, or NONE */

    /* The open segment, which is the plan's last. */
    bool is_open;
    uint32_t first_capture;
    uint16_t rows[LEVEL_ALL + 1]; /* taken so far, at each level */
};

bool plan_waits(const struct ptx_instruction *instruction) {
    switch (ptx_effect(instruction)) {
    case EFFECT_WARP:
    case EFFECT_MATRIX:
    case EFFECT_BARRIER:
    case EFFECT_OPAQUE_WAIT:
    case EFFECT_UNKNOWN: return true;
    default: return false;
    }
}

bool plan_is_fatal(const struct ptx_kernel *kernel, uint32_t site) {
    if (kernel->code.items[site].opcode == OP_TRAP)
        return true;

    const struct ptx_function *callee = ptx_callee(kernel, site);
    return callee && !callee->has_body && !strcmp(callee->name, "__assertfail");
}

uint16_t plan_row(const struct plan *plan, uint32_t site, uint32_t reg, bool is_result) {
    const struct plan_site *planned = &plan->sites[site];
    for (uint32_t i = 0; i < planned->capture_count; i++) {
        const struct plan_capture *capture = &plan->captures.items[planned->first_capture + i];
        if (capture->reg == reg && capture->is_result == is_result)
            return capture->row;
    }
    return 0;
}

/* ---- Segments ---- */

static void open_segment(struct planner *planner, uint32_t site) {
    uint32_t function = planner->kernel->code.items[site].function;
    PUSH(planner->pool, planner->plan->segments,
         {.first = site, .opens_at = site, .function = function});

    planner->is_open = true;
    planner->first_capture = (uint32_t)planner->plan->captures.count;
    planner->rows[LEVEL_ALL] = 0;
    planner->rows[LEVEL_FOCUS] = 0;
}

static void close_segment(struct planner *planner, uint32_t end) {
    if (!planner->is_open)
        return;
    planner->is_open = false;

    struct plan *plan = planner->plan;
    struct plan_segment *segment = &LAST(plan->segments);
    segment->end = end;
    segment->rows = (uint16_t)(HEADER_ROWS + planner->rows[LEVEL_ALL]);
    segment->focus_rows = (uint16_t)(segment->rows + planner->rows[LEVEL_FOCUS]);

    /* Until here each level counted its rows from 0. Those that all warps log come first, so that a
     * record outside the focus is simply shorter. */
    for (size_t i = planner->first_capture; i < plan->captures.count; i++) {
        struct plan_capture *capture = &plan->captures.items[i];
        unsigned first_row = plan->levels[capture->reg] == LEVEL_ALL ? HEADER_ROWS : segment->rows;
        capture->row = (uint16_t)(first_row + capture->row);
    }
}

static unsigned rows_taken(const struct planner *planner) {
    return (unsigned)(HEADER_ROWS + planner->rows[LEVEL_ALL] + planner->rows[LEVEL_FOCUS]);
}

/* A call's arguments are stored just before it, and its results loaded just after. No call to a
 * routine of ours may come between them. */
static bool passes_parameter(const struct planner *planner,
                             const struct ptx_instruction *instruction) {
    if (!ptx_address(instruction) || instruction->space != SPACE_PARAM)
        return false;

    const struct ptx_operand *base = ptx_address(instruction)->parts;
    return base->kind == OPERAND_VARIABLE &&
           !planner->kernel->variables.items[base->index].is_formal;
}

static bool must_start_segment(const struct planner *planner, uint32_t site) {
    if (planner->plan->facts->is_target[site])
        return true;

    const struct ptx_instruction *instruction = &planner->kernel->code.items[site];
    bool is_part_of_call = instruction->opcode == OP_CALL || passes_parameter(planner, instruction);
    return rows_taken(planner) > SPLIT_ROWS && !is_part_of_call;
}

bool plan_ends_segment(const struct ptx_instruction *instruction) {
    switch (ptx_effect(instruction)) {
    case EFFECT_BRANCH:
    case EFFECT_CALL:
    case EFFECT_LEAVE:
    case EFFECT_FENCE:
    case EFFECT_COPY_STEP:
    case EFFECT_SIGNAL: return true;
    default: return ptx_is_strong(instruction);
    }
}

static bool is_unguarded_matrix(const struct ptx_instruction *instruction) {
    return ptx_effect(instruction) == EFFECT_MATRIX && instruction->guard == NONE;
}

/* A warp that has just met at a matrix instruction is still together at the next, and if it has
 * stored nothing since, that meeting orders nothing more. So the two share a record. */
static bool continues_matrix_run(const struct planner *planner, uint32_t site) {
    const struct ptx_instruction *code = planner->kernel->code.items;
    const struct plan_segment *segment = &LAST(planner->plan->segments);
    return segment->first < site && !segment->stores.count &&
           is_unguarded_matrix(&code[segment->first]) && is_unguarded_matrix(&code[site]);
}

/* Whether an instruction at the start of a segment must come before the record is reserved. */
static bool precedes_record(const struct planner *planner,
                            const struct ptx_instruction *instruction) {
    bool loads_call_result =
        ptx_effect(instruction) == EFFECT_LOAD && passes_parameter(planner, instruction);
    return plan_waits(instruction) || loads_call_result || instruction->opcode == OP_LABEL ||
           instruction->opcode == OP_DIRECTIVE;
}

/* ---- Captures ---- */

static void capture_register(struct planner *planner, uint32_t reg, bool is_result) {
    struct plan *plan = planner->plan;
    if (reg == NONE || plan->levels[reg] == LEVEL_NONE)
        return;

    struct plan_capture capture = {.reg = reg, .is_result = is_result};
    uint32_t latest = planner->latest[reg];
    bool is_in_this_record = latest != NONE && latest >= planner->first_capture;

    if (!is_result && is_in_this_record) {
        capture.row = plan->captures.items[latest].row;
    } else {
        /* A slice that needs a value with no row ends there, and says so. */
        unsigned size = type_size(planner->kernel->registers.items[reg].type);
        if (size > sizeof(uint64_t) ||
            rows_taken(planner) + WIDEST_VALUE_ROWS > RING_LONGEST_RESERVATION) {
            planner->latest[reg] = NONE;
            return;
        }

        uint16_t *rows = &planner->rows[plan->levels[reg]];
        capture.row = *rows;
        capture.is_new = true;
        *rows = (uint16_t)(*rows + (size == sizeof(uint64_t) ? WIDEST_VALUE_ROWS : 1));
    }

    planner->latest[reg] = (uint32_t)plan->captures.count;
    PUSH(planner->pool, plan->captures, capture);
}

static void capture_roles(struct planner *planner, const struct ptx_instruction *instruction,
                          const char *roles, bool are_results) {
    uint32_t registers[PTX_MAX_REGISTERS];
    uint32_t count = ptx_registers(instruction, roles, registers);
    for (uint32_t i = 0; i < count; i++)
        capture_register(planner, registers[i], are_results);
}

/* Most operands are found where they were made. Those that the host needs for every instance of an
 * instruction, to order and check the log, are at hand in its own record. */
static void capture_operands(struct planner *planner, const struct ptx_instruction *instruction) {
    if (instruction->opcode != OP_BRA)
        capture_register(planner, instruction->guard, false);

    enum ptx_effect effect = ptx_effect(instruction);
    bool is_control = effect == EFFECT_SIGNAL || effect == EFFECT_WARP ||
                      effect == EFFECT_BARRIER || effect == EFFECT_BRANCH;
    if (instruction->opcode == OP_ST && ptx_is_access(instruction))
        capture_roles(planner, instruction, "a", false);
    else if (is_control || ptx_is_access(instruction))
        capture_roles(planner, instruction, "sa", false);
}

static void capture_results(struct planner *planner, uint32_t site) {
    const struct ptx_instruction *instruction = &planner->kernel->code.items[site];
    if (planner->plan->sites[site].is_derived) {
        planner->latest[instruction->operands[0].index] = NONE;
        return;
    }

    /* An asynchronous product's registers may not be read before its wait. */
    if (instruction->opcode != OP_WGMMA)
        capture_roles(planner, instruction, "d", true);
}

/* ---- Sites ---- */

static void add_to_segment(struct planner *planner, uint32_t site) {
    const struct ptx_instruction *instruction = &planner->kernel->code.items[site];
    struct plan *plan = planner->plan;
    struct plan_segment *segment = &LAST(plan->segments);

    plan->sites[site].segment = (uint32_t)plan->segments.count - 1;

    /* A second product may add to the first one's registers, so those are logged before it. */
    if (segment->opens_at == site && precedes_record(planner, instruction) &&
        !continues_matrix_run(planner, site))
        segment->opens_at++;

    if (ptx_is_access(instruction)) {
        PUSH(planner->pool, segment->accesses, site);
        if (instruction->space != SPACE_SHARED)
            PUSH(planner->pool, segment->unshared, site);
        if (ptx_effect(instruction) != EFFECT_LOAD)
            PUSH(planner->pool, segment->stores, site);
    }
}

static void plan_site(struct planner *planner, uint32_t site) {
    const struct ptx_instruction *instruction = &planner->kernel->code.items[site];
    struct plan *plan = planner->plan;
    struct plan_site *planned = &plan->sites[site];

    if (must_start_segment(planner, site))
        close_segment(planner, site);
    if (!planner->is_open)
        open_segment(planner, site);

    /* A wait has its operands in one segment, and its results in the next. */
    planned->first_capture = (uint32_t)plan->captures.count;
    capture_operands(planner, instruction);
    if (plan_waits(instruction) && !continues_matrix_run(planner, site)) {
        LAST(plan->segments).arrives = true;
        close_segment(planner, site);
        open_segment(planner, site);
    }
    capture_results(planner, site);
    planned->capture_count = (uint32_t)plan->captures.count - planned->first_capture;

    add_to_segment(planner, site);
    if (plan_ends_segment(instruction))
        close_segment(planner, site + 1);
}

/* The host reads these two rows for every access, so it shouldn't have to search for them. */
static void note_guard_and_address_rows(struct plan *plan, uint32_t site) {
    const struct ptx_instruction *instruction = &plan->facts->kernel->code.items[site];
    plan->sites[site].guard_row = plan_row(plan, site, instruction->guard, false);

    if (ptx_is_access(instruction) || ptx_effect(instruction) == EFFECT_SIGNAL) {
        const struct ptx_operand *base = ptx_address(instruction)->parts;
        if (base->kind == OPERAND_REGISTER)
            plan->sites[site].address_row = plan_row(plan, site, base->index, false);
    }
}

void plan_build(struct pool *pool, const struct ptx_facts *facts, const bool *targets,
                struct plan *plan) {
    const struct ptx_kernel *kernel = facts->kernel;
    *plan = (struct plan){
        .facts = facts,
        .key = hash_bytes(targets, kernel->code.count),
        .sites = NEW(pool, struct plan_site, kernel->code.count),
    };
    plan_find_levels(pool, plan, targets);
    plan_find_derived(pool, plan);

    struct planner planner = {
        .pool = pool,
        .plan = plan,
        .kernel = kernel,
        .latest = pool_indices(pool, kernel->registers.count),
    };
    for (uint32_t site = 0; site < kernel->code.count; site++)
        plan_site(&planner, site);

    /* Rows are final only once their segments are closed. */
    for (uint32_t site = 0; site < kernel->code.count; site++)
        note_guard_and_address_rows(plan, site);
    plan_find_stretches(pool, plan, RING_LONGEST_STRETCH);
}

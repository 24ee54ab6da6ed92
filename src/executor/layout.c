/* Where each variable and register lives.
 *
 * Unrolled code has tens of thousands of registers, and most live for a few instructions. Those
 * that stay within one basic block are temporaries, and share rows, which keeps a warp's registers
 * in the cache. The others are "carried", and each has a row to itself. */
#include "executor/program.h"

enum {
    STACK_BYTES = 64 << 10, /* what each thread gets for recursion and alloca */
    DYNAMIC_SHARED_ALIGNMENT = 16,
};

/* Takes some bytes from the end of an area, and returns where they start. */
static uint64_t place_at_end(uint64_t *end, uint64_t size, uint64_t alignment) {
    uint64_t start = memory_align(*end, alignment);
    *end = start + size;
    return start;
}

struct row program_new_row(struct program *program, unsigned size) {
    uint64_t bytes = row_bytes(size);
    uint64_t end = program->register_bytes;
    uint64_t offset = place_at_end(&end, bytes, MIN(bytes, CACHE_LINE));

    program->register_bytes = (uint32_t)end;
    return (struct row){.offset = (uint32_t)offset, .bank = BANK_REGISTERS, .size = (uint8_t)size};
}

static void place_shared_variables(struct program *program) {
    const struct ptx_kernel *kernel = &program->kernel;
    uint64_t end = EXECUTOR_RESERVED_SHARED;
    uint64_t dynamic_alignment = 1;

    for (size_t i = 0; i < kernel->variables.count; i++) {
        const struct ptx_variable *variable = &kernel->variables.items[i];
        if (ptx_is_dynamic_shared(variable)) {
            uint64_t alignment = MAX(variable->alignment, DYNAMIC_SHARED_ALIGNMENT);
            dynamic_alignment = MAX(dynamic_alignment, alignment);
        } else if (variable->space == SPACE_SHARED) {
            program->addresses[i] = place_at_end(&end, variable->size, variable->alignment);
        }
    }

    /* All the dynamic arrays start at one address, after the static ones. */
    uint64_t dynamic_start = memory_align(end, dynamic_alignment);
    program->static_shared = dynamic_start - EXECUTOR_RESERVED_SHARED;
    for (size_t i = 0; i < kernel->variables.count; i++) {
        if (ptx_is_dynamic_shared(&kernel->variables.items[i]))
            program->addresses[i] = dynamic_start;
    }
}

static void place_other_variables(struct executor_module *module, struct program *program) {
    const struct ptx_kernel *kernel = &program->kernel;
    uint64_t *frame_ends = NEW(&module->pool, uint64_t, kernel->functions.count);

    for (size_t i = 0; i < kernel->variables.count; i++) {
        const struct ptx_variable *variable = &kernel->variables.items[i];
        if (variable->space == SPACE_SHARED)
            continue;

        if (variable->space == SPACE_GLOBAL || variable->space == SPACE_CONST) {
            program->addresses[i] = executor_variable(module, variable->name).start;
        } else if (variable->is_formal && variable->function == 0) {
            program->addresses[i] = ARGUMENT_WINDOW - ARGUMENT_TO_GENERIC + variable->offset;
        } else {
            uint64_t *frame_end = &frame_ends[variable->function];
            program->addresses[i] = place_at_end(frame_end, variable->size, variable->alignment);
        }
    }

    /* An absurd size is cut down so that it can't wrap round. Decoding then refuses it. */
    for (size_t i = 0; i < kernel->functions.count; i++) {
        uint64_t end = memory_align(frame_ends[i], CACHE_LINE);
        program->frames[i].saved_at = (uint32_t)MIN(end, WINDOW_SIZE);
    }
}

struct lifetime {
    uint32_t basic_block; /* of its last use, counted from 1; 0 until it is seen */
    uint32_t last_site;
    bool is_carried;
    bool has_row;
};

struct register_allocator {
    struct pool *pool;
    struct program *program;
    struct lifetime *lifetimes; /* for each register */
    struct row *rows;           /* likewise */
};

struct register_list {
    uint32_t items[PTX_MAX_REGISTERS + 1]; /* with room for a guard */
    uint32_t count;
};

/* The roles are those of ptx/opcodes.def. */
static void list_with_guard(const struct ptx_instruction *instruction, const char *roles,
                            struct register_list *list) {
    list->count = ptx_registers(instruction, roles, list->items);
    if (instruction->guard != NONE)
        list->items[list->count++] = instruction->guard;
}

/* `needs_old_value` says whether the use depends on what the register held before. */
static void note_use(struct lifetime *lifetime, uint32_t site, uint32_t basic_block,
                     bool needs_old_value) {
    bool is_first_use = lifetime->basic_block == 0;
    if (is_first_use && needs_old_value)
        lifetime->is_carried = true;
    if (!is_first_use && lifetime->basic_block != basic_block)
        lifetime->is_carried = true;

    lifetime->basic_block = basic_block;
    lifetime->last_site = site;
}

static struct lifetime *find_lifetimes(struct pool *pool, const struct ptx_kernel *kernel) {
    struct lifetime *lifetimes = NEW(pool, struct lifetime, kernel->registers.count);
    struct register_list used;
    uint32_t basic_block = 1;

    for (uint32_t site = 0; site < kernel->code.count; site++) {
        const struct ptx_instruction *instruction = &kernel->code.items[site];
        if (instruction->opcode == OP_LABEL)
            basic_block++;

        list_with_guard(instruction, "sa-", &used);
        for (uint32_t i = 0; i < used.count; i++)
            note_use(&lifetimes[used.items[i]], site, basic_block, true);

        /* A guarded write may leave the old value in place. */
        used.count = ptx_registers(instruction, "d", used.items);
        for (uint32_t i = 0; i < used.count; i++)
            note_use(&lifetimes[used.items[i]], site, basic_block, instruction->guard != NONE);
    }
    return lifetimes;
}

static struct row add_frame_row(struct register_allocator *allocator, struct frame_layout *frame,
                                unsigned size) {
    struct row row = program_new_row(allocator->program, size);
    PUSH(allocator->pool, frame->rows, row);
    return row;
}

static unsigned register_size(const struct register_allocator *allocator, uint32_t reg) {
    return row_size_for(allocator->program->kernel.registers.items[reg].type);
}

static void place_carried_registers(struct register_allocator *allocator,
                                    const struct ptx_function *function,
                                    struct frame_layout *frame) {
    for (uint32_t reg = function->first_register; reg < function->end_register; reg++) {
        if (!allocator->lifetimes[reg].is_carried)
            continue;
        allocator->rows[reg] = add_frame_row(allocator, frame, register_size(allocator, reg));
        allocator->lifetimes[reg].has_row = true;
    }
    frame->carried_rows = frame->rows.count;
}

/* A temporary takes a free row at its first use, and gives it back after its last. */
static void place_temporaries(struct register_allocator *allocator,
                              const struct ptx_function *function, struct frame_layout *frame) {
    VECTOR(struct row) free_rows[WIDEST_SIZE + 1] = {0}; /* by size */
    struct register_list used;

    for (uint32_t site = function->first; site < function->end; site++) {
        list_with_guard(&allocator->program->kernel.code.items[site], "dsa-", &used);

        for (uint32_t i = 0; i < used.count; i++) {
            uint32_t reg = used.items[i];
            if (allocator->lifetimes[reg].has_row)
                continue;

            unsigned size = register_size(allocator, reg);
            if (free_rows[size].count)
                allocator->rows[reg] = free_rows[size].items[--free_rows[size].count];
            else
                allocator->rows[reg] = add_frame_row(allocator, frame, size);
            allocator->lifetimes[reg].has_row = true;
        }

        for (uint32_t i = 0; i < used.count; i++) {
            struct lifetime *lifetime = &allocator->lifetimes[used.items[i]];
            if (lifetime->is_carried || lifetime->last_site != site)
                continue;

            struct row row = allocator->rows[used.items[i]];
            PUSH(allocator->pool, free_rows[row.size], row);
            /* The instruction may name the register twice, and its row must be freed once. */
            lifetime->last_site = NONE;
        }
    }
}

static void lay_out_frame(struct register_allocator *allocator, const struct ptx_function *function,
                          struct frame_layout *frame) {
    place_carried_registers(allocator, function, frame);
    frame->frame = add_frame_row(allocator, frame, sizeof(uint64_t));
    frame->caller = add_frame_row(allocator, frame, sizeof(uint32_t));
    for (uint32_t site = function->first; site < function->end; site++)
        if (ptx_works_stack(&allocator->program->kernel.code.items[site]))
            frame->has_alloca = true;
    if (frame->has_alloca)
        frame->taken = add_frame_row(allocator, frame, sizeof(uint64_t));
    place_temporaries(allocator, function, frame);

    frame->is_recursive = function->is_recursive;
    frame->is_routine = text_starts_with(function->name, "__tt_");
    frame->reports_fault = text_starts_with(function->name, "__tt_fault");
    frame->polls_for_abort = !strcmp(function->name, "__tt_poll");
    frame->size = frame->saved_at;
    if (frame->is_recursive)
        frame->size += (uint32_t)memory_align(frame->rows.count * sizeof(uint64_t), CACHE_LINE);
}

/* Without recursion or alloca, no thread can need more than one frame of each function. */
static uint32_t count_local_bytes(const struct program *program) {
    uint64_t bytes = FIRST_FRAME;
    bool needs_stack = false;

    for (size_t i = 0; i < program->kernel.functions.count; i++) {
        bytes += program->frames[i].size;
        if (program->frames[i].is_recursive || program->frames[i].has_alloca)
            needs_stack = true;
    }

    if (needs_stack)
        bytes += STACK_BYTES;
    return (uint32_t)MIN(bytes, WINDOW_SIZE);
}

struct row *program_lay_out(struct executor_module *module, struct program *program) {
    struct pool *pool = &module->pool;
    const struct ptx_kernel *kernel = &program->kernel;

    program->frames = NEW(pool, struct frame_layout, kernel->functions.count);
    program->addresses = NEW(pool, uint64_t, kernel->variables.count);
    place_shared_variables(program);
    place_other_variables(module, program);

    struct register_allocator allocator = {
        .pool = pool,
        .program = program,
        .lifetimes = find_lifetimes(pool, kernel),
        .rows = NEW(pool, struct row, kernel->registers.count),
    };
    for (uint32_t reg = 0; program->is_kept && reg < kernel->registers.count; reg++)
        allocator.lifetimes[reg].is_carried |= program->is_kept[reg];

    /* A kept register that is in no function gets no row from a frame. */
    uint32_t first_loose = 0;
    EACH(function, kernel->functions)
        first_loose = MAX(first_loose, function->end_register);
    for (uint32_t reg = first_loose; reg < kernel->registers.count; reg++) {
        allocator.rows[reg] = program_new_row(program, register_size(&allocator, reg));
        allocator.lifetimes[reg].has_row = true;
    }

    for (size_t i = 0; i < kernel->functions.count; i++)
        lay_out_frame(&allocator, &kernel->functions.items[i], &program->frames[i]);

    program->local_bytes = count_local_bytes(program);
    return allocator.rows;
}

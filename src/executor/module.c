/* Modules: their variables, and their decoded kernels. */
#include "executor/machine.h"

static bool is_in_memory(const struct ptx_variable *variable) {
    return variable->space == SPACE_GLOBAL || variable->space == SPACE_CONST;
}

struct memory_range executor_variable(const struct executor_module *module, const char *name) {
    uint32_t index = map_get_name(&module->ptx.variable_names, name, strlen(name));
    if (index == NONE || !module->addresses[index])
        return (struct memory_range){0};
    return (struct memory_range){module->addresses[index], module->ptx.variables.items[index].size};
}

static void initialise(const struct executor_module *module, const struct ptx_variable *variable,
                       char *bytes) {
    memset(bytes, 0, variable->size);
    if (variable->initial.count)
        memcpy(bytes, variable->initial.items, variable->initial.count);
    EACH(relocation, variable->relocations) {
        uint64_t address =
            executor_variable(module, relocation->symbol).start + (uint64_t)relocation->addend;
        memcpy(bytes + relocation->offset, &address,
               MIN(sizeof address, variable->size - relocation->offset));
    }
}

bool executor_load(struct executor_module *module, struct device_memory *memory, const char *text,
                   enum memory_owner owner, bool fuse, struct failure *failure) {
    *module = (struct executor_module){.memory = memory, .fuse = fuse};
    if (!ptx_scan_module(&module->pool, text, &module->ptx, failure))
        return false;
    const struct ptx_variable *variables = module->ptx.variables.items;
    module->addresses = NEW(&module->pool, uint64_t, module->ptx.variables.count);
    for (size_t i = 0; i < module->ptx.variables.count; i++)
        if (is_in_memory(&variables[i]) &&
            !(module->addresses[i] = memory_allocate(memory, variables[i].size, owner)))
            return FAIL(failure, "no memory for the device variable %s", variables[i].name);
    for (size_t i = 0; i < module->ptx.variables.count; i++)
        if (module->addresses[i])
            initialise(module, &variables[i], (char *)module->addresses[i]);
    return true;
}

void executor_unload(struct executor_module *module) {
    for (size_t i = 0; module->addresses && i < module->ptx.variables.count; i++)
        if (module->addresses[i])
            memory_release(module->memory, module->addresses[i]);
    pool_release(&module->pool);
    *module = (struct executor_module){0};
}

bool executor_decode(struct executor_module *module, const char *name,
                     const struct program **program, struct failure *failure) {
    EACH(known, module->programs) {
        if (!strcmp((*known)->kernel.functions.items[0].name, name)) {
            *program = *known;
            return true;
        }
    }
    struct program *decoded = NEW(&module->pool, struct program, 1);
    decoded->memory = module->memory;
    if (!ptx_parse_kernel(&module->pool, &module->ptx, name, &decoded->kernel, failure))
        return false;
    ptx_normalise(&module->pool, &decoded->kernel, module->fuse, EXECUTOR_ARCHITECTURE);
    if (!program_decode(module, decoded, failure))
        return false;
    PUSH(&module->pool, module->programs, decoded);
    *program = decoded;
    return true;
}

const struct ptx_kernel *executor_kernel(const struct program *program) {
    return &program->kernel;
}

uint64_t executor_static_shared(const struct program *program) {
    return program->static_shared;
}

uint64_t executor_shared_limit(const struct program *program, uint64_t dynamic_bytes) {
    return (EXECUTOR_RESERVED_SHARED + program->static_shared + dynamic_bytes + 127) / 128 * 128;
}

#include "ptx/print.h"

#include <inttypes.h>

static void print_variable_name(struct text *out, const struct ptx_kernel *kernel, uint32_t index) {
    const struct ptx_variable *variable = &kernel->variables.items[index];
    if (variable->function == NONE || variable->initial.count)
        text_add(out, "%s", variable->name);
    else
        text_add(out, "tt_v%u", index);
}

static void print_parts(struct text *out, const struct ptx_kernel *kernel,
                        const struct ptx_operand *operand, const char *open, const char *between,
                        const char *close) {
    text_add(out, "%s", open);
    for (uint32_t i = 0; i < operand->count; i++) {
        text_add(out, "%s", i ? between : "");
        ptx_print_operand(out, kernel, &operand->parts[i]);
        if (!i && operand->value)
            text_add(out, "+%" PRId64, operand->value);
    }
    text_add(out, "%s", close);
}

void ptx_print_operand(struct text *out, const struct ptx_kernel *kernel,
                       const struct ptx_operand *operand) {
    switch (operand->kind) {
    case OPERAND_SINK: text_add(out, "_"); break;
    case OPERAND_REGISTER:
        text_add(out, "%s%%t%u%s", operand->negated ? "!" : "", operand->index,
                 operand->name ? operand->name : "");
        break;
    case OPERAND_INTEGER: text_add(out, "%" PRId64, operand->value); break;
    case OPERAND_FLOAT: text_add(out, "0f%08" PRIX32, (uint32_t)operand->value); break;
    case OPERAND_DOUBLE: text_add(out, "0d%016" PRIX64, (uint64_t)operand->value); break;
    case OPERAND_VARIABLE:
        print_variable_name(out, kernel, operand->index);
        if (operand->value)
            text_add(out, "+%" PRId64, operand->value);
        break;
    case OPERAND_FUNCTION: text_add(out, "%s", kernel->functions.items[operand->index].name); break;
    case OPERAND_LABEL: text_add(out, "$L%u", operand->index); break;
    case OPERAND_SPECIAL: text_add(out, "%s", operand->name); break;
    case OPERAND_ADDRESS: print_parts(out, kernel, operand, "[", ", ", "]"); break;
    case OPERAND_VECTOR: print_parts(out, kernel, operand, "{", ", ", "}"); break;
    case OPERAND_PAIR: print_parts(out, kernel, operand, "", "|", ""); break;
    case OPERAND_LIST: print_parts(out, kernel, operand, "(", ", ", ")"); break;
    }
}

void ptx_print_guard(struct text *out, const struct ptx_instruction *instruction) {
    if (instruction->guard != NONE)
        text_add(out, "@%s%%t%u ", instruction->guard_negated ? "!" : "", instruction->guard);
}

void ptx_print_instruction(struct text *out, const struct ptx_kernel *kernel,
                           const struct ptx_instruction *instruction) {
    bool is_instruction = instruction->opcode == OP_UNKNOWN || instruction->opcode > OP_TARGETS;
    uint32_t first = !is_instruction && instruction->operand_count;
    if (first)
        text_add(out, "$L%u: ", instruction->operands[0].index);
    ptx_print_guard(out, instruction);
    text_add(out, "%s",
             instruction->opcode == OP_TARGETS ? ".branchtargets" : instruction->mnemonic);
    for (uint32_t i = first; i < instruction->operand_count; i++) {
        text_add(out, i > first ? ", " : " ");
        ptx_print_operand(out, kernel, &instruction->operands[i]);
    }
    text_add(out, is_instruction || instruction->opcode == OP_TARGETS ? ";\n" : "\n");
}

static void print_declaration(struct text *out, const struct ptx_kernel *kernel, uint32_t index) {
    const struct ptx_variable *variable = &kernel->variables.items[index];
    if (variable->function == NONE || variable->initial.count) {
        text_add(out, "%s", variable->is_extern ? ".extern " : "");
        text_append(out, variable->declaration, variable->declaration_length);
        return;
    }
    text_add(out, ".%s ", ptx_space_name(variable->space));
    if (variable->is_array || variable->alignment > variable->size)
        text_add(out, ".align %" PRIu64 " ", variable->alignment);
    text_add(out, ".%s tt_v%u", type_name(variable->type), index);
    if (variable->is_array)
        text_add(out, "[%" PRIu64 "]", variable->size / type_size(variable->type));
}

static void print_formals(struct text *out, const struct ptx_kernel *kernel,
                          const index_list *formals) {
    text_add(out, "(");
    EACH(index, *formals) {
        text_add(out, "%s", index == formals->items ? "" : ", ");
        print_declaration(out, kernel, *index);
    }
    text_add(out, ")");
}

static void print_head(struct text *out, const struct ptx_kernel *kernel,
                       const struct ptx_function *function) {
    text_add(out, "%s ",
             function->is_entry   ? ".visible .entry"
             : function->has_body ? ".func"
                                  : ".extern .func");
    if (function->results.count)
        print_formals(out, kernel, &function->results);
    text_add(out, " %s", function->name);
    print_formals(out, kernel, &function->parameters);
    text_add(out, "\n%s", function->directives);
}

static void print_variables(struct text *out, const struct ptx_kernel *kernel, uint32_t function) {
    /* Backward, since a variable comes before those that its initializer names. */
    for (uint32_t n = 0, count = (uint32_t)kernel->variables.count; n < count; n++) {
        uint32_t i = function == NONE ? count - 1 - n : n;
        const struct ptx_variable *variable = &kernel->variables.items[i];
        if (variable->function == function && !variable->is_formal) {
            print_declaration(out, kernel, i);
            text_add(out, ";\n");
        }
    }
}

static void print_function(struct text *out, const struct ptx_kernel *kernel,
                           const struct ptx_printer *printer, uint32_t index) {
    const struct ptx_function *function = &kernel->functions.items[index];
    print_head(out, kernel, function);
    text_add(out, "{\n");
    for (uint32_t i = function->first_register; i < function->end_register; i++)
        text_add(out, ".reg .%s %%t%u;\n", type_name(kernel->registers.items[i].type), i);
    print_variables(out, kernel, index);
    if (printer->body)
        printer->body(printer->context, index);
    else
        for (uint32_t site = function->first; site < function->end; site++)
            ptx_print_instruction(out, kernel, &kernel->code.items[site]);
    text_add(out, "}\n");
}

void ptx_print_kernel(struct text *out, const struct ptx_kernel *kernel,
                      const struct ptx_printer *printer) {
    text_add(out, ".version %s\n.target %s\n.address_size 64\n%s", kernel->module->version,
             kernel->module->target, printer->prelude ? printer->prelude : "");
    EACH(function, kernel->functions) {
        if (!function->is_entry) {
            print_head(out, kernel, function);
            text_add(out, ";\n");
        }
    }
    print_variables(out, kernel, NONE);
    for (uint32_t i = 0; i < kernel->functions.count; i++)
        if (kernel->functions.items[i].has_body)
            print_function(out, kernel, printer, i);
}

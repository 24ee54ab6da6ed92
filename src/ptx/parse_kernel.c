/* The functions of one kernel: their declarations, scopes, labels and instructions. */
#include "ptx/parser.h"

enum { DEEPEST_SCOPE = 256 };

static void bind(struct parser *parser, const char *name, size_t length, struct binding binding) {
    struct pool *pool = parser->lexer.pool;
    *map_name_slot(pool, &parser->scopes.items[parser->scope].names, name, length) =
        (uint32_t)parser->bindings.count;
    PUSH(pool, parser->bindings, binding);
}

static void open_scope(struct parser *parser) {
    PUSH(parser->lexer.pool, parser->scopes, {.parent = parser->scope});
    parser->scope = (uint32_t)parser->scopes.count - 1;
}

/* A label may be used before it is defined, so a scope's labels are bound as it opens. */
static void bind_labels(struct parser *parser) {
    struct lexer ahead = parser->lexer;
    for (size_t depth = 1; depth && ahead.kind != TOKEN_END;) {
        struct lexer word = ahead;
        depth += lexer_is(&ahead, "{");
        depth -= lexer_is(&ahead, "}");
        lexer_next(&ahead);
        if (depth == 1 && word.kind == TOKEN_WORD && lexer_is(&ahead, ":")) {
            bind(parser, word.start, word.length,
                 (struct binding){.kind = OPERAND_LABEL,
                                  .index = (uint32_t)parser->kernel->labels.count});
            PUSH(ahead.pool, parser->kernel->labels, NONE);
        }
    }
}

/* registers = ".reg" type name ("<" integer ">")? ("," name ("<" integer ">")?)* ";" */
static bool parse_registers(struct parser *parser) {
    struct lexer *lexer = &parser->lexer;
    enum type type =
        lexer->start[0] == '.' ? type_by_name(lexer->start + 1, lexer->length - 1) : TYPE_NONE;
    if (!type)
        return lexer_refuse(lexer, "a scalar type for a register");
    lexer_next(lexer);
    do {
        struct lexer name = *lexer;
        int64_t count = 0;
        if (name.kind != TOKEN_WORD)
            return lexer_refuse(lexer, "a register's name");
        lexer_next(lexer);
        if (lexer_accept(lexer, "<") &&
            (!lexer_integer(lexer, &count) || !lexer_expect(lexer, ">")))
            return false;
        bind(parser, name.start, name.length,
             (struct binding){.kind = OPERAND_REGISTER, .count = (uint32_t)count, .type = type});
    } while (lexer_accept(lexer, ","));
    return lexer_expect(lexer, ";");
}

static bool parse_variable(struct parser *parser, bool is_formal) {
    struct ptx_variable variable = {.function = parser->function, .is_formal = is_formal};
    if (!ptx_parse_variable(&parser->lexer, &variable))
        return false;
    bind(parser, variable.name, strlen(variable.name),
         (struct binding){.kind = OPERAND_VARIABLE,
                          .index = (uint32_t)parser->kernel->variables.count});
    PUSH(parser->lexer.pool, parser->kernel->variables, variable);
    return true;
}

bool ptx_is_library_path(const char *path) {
    return strstr(path, "/bin/../") ||
           (strstr(path, "/targets/") && strstr(path, "-linux/include/")) ||
           (strstr(path, "/cuda") && strstr(path, "/include/") &&
            text_starts_with(path, "/usr/")) ||
           strstr(path, "-packages/") || text_starts_with(path, "/usr/include/") ||
           text_starts_with(path, "/usr/lib/") || !strcmp(text_base_name(path), "tigertail.h");
}

static bool parse_position(struct lexer *lexer, struct ptx_place *place) {
    int64_t file, line, column;
    if (!lexer_integer(lexer, &file) || !lexer_integer(lexer, &line) ||
        !lexer_integer(lexer, &column))
        return false;
    *place = (struct ptx_place){
        .file = (uint32_t)file, .line = (uint32_t)line, .column = (uint32_t)column};
    return true;
}

static uint32_t *inlined_slot(struct parser *parser, struct ptx_place place) {
    return map_slot(parser->lexer.pool, &parser->inlined, place.file,
                    (uint64_t)place.line << 32 | place.column);
}

/* location = ".loc" position ("," "function_name" label "," "inlined_at" position)?
 * Code from a library's header takes the place of the user's call. Deeper inlining is written as a
 * chain of .loc lines, the outermost first. */
static bool parse_location(struct parser *parser) {
    struct lexer *lexer = &parser->lexer;
    struct ptx_place written = {0}, caller = {0};
    if (!parse_position(lexer, &written))
        return false;
    struct ptx_place place = written;
    place.in_library = ptx_is_library_path(ptx_file_path(parser->kernel->module, written.file));
    if (lexer_accept(lexer, ",")) {
        while (lexer->kind != TOKEN_END && !lexer_accept(lexer, "inlined_at"))
            lexer_next(lexer);
        if (!parse_position(lexer, &caller))
            return false;
        uint32_t known = *inlined_slot(parser, caller);
        caller = known == NONE ? caller : parser->places.items[known];
        if (place.in_library) {
            place = caller;
            place.in_library = true;
        } else {
            place.call_file = caller.file;
            place.call_line = caller.line;
        }
    }
    *inlined_slot(parser, written) = (uint32_t)parser->places.count;
    PUSH(lexer->pool, parser->places, place);
    if (place.line)
        parser->place = place;
    return true;
}

static struct ptx_instruction new_instruction(const struct parser *parser, enum ptx_opcode opcode) {
    return (struct ptx_instruction){.opcode = opcode,
                                    .mnemonic = "",
                                    .width = 1,
                                    .guard = NONE,
                                    .function = parser->function,
                                    .ptx_line = parser->lexer.line,
                                    .place = parser->place};
}

/* The text from the current token through the next semicolon. */
static const char *take_directive(struct lexer *lexer) {
    const char *start = lexer->start;
    while (lexer->kind != TOKEN_END && !lexer_is(lexer, ";"))
        lexer_next(lexer);
    const char *text =
        pool_string(lexer->pool, start, (size_t)(lexer->start - start) + lexer->length);
    lexer_next(lexer);
    return text;
}

/* label = name ":" (".branchtargets" operands | (".callprototype" | ".calltargets") ... ";")? */
static bool parse_label(struct parser *parser) {
    struct lexer *lexer = &parser->lexer;
    struct ptx_instruction instruction = new_instruction(parser, OP_LABEL);
    struct ptx_operand label = {0};
    if (!parser_name(parser, &label) || !lexer_expect(lexer, ":"))
        return false;
    if (label.kind != OPERAND_LABEL)
        return FAIL(lexer->failure, "PTX line %u: a label's name is taken", lexer->line);
    if (lexer_accept(lexer, ".branchtargets")) {
        instruction.opcode = OP_TARGETS;
        if (!parser_operands(parser, &instruction))
            return false;
    } else if (lexer_is(lexer, ".callprototype") || lexer_is(lexer, ".calltargets")) {
        instruction.opcode = OP_DIRECTIVE;
        instruction.mnemonic = take_directive(lexer);
    }
    struct ptx_operand *operands =
        NEW(lexer->pool, struct ptx_operand, instruction.operand_count + 1);
    operands[0] = label;
    for (uint32_t i = 0; i < instruction.operand_count; i++)
        if ((operands[i + 1] = instruction.operands[i]).kind != OPERAND_LABEL)
            return FAIL(lexer->failure, "PTX line %u: a branch target is not a label", lexer->line);
    instruction.operands = operands;
    instruction.operand_count++;
    parser->kernel->labels.items[label.index] = (uint32_t)parser->kernel->code.count;
    PUSH(lexer->pool, parser->kernel->code, instruction);
    return true;
}

/* instruction = ("@" "!"? name)? mnemonic operands */
static bool parse_instruction(struct parser *parser) {
    struct lexer *lexer = &parser->lexer;
    struct ptx_instruction instruction = new_instruction(parser, OP_UNKNOWN);
    if (lexer_accept(lexer, "@")) {
        struct ptx_operand guard = {0};
        instruction.guard_negated = lexer_accept(lexer, "!");
        if (!parser_name(parser, &guard))
            return false;
        if (guard.kind != OPERAND_REGISTER ||
            parser->kernel->registers.items[guard.index].type != TYPE_PRED)
            return FAIL(lexer->failure, "PTX line %u: a guard is not a predicate", lexer->line);
        instruction.guard = guard.index;
    }
    if (lexer->kind != TOKEN_WORD || lexer->start[0] == '.')
        return lexer_refuse(lexer, "an instruction");
    ptx_decode_mnemonic(&instruction, lexer_take(lexer));
    if (!parser_operands(parser, &instruction) || !parser_check_shape(parser, &instruction))
        return false;
    PUSH(lexer->pool, parser->kernel->code, instruction);
    return true;
}

static bool parse_statement(struct parser *parser) {
    struct lexer *lexer = &parser->lexer;
    if (lexer_accept(lexer, ";"))
        return true;
    if (lexer_accept(lexer, ".reg"))
        return parse_registers(parser);
    if (lexer_accept(lexer, ".loc"))
        return parse_location(parser);
    if (lexer_is(lexer, ".pragma")) {
        struct ptx_instruction pragma = new_instruction(parser, OP_DIRECTIVE);
        pragma.mnemonic = take_directive(lexer);
        PUSH(lexer->pool, parser->kernel->code, pragma);
        return true;
    }
    if (lexer->start[0] == '.')
        return parse_variable(parser, false) && lexer_expect(lexer, ";");
    struct lexer ahead = *lexer;
    lexer_next(&ahead);
    return lexer_is(&ahead, ":") ? parse_label(parser) : parse_instruction(parser);
}

/* block = "{" (statement | block)* "}" */
static bool parse_block(struct parser *parser, int depth) {
    struct lexer *lexer = &parser->lexer;
    if (depth > DEEPEST_SCOPE)
        return FAIL(lexer->failure, "PTX line %u: scopes nest over %d deep", lexer->line,
                    DEEPEST_SCOPE);
    if (!lexer_expect(lexer, "{"))
        return false;
    open_scope(parser);
    bind_labels(parser);
    while (!lexer_accept(lexer, "}"))
        if (lexer_is(lexer, "{") ? !parse_block(parser, depth + 1) : !parse_statement(parser))
            return false;
    parser->scope = parser->scopes.items[parser->scope].parent;
    return true;
}

/* formals = ("(" (variable ("," variable)*)? ")")? */
static bool parse_formals(struct parser *parser, index_list *formals) {
    struct lexer *lexer = &parser->lexer;
    if (!lexer_accept(lexer, "("))
        return true;
    while (!lexer_accept(lexer, ")")) {
        if (formals->count && !lexer_expect(lexer, ","))
            return false;
        PUSH(lexer->pool, *formals, (uint32_t)parser->kernel->variables.count);
        if (!parse_variable(parser, true))
            return false;
    }
    return true;
}

/* function = formals name formals directive* (block | ";") */
static bool parse_function(struct parser *parser) {
    struct lexer *lexer = &parser->lexer;
    struct ptx_kernel *kernel = parser->kernel;
    struct ptx_function function = kernel->functions.items[parser->function];
    lexer_start(lexer, function.start, function.line);
    parser->scope = NONE;
    parser->place = (struct ptx_place){0};
    open_scope(parser);
    if (!parse_formals(parser, &function.results))
        return false;
    lexer_next(lexer);
    if (!parse_formals(parser, &function.parameters))
        return false;
    const char *directives = lexer->start;
    while (lexer->kind != TOKEN_END && !lexer_is(lexer, function.has_body ? "{" : ";"))
        lexer_next(lexer);
    function.directives = pool_string(lexer->pool, directives, (size_t)(lexer->start - directives));

    function.first = (uint32_t)kernel->code.count;
    function.first_register = (uint32_t)kernel->registers.count;
    if (function.has_body && !parse_block(parser, 0))
        return false;
    if (function.has_body &&
        (kernel->code.count == function.first || LAST(kernel->code).guard != NONE ||
         LAST(kernel->code).opcode != OP_RET)) {
        struct ptx_instruction last = new_instruction(parser, OP_RET); /* none runs off its end */
        last.mnemonic = "ret";
        PUSH(lexer->pool, kernel->code, last);
    }
    function.end = (uint32_t)kernel->code.count;
    function.end_register = (uint32_t)kernel->registers.count;
    kernel->functions.items[parser->function] = function;
    return true;
}

static void lay_out_arguments(struct ptx_kernel *kernel) {
    EACH(index, kernel->functions.items[0].parameters) {
        struct ptx_variable *parameter = &kernel->variables.items[*index];
        parameter->offset =
            (kernel->argument_size + parameter->alignment - 1) & ~(parameter->alignment - 1);
        kernel->argument_size = parameter->offset + parameter->size;
    }
}

static bool calls_reach(const struct ptx_kernel *kernel, uint32_t from, uint32_t goal, bool *seen) {
    for (uint32_t site = kernel->functions.items[from].first;
         site < kernel->functions.items[from].end; site++) {
        const struct ptx_function *callee = ptx_callee(kernel, site);
        uint32_t next = callee ? (uint32_t)(callee - kernel->functions.items) : NONE;
        if (!callee || seen[next])
            continue;
        seen[next] = true;
        if (next == goal || calls_reach(kernel, next, goal, seen))
            return true;
    }
    return false;
}

bool ptx_parse_kernel(struct pool *pool, const struct ptx_module *module, const char *name,
                      struct ptx_kernel *kernel, struct failure *failure) {
    uint32_t entry = map_get_name(&module->function_names, name, strlen(name));
    if (entry == NONE || !module->functions.items[entry].has_body)
        return FAIL(failure, "the PTX has no kernel %s", name);
    *kernel = (struct ptx_kernel){.module = module};
    struct parser parser = {.lexer = {.pool = pool, .failure = failure},
                            .kernel = kernel,
                            .variables = pool_indices(pool, module->variables.count),
                            .functions = pool_indices(pool, module->functions.count)};
    parser.functions[entry] = 0;
    PUSH(pool, kernel->functions, module->functions.items[entry]);
    for (; parser.function < kernel->functions.count; parser.function++)
        if (!parse_function(&parser))
            return false;
    EACH(site, kernel->labels)
        if (*site == NONE)
            return FAIL(failure, "the PTX of %s has a stray ':'", name);
    for (uint32_t i = 0; i < kernel->functions.count; i++)
        kernel->functions.items[i].is_recursive =
            calls_reach(kernel, i, i, NEW(pool, bool, kernel->functions.count));
    lay_out_arguments(kernel);
    return true;
}

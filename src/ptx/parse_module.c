/* The top level of a module. Function bodies are only stepped over. */
#include <stdlib.h>

#include "ptx/lexer.h"

/* Passes a bracketed run, starting at its opening mark. */
static bool skip_brackets(struct lexer *lexer, const char *open, const char *close) {
    size_t depth = 0;
    do {
        if (lexer->kind == TOKEN_END)
            return lexer_expect(lexer, close);
        depth += lexer_is(lexer, open);
        depth -= lexer_is(lexer, close);
        lexer_next(lexer);
    } while (depth);
    return true;
}

/* function = (".entry" | ".func") results? name parameters? directive* (body | ";") */
static bool scan_function(struct lexer *lexer, struct ptx_module *module) {
    struct ptx_function function = {.is_entry = lexer_is(lexer, ".entry")};
    lexer_next(lexer);
    function.start = lexer->start;
    function.line = lexer->line;
    if (lexer_is(lexer, "(") && !skip_brackets(lexer, "(", ")"))
        return false;
    if (lexer->kind != TOKEN_WORD)
        return lexer_refuse(lexer, "a function's name");
    function.name = lexer_take(lexer);
    while (lexer->kind != TOKEN_END && !lexer_is(lexer, "{") && !lexer_is(lexer, ";")) {
        if (lexer_accept(lexer, ".pragma"))
            lexer_next(lexer); /* its ; doesn't end the function */
        lexer_next(lexer);
    }
    function.has_body = lexer_is(lexer, "{");
    if (function.has_body ? !skip_brackets(lexer, "{", "}") : !lexer_expect(lexer, ";"))
        return false;

    uint32_t *known =
        map_name_slot(lexer->pool, &module->function_names, function.name, strlen(function.name));
    if (*known == NONE) {
        *known = (uint32_t)module->functions.count;
        PUSH(lexer->pool, module->functions, function);
    } else if (function.has_body) {
        module->functions.items[*known] = function;
    }
    return true;
}

static bool scan_variable(struct lexer *lexer, struct ptx_module *module, bool is_extern) {
    struct ptx_variable variable = {.function = NONE, .is_extern = is_extern};
    if (!ptx_parse_variable(lexer, &variable) || !lexer_expect(lexer, ";"))
        return false;
    uint32_t *known =
        map_name_slot(lexer->pool, &module->variable_names, variable.name, strlen(variable.name));
    if (*known != NONE && is_extern) /* another file of the program defines it */
        return true;
    *known = (uint32_t)module->variables.count;
    PUSH(lexer->pool, module->variables, variable);
    return true;
}

/* The text of a string token, which writes awkward bytes as \" or in octal. */
static const char *unquote(struct lexer *lexer) {
    char *text = pool_allocate(lexer->pool, lexer->length, 1), *out = text;
    for (const char *at = lexer->start + 1, *end = lexer->start + lexer->length - 1; at < end;) {
        if (at[0] == '\\' && strspn(at + 1, "01234567") >= 3) {
            *out++ = (char)((at[1] - '0') << 6 | (at[2] - '0') << 3 | (at[3] - '0'));
            at += 4;
        } else {
            at += *at == '\\';
            *out++ = *at++;
        }
    }
    return text;
}

/* file = ".file" integer string ("," integer)* */
static bool scan_file(struct lexer *lexer, struct ptx_module *module) {
    int64_t number;
    if (!lexer_integer(lexer, &number))
        return false;
    if (lexer->kind != TOKEN_STRING)
        return lexer_refuse(lexer, "a file's name");
    PUSH(lexer->pool, module->files, {(uint32_t)number, unquote(lexer)});
    lexer_skip_line(lexer);
    return true;
}

/* target = ".target" name ("," name)* */
static void scan_target(struct lexer *lexer, struct ptx_module *module) {
    module->target = lexer_take(lexer);
    for (; lexer_accept(lexer, ","); lexer_next(lexer))
        module->is_debug |= lexer_is(lexer, "debug");
}

static bool scan_statement(struct lexer *lexer, struct ptx_module *module) {
    bool is_extern = lexer_accept(lexer, ".extern");
    while (lexer_is(lexer, ".visible") || lexer_is(lexer, ".weak") || lexer_is(lexer, ".common"))
        lexer_next(lexer);
    if (lexer_is(lexer, ".entry") || lexer_is(lexer, ".func"))
        return scan_function(lexer, module);
    if (lexer_is(lexer, ".global") || lexer_is(lexer, ".const") || lexer_is(lexer, ".shared"))
        return scan_variable(lexer, module, is_extern);
    if (lexer_accept(lexer, ".file"))
        return scan_file(lexer, module);
    if (lexer_accept(lexer, ".address_size"))
        return lexer_expect(lexer, "64");
    if (lexer_accept(lexer, ".section")) {
        lexer_next(lexer);
        return lexer_is(lexer, "{") ? skip_brackets(lexer, "{", "}") : lexer_expect(lexer, "{");
    }
    if (lexer_accept(lexer, ".target"))
        scan_target(lexer, module);
    else if (lexer_is(lexer, ".pragma") || lexer_is(lexer, ".alias"))
        lexer_skip_line(lexer);
    else
        return lexer_refuse(lexer, "a function or a variable");
    return true;
}

bool ptx_scan_module(struct pool *pool, const char *text, struct ptx_module *module,
                     struct failure *failure) {
    struct lexer lexer = {.pool = pool, .failure = failure};
    *module = (struct ptx_module){.text = text};
    lexer_start(&lexer, text, 1);
    if (!lexer_expect(&lexer, ".version"))
        return false;
    module->version = lexer_take(&lexer);
    while (lexer.kind != TOKEN_END)
        if (!scan_statement(&lexer, module))
            return false;
    return module->target || FAIL(failure, "the PTX has no .target");
}

const char *ptx_file_path(const struct ptx_module *module, uint32_t number) {
    EACH(file, module->files)
        if (file->number == number)
            return file->path;
    return "";
}

const char *ptx_describe_place(struct pool *pool, const struct ptx_kernel *kernel, uint32_t site) {
    const struct ptx_instruction *instruction = &kernel->code.items[site];
    if (!instruction->place.line)
        return pool_format(pool, "PTX line %u", instruction->ptx_line);
    return pool_format(pool, "%s:%u", ptx_file_path(kernel->module, instruction->place.file),
                       instruction->place.line);
}

int ptx_architecture(const struct ptx_module *module) {
    return (int)strtol(module->target + strcspn(module->target, "0123456789"), NULL, 10);
}

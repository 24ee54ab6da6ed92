/* Declarations of variables and parameters. */
#include "ptx/lexer.h"

#define LARGEST_VARIABLE (1ULL << 40)

static void add_word(struct lexer *lexer, struct ptx_variable *variable, uint64_t bits) {
    for (unsigned i = 0; i < type_size(variable->type); i++, bits >>= 8)
        PUSH(lexer->pool, variable->initial, (uint8_t)bits);
}

/* symbol = (name | "generic" "(" name ")") offset */
static bool parse_symbol(struct lexer *lexer, struct ptx_relocation *relocation) {
    bool wrapped = lexer_accept(lexer, "generic") && lexer_accept(lexer, "(");
    if (lexer->kind != TOKEN_WORD)
        return lexer_refuse(lexer, "a name");
    relocation->symbol = lexer_take(lexer);
    return (!wrapped || lexer_expect(lexer, ")")) && lexer_offset(lexer, &relocation->addend);
}

/* item = literal | symbol | mask "(" symbol ")"
 * A mask picks one byte of an address. The lowest byte's stands for the whole word. */
static bool parse_item(struct lexer *lexer, struct ptx_variable *variable) {
    struct ptx_relocation relocation = {.offset = variable->initial.count};
    struct ptx_operand literal = {0};
    bool is_symbol = lexer->kind == TOKEN_WORD;
    if (is_symbol ? !parse_symbol(lexer, &relocation) : !lexer_literal(lexer, &literal))
        return false;
    if (!is_symbol && lexer_accept(lexer, "(")) {
        if (!parse_symbol(lexer, &relocation) || !lexer_expect(lexer, ")"))
            return false;
        is_symbol = literal.value == 0xff;
    }
    if (is_symbol)
        PUSH(lexer->pool, variable->relocations, relocation);
    add_word(lexer, variable, relocation.symbol ? 0 : ptx_literal_bits(&literal, variable->type));
    return true;
}

/* initializer = item | "{" initializer ("," initializer)* "}" */
static bool parse_initializer(struct lexer *lexer, struct ptx_variable *variable) {
    size_t depth = 0;
    do {
        while (lexer_accept(lexer, "{"))
            depth++;
        if (!lexer_is(lexer, "}") && !parse_item(lexer, variable))
            return false;
        while (depth && lexer_accept(lexer, "}"))
            depth--;
    } while (depth && lexer_accept(lexer, ","));
    return !depth || lexer_refuse(lexer, "'}'");
}

/* attributes = (".align" integer | ".v2" | ".v4" | type | ".ptr" ... | ".attribute" "(" ... ")")*
 */
static bool parse_attributes(struct lexer *lexer, struct ptx_variable *variable, uint64_t *count) {
    for (bool of_pointee = false; lexer->start[0] == '.';) {
        int64_t alignment;
        if (lexer_accept(lexer, ".align")) {
            if (!lexer_integer(lexer, &alignment))
                return false;
            if (alignment < 1 || alignment > 1 << 20 || alignment & (alignment - 1))
                return FAIL(lexer->failure, "PTX line %u: a bad alignment", lexer->line);
            variable->alignment = of_pointee ? variable->alignment : (uint64_t)alignment;
        } else if (lexer_accept(lexer, ".attribute")) {
            while (lexer->kind != TOKEN_END && !lexer_accept(lexer, ")"))
                lexer_next(lexer);
        } else {
            enum type type = type_by_name(lexer->start + 1, lexer->length - 1);
            variable->type = type ? type : variable->type;
            *count = lexer_is(lexer, ".v2") ? 2 : lexer_is(lexer, ".v4") ? 4 : *count;
            of_pointee |= lexer_is(lexer, ".ptr");
            lexer_next(lexer);
        }
    }
    return variable->type || lexer_refuse(lexer, "a type");
}

/* variable = space attributes name ("[" integer? "]")* ("=" initializer)? */
bool ptx_parse_variable(struct lexer *lexer, struct ptx_variable *variable) {
    variable->declaration = lexer->start;
    variable->space = lexer->start[0] == '.'
                          ? ptx_space_by_name(lexer->start + 1, lexer->length - 1)
                          : SPACE_GENERIC;
    if (!variable->space)
        return lexer_refuse(lexer, "a state space such as .param");
    lexer_next(lexer);
    uint64_t count = 1;
    if (!parse_attributes(lexer, variable, &count))
        return false;
    if (lexer->kind != TOKEN_WORD)
        return lexer_refuse(lexer, "a name");
    variable->name = lexer_take(lexer);
    variable->size = count * type_size(variable->type);
    variable->alignment = MAX(variable->alignment, variable->size);
    variable->is_array = count > 1;
    while (lexer_accept(lexer, "[")) {
        int64_t extent = 0;
        if ((!lexer_is(lexer, "]") && !lexer_integer(lexer, &extent)) || !lexer_expect(lexer, "]"))
            return false;
        if (__builtin_mul_overflow(variable->size, extent, &variable->size) ||
            variable->size > LARGEST_VARIABLE)
            return FAIL(lexer->failure, "PTX line %u: %s is too large", lexer->line,
                        variable->name);
        variable->is_array = true;
    }
    if (lexer_accept(lexer, "=") && !parse_initializer(lexer, variable))
        return false;
    variable->size = MAX(variable->size, variable->initial.count);
    variable->declaration_length = (size_t)(lexer->start - variable->declaration);
    return true;
}

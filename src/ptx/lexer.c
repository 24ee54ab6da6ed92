#include "ptx/lexer.h"

#include <stdlib.h>

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static bool is_word_character(char c) {
    return ((c | 32) >= 'a' && (c | 32) <= 'z') || is_digit(c) || c == '_' || c == '$' || c == '.';
}

static const char *skip_space(const char *at, uint32_t *line) {
    for (;;) {
        if (*at == ' ' || (*at >= '\t' && *at <= '\r')) {
            *line += *at++ == '\n';
        } else if (at[0] == '/' && at[1] == '/') {
            at += strcspn(at, "\n");
        } else if (at[0] == '/' && at[1] == '*') {
            for (at += 2; *at && !(at[0] == '*' && at[1] == '/'); at++)
                *line += *at == '\n';
            at += *at ? 2 : 0;
        } else {
            return at;
        }
    }
}

void lexer_next(struct lexer *lexer) {
    const char *start = skip_space(lexer->start + lexer->length, &lexer->line), *at = start;
    if (!*at) {
        lexer->kind = TOKEN_END;
    } else if (*at == '"') {
        lexer->kind = TOKEN_STRING;
        for (at++; *at && *at != '"' && *at != '\n'; at++)
            at += at[0] == '\\' && at[1];
        at += *at == '"';
    } else if (is_digit(*at)) {
        lexer->kind = TOKEN_NUMBER;
        bool decimal = at[0] != '0' || at[1] == '.';
        while (is_word_character(*at) ||
               (decimal && (*at == '-' || *at == '+') && (at[-1] | 32) == 'e'))
            at++;
    } else if (is_word_character(*at) || *at == '%') {
        lexer->kind = TOKEN_WORD;
        /* Directives may run together, as in .ptr.global; a mnemonic keeps its dots. */
        for (at++; (is_word_character(*at) && (*at != '.' || *start != '.')) ||
                   (at[0] == ':' && at[1] == ':');)
            at += *at == ':' ? 2 : 1;
    } else {
        lexer->kind = TOKEN_MARK;
        at++;
    }
    lexer->start = start;
    lexer->length = (size_t)(at - start);
}

void lexer_start(struct lexer *lexer, const char *text, uint32_t line) {
    lexer->start = text;
    lexer->length = 0;
    lexer->line = line;
    lexer_next(lexer);
}

bool lexer_is(const struct lexer *lexer, const char *token) {
    return token[0] == lexer->start[0] && !strncmp(token, lexer->start, lexer->length) &&
           !token[lexer->length];
}

bool lexer_accept(struct lexer *lexer, const char *token) {
    bool found = lexer_is(lexer, token);
    if (found)
        lexer_next(lexer);
    return found;
}

bool lexer_refuse(struct lexer *lexer, const char *wanted) {
    if (lexer->kind == TOKEN_END)
        return FAIL(lexer->failure, "PTX line %u: expected %s, but the text ends", lexer->line,
                    wanted);
    return FAIL(lexer->failure, "PTX line %u: expected %s, not '%.*s'", lexer->line, wanted,
                (int)MIN(lexer->length, 60), lexer->start);
}

bool lexer_expect(struct lexer *lexer, const char *token) {
    return lexer_accept(lexer, token) ||
           lexer_refuse(lexer, pool_format(lexer->pool, "'%s'", token));
}

const char *lexer_take(struct lexer *lexer) {
    const char *copy = pool_string(lexer->pool, lexer->start, lexer->length);
    lexer_next(lexer);
    return copy;
}

void lexer_skip_line(struct lexer *lexer) {
    lexer->length = strcspn(lexer->start, "\n");
    lexer_next(lexer);
}

/* literal = "-"? (integer "U"? | "0f" hex | "0d" hex | decimal fraction) */
bool lexer_literal(struct lexer *lexer, struct ptx_operand *literal) {
    bool negative = lexer_accept(lexer, "-");
    if (lexer->kind != TOKEN_NUMBER)
        return lexer_refuse(lexer, "a number");
    const char *start = lexer->start;
    int prefix = start[0] == '0' && lexer->length > 2 ? start[1] | 32 : 0;
    char *end;
    uint64_t bits;
    if (prefix == 'f' || prefix == 'd') {
        literal->kind = prefix == 'f' ? OPERAND_FLOAT : OPERAND_DOUBLE;
        bits = strtoull(start + 2, &end, 16) ^ (uint64_t)negative << (prefix == 'f' ? 31 : 63);
    } else if (memchr(start, '.', lexer->length)) {
        literal->kind = OPERAND_DOUBLE;
        bits = double_bits(strtod(start, &end)) ^ (uint64_t)negative << 63;
    } else {
        literal->kind = OPERAND_INTEGER;
        bits = prefix == 'b' ? strtoull(start + 2, &end, 2) : strtoull(start, &end, 0);
        bits = negative ? 0 - bits : bits;
        end += *end == 'U';
    }
    if (end != start + lexer->length)
        return lexer_refuse(lexer, "a number");
    literal->value = (int64_t)bits;
    lexer_next(lexer);
    return true;
}

bool lexer_integer(struct lexer *lexer, int64_t *value) {
    struct ptx_operand literal = {0};
    struct lexer before = *lexer;
    if (!lexer_literal(lexer, &literal))
        return false;
    *value = literal.value;
    return literal.kind == OPERAND_INTEGER || lexer_refuse(&before, "an integer");
}

bool lexer_offset(struct lexer *lexer, int64_t *offset) {
    while (lexer_accept(lexer, "+") || lexer_is(lexer, "-")) {
        int64_t step;
        if (!lexer_integer(lexer, &step))
            return false;
        *offset = (int64_t)((uint64_t)*offset + (uint64_t)step);
    }
    return true;
}

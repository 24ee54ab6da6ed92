/* PTX tokens, and the declarations that modules and functions share. */
#ifndef PTX_LEXER_H
#define PTX_LEXER_H

#include "ptx/ptx.h"

/* A word takes in its dots, so that ld.global.f32, .reg and %tid.x are one token each. */
enum token_kind { TOKEN_END, TOKEN_WORD, TOKEN_NUMBER, TOKEN_STRING, TOKEN_MARK };

struct lexer {
    struct pool *pool;
    struct failure *failure;
    enum token_kind kind;
    const char *start; /* the current token */
    size_t length;
    uint32_t line;
};

void lexer_start(struct lexer *lexer, const char *text, uint32_t line);
void lexer_next(struct lexer *lexer);
bool lexer_is(const struct lexer *lexer, const char *token);
bool lexer_accept(struct lexer *lexer, const char *token);
bool lexer_expect(struct lexer *lexer, const char *token);
/* Fails, saying what was wanted in place of the current token. */
bool lexer_refuse(struct lexer *lexer, const char *wanted);
/* A copy of the current token, which it then passes. */
const char *lexer_take(struct lexer *lexer);
void lexer_skip_line(struct lexer *lexer);
bool lexer_literal(struct lexer *lexer, struct ptx_operand *literal);
bool lexer_integer(struct lexer *lexer, int64_t *value);
/* Adds any "+ 4", "+ -4" or "- 4" that follows to `offset`. */
bool lexer_offset(struct lexer *lexer, int64_t *offset);

/* parse_variable.c. It starts at the state space, and stops before the ; , or ) that follows. */
bool ptx_parse_variable(struct lexer *lexer, struct ptx_variable *variable);

#endif

/* The state that the parts of the function parser share. */
#ifndef PTX_PARSER_H
#define PTX_PARSER_H

#include "ptx/lexer.h"

/* A name declared in a scope. With a count, it stands for the registers name0, name1, ... */
struct binding {
    enum ptx_operand_kind kind;
    uint32_t index, count;
    enum type type;
};

struct scope {
    uint32_t parent;
    struct map names; /* to bindings */
};

struct parser {
    struct lexer lexer;
    struct ptx_kernel *kernel;
    uint32_t function, scope;
    VECTOR(struct scope) scopes;
    VECTOR(struct binding) bindings;
    struct map registers;            /* (binding, number) to a register, made on first use */
    uint32_t *variables, *functions; /* the module's, to the kernel's copies */
    struct ptx_place place;
    VECTOR(struct ptx_place) places;
    struct map inlined; /* a .loc, to the place that it last stood for */
};

/* parse_operand.c */
bool parser_operands(struct parser *parser, struct ptx_instruction *instruction);
bool parser_name(struct parser *parser, struct ptx_operand *operand);
/* Refuses an instruction whose operands don't fit its opcode, so that no pass has to look. */
bool parser_check_shape(struct parser *parser, const struct ptx_instruction *instruction);

#endif

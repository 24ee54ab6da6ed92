/* Decodes a mnemonic by the tables of opcodes.def and modifiers.def. */
#include <stdio.h>

#include "ptx/ptx.h"

const struct ptx_opcode_entry ptx_opcodes[OP_COUNT] = {
    [OP_UNKNOWN] = {.name = "", .roles = "ds", .effect = EFFECT_UNKNOWN},
    [OP_LABEL] = {.name = "", .roles = "-", .effect = EFFECT_HINT},
    [OP_DIRECTIVE] = {.name = "", .roles = "-", .effect = EFFECT_HINT},
    [OP_TARGETS] = {.name = "", .roles = "-", .effect = EFFECT_HINT},
#define OPCODE(enumerator, its_name, its_roles, its_effect)                                        \
    [OP_##enumerator] = {.name = its_name, .roles = its_roles, .effect = EFFECT_##its_effect},
#include "ptx/opcodes.def"
#undef OPCODE
};

static const char *const modifier_names[] = {
#define MODIFIER(enumerator, name) name,
#include "ptx/modifiers.def"
#undef MODIFIER
};
_Static_assert(MOD_UNKNOWN < 128, "modifiers are kept in two words");

static const char *const space_names[] = {
    [SPACE_GENERIC] = "generic", [SPACE_GLOBAL] = "global", [SPACE_SHARED] = "shared",
    [SPACE_LOCAL] = "local",     [SPACE_CONST] = "const",   [SPACE_PARAM] = "param",
};

enum { LONGEST_BARRIER = 104 };

const char *ptx_space_name(enum ptx_space space) {
    return space_names[space];
}

enum ptx_space ptx_space_by_name(const char *name, size_t length) {
    for (enum ptx_space space = SPACE_GLOBAL; space <= SPACE_PARAM; space++)
        if (text_is_word(space_names[space], name, length))
            return space;
    return SPACE_GENERIC;
}

/* .ca, .nc, .L2::128B and their like change no value. */
static bool is_cache_hint(const char *word, size_t length) {
    static const char *const hints[] = {"ca", "cg", "cs", "lu", "cv", "wb", "wt", "nc"};
    for (size_t i = 0; i < COUNT_OF(hints); i++)
        if (text_is_word(hints[i], word, length))
            return true;
    return word[0] == 'L' && (word[1] == '1' || word[1] == '2');
}

static bool is_vector_width(const char *word, size_t length) {
    return length == 2 && word[0] == 'v' && strchr("248", word[1]);
}

static enum ptx_modifier modifier_by_name(const char *word, size_t length) {
    for (enum ptx_modifier modifier = 0; modifier < MOD_UNKNOWN; modifier++)
        if (text_is_word(modifier_names[modifier], word, length))
            return modifier;
    return MOD_UNKNOWN;
}

/* Takes in one of the words between a mnemonic's dots. */
static void decode_word(struct ptx_instruction *instruction, const char *word, size_t length) {
    enum type type = type_by_name(word, length);
    if (type != TYPE_NONE) {
        if (instruction->type == TYPE_NONE)
            instruction->type = type;
        instruction->source_type = type;
        return;
    }

    if (text_is_word("shared::cluster", word, length))
        instruction->is_cluster_wide = true;

    /* A space may be qualified, as in shared::cta. */
    enum ptx_space space = ptx_space_by_name(word, strcspn(word, ":."));
    if (space != SPACE_GENERIC) {
        instruction->space = space;
    } else if (is_vector_width(word, length)) {
        instruction->width = (uint32_t)(word[1] - '0');
    } else if (!is_cache_hint(word, length)) {
        enum ptx_modifier modifier = modifier_by_name(word, length);
        instruction->modifiers[modifier / 64] |= 1ULL << modifier % 64;
    }
}

/* barrier is bar without its promise that the warp is converged, and the .cta of either says
 * nothing more. Returns the mnemonic as bar, in `buffer`; any other is returned as it is. */
static const char *respell_barrier(const char *mnemonic, char buffer[LONGEST_BARRIER]) {
    if (!text_starts_with(mnemonic, "barrier.") && !text_starts_with(mnemonic, "bar.cta."))
        return mnemonic;

    const char *rest = strchr(mnemonic, '.');
    if (text_starts_with(rest, ".cta."))
        rest += strlen(".cta");
    snprintf(buffer, LONGEST_BARRIER, "bar%s", rest);
    return buffer;
}

/* The opcode with the longest name that is the mnemonic's first whole words. */
static enum ptx_opcode match_opcode(const char *mnemonic) {
    enum ptx_opcode best = OP_UNKNOWN;
    size_t best_length = 0;
    for (enum ptx_opcode opcode = 0; opcode < OP_COUNT; opcode++) {
        const char *name = ptx_opcodes[opcode].name;
        if (name[0] != mnemonic[0])
            continue;

        size_t length = strlen(name);
        if (length <= best_length || strncmp(name, mnemonic, length) != 0)
            continue;
        if (mnemonic[length] == '.' || mnemonic[length] == '\0') {
            best = opcode;
            best_length = length;
        }
    }
    return best;
}

void ptx_decode_mnemonic(struct ptx_instruction *instruction, const char *mnemonic) {
    instruction->mnemonic = mnemonic;
    instruction->type = TYPE_NONE;
    instruction->source_type = TYPE_NONE;
    instruction->space = SPACE_GENERIC;
    instruction->is_cluster_wide = false;
    instruction->width = 1;
    memset(instruction->modifiers, 0, sizeof instruction->modifiers);

    char buffer[LONGEST_BARRIER];
    const char *spelled = respell_barrier(mnemonic, buffer);
    instruction->opcode = match_opcode(spelled);

    const char *rest = spelled + strlen(ptx_opcodes[instruction->opcode].name);
    for (const char *dot = strchr(rest, '.'); dot; dot = strchr(dot + 1, '.'))
        decode_word(instruction, dot + 1, strcspn(dot + 1, "."));
}

char ptx_role(const struct ptx_instruction *instruction, uint32_t operand) {
    /* An unknown instruction is taken to write its first operand, but never an address's register.
     */
    if (instruction->opcode == OP_UNKNOWN && instruction->operands[operand].kind == OPERAND_ADDRESS)
        return '-';

    const char *roles = ptx_opcodes[instruction->opcode].roles;
    size_t last = strlen(roles) - 1;
    return roles[MIN(operand, last)];
}

/* Finds what the macros of tigertail.h leave in the PTX: tensors' markers, and annotations.
 *
 * Each is a series of movs into registers with agreed names. Nothing reads those registers, so
 * ptxas drops them, and the program's own code is none the slower. */
#include "ptx/facts.h"

#define MARKER_REGISTER "__tt_tensor"           /* followed by a word's number */
#define OPERAND_REGISTER_PREFIX "__tt_operand_" /* followed by a type, such as f32 */
#define LABEL_REGISTER "__tt_label"
#define ASSERTION_REGISTER "__tt_assertion"

#define HEADER_FUNCTION_PREFIX "_ZN9tigertail"

enum { OPERAND_TYPE_LENGTH = 3, MAX_OPERANDS = 64 };

/* The name of the register that a site moves a value into; "" if it does no such thing. */
static const char *moved_register_name(const struct ptx_kernel *kernel, uint32_t site) {
    if (site >= kernel->code.count)
        return "";

    const struct ptx_instruction *move = &kernel->code.items[site];
    if (move->opcode != OP_MOV || move->operands[0].kind != OPERAND_REGISTER)
        return "";
    return kernel->registers.items[move->operands[0].index].name;
}

static bool moves_marker_word(struct pool *pool, const struct ptx_kernel *kernel, uint32_t site,
                              uint32_t word) {
    const char *name = moved_register_name(kernel, site);
    if (!text_starts_with(name, MARKER_REGISTER))
        return false;
    return strcmp(name, pool_format(pool, MARKER_REGISTER "%u", word)) == 0;
}

/* False if what starts at the site is not a whole marker. */
static bool read_marker(struct pool *pool, const struct ptx_facts *facts, uint32_t site,
                        struct ptx_marker *marker) {
    for (uint32_t word = 0; word < MARKER_WORDS; word++)
        if (!moves_marker_word(pool, facts->kernel, site + word, word))
            return false;

    const struct ptx_instruction *moves = &facts->kernel->code.items[site];
    *marker = (struct ptx_marker){
        .name = ptx_string(pool, facts, &moves[MARKER_NAME].operands[1]),
        .is_output = moves[MARKER_IS_OUTPUT].operands[1].value != 0,
        .site = site,
    };
    return marker->name != NULL;
}

bool ptx_find_markers(struct pool *pool, struct ptx_facts *facts, struct failure *failure) {
    const struct ptx_kernel *kernel = facts->kernel;
    for (uint32_t site = 0; site < kernel->code.count; site++) {
        if (!moves_marker_word(pool, kernel, site, 0))
            continue;

        struct ptx_marker marker;
        if (!read_marker(pool, facts, site, &marker))
            return FAIL(
                failure,
                "%s: can't read this tensor's declaration; rebuild with this version's tigertail.h",
                ptx_describe_place(pool, kernel, site));
        PUSH(pool, facts->markers, marker);
    }
    return true;
}

struct annotation_search {
    struct pool *pool;
    struct ptx_facts *facts;

    /* These have an item for each function. An unoptimised build doesn't inline those of the header
     * that move the operands, so a function may leave some to its caller. */
    bool *is_searched;
    ptx_annotation_operands *left_open;
};

/* An annotation's operands come first, and then the mov of its text closes it. */
static void search_function(struct annotation_search *search, uint32_t function) {
    const struct ptx_kernel *kernel = search->facts->kernel;
    const struct ptx_function *searched = &kernel->functions.items[function];
    struct pool *pool = search->pool;
    if (search->is_searched[function])
        return;
    search->is_searched[function] = true;

    ptx_annotation_operands open = {0};
    for (uint32_t site = searched->first; site < searched->end; site++) {
        const struct ptx_function *callee = ptx_callee(kernel, site);
        const char *name = moved_register_name(kernel, site);
        bool is_assertion = strcmp(name, ASSERTION_REGISTER) == 0;

        if (callee && text_starts_with(callee->name, HEADER_FUNCTION_PREFIX)) {
            uint32_t called = (uint32_t)(callee - kernel->functions.items);
            search_function(search, called);
            EACH(operand, search->left_open[called])
                if (open.count < MAX_OPERANDS)
                    PUSH(pool, open, *operand);
        } else if (text_starts_with(name, OPERAND_REGISTER_PREFIX)) {
            const char *type = name + strlen(name) - OPERAND_TYPE_LENGTH;
            PUSH(pool, open, {site, type_by_name(type, OPERAND_TYPE_LENGTH)});
        } else if (is_assertion || strcmp(name, LABEL_REGISTER) == 0) {
            /* A label that is chosen at run time has no text here. */
            const char *text =
                ptx_string(pool, search->facts, &kernel->code.items[site].operands[1]);
            PUSH(pool, search->facts->annotations,
                 {.text = text ? text : "value",
                  .is_assertion = is_assertion,
                  .site = site,
                  .operands = open});
            open = (ptx_annotation_operands){0};
        }
    }
    search->left_open[function] = open;
}

void ptx_find_annotations(struct pool *pool, struct ptx_facts *facts) {
    size_t count = facts->kernel->functions.count;
    struct annotation_search search = {.pool = pool,
                                       .facts = facts,
                                       .is_searched = NEW(pool, bool, count),
                                       .left_open = NEW(pool, ptx_annotation_operands, count)};
    for (uint32_t function = 0; function < count; function++)
        search_function(&search, function);
}

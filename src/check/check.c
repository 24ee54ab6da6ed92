/* The order of the checks, and their budget. */
#include <string.h>

#include "check/checks.h"

static uint64_t moment_key(struct moment moment) {
    return (uint64_t)moment.record << 32 | moment.site;
}

uint32_t inquiry_element(const struct inquiry *inquiry, struct moment moment) {
    return map_get(&inquiry->in_slice, moment_key(moment), moment.lane);
}

struct finding *inquiry_report(struct inquiry *inquiry, const char *kind, uint32_t weight,
                               uint32_t element, const char *message) {
    return trace_add_finding(inquiry->trace,
                             (struct finding){.kind = kind,
                                              .message = message,
                                              .weight = weight,
                                              .launch = inquiry->history->launch->number,
                                              .element = element});
}

void inquiry_place(struct inquiry *inquiry, struct finding *finding, struct moment moment,
                   const char *role) {
    if (moment_exists(moment))
        finding_add_place(inquiry->trace, finding, evidence_site(inquiry->evidence, moment.site),
                          role);
}

struct location inquiry_locate(struct inquiry *inquiry, struct moment access) {
    return objects_locate(&inquiry->evidence->objects, inquiry->history, access,
                          history_access(inquiry->history, access),
                          ptx_access_size(history_instruction(inquiry->history, access)));
}

struct position inquiry_position(const struct inquiry *inquiry, struct moment access,
                                 struct location location) {
    return tensor_position(&inquiry->trace->tensors.items[location.tensor], location.offset,
                           type_size(history_instruction(inquiry->history, access)->type));
}

const char *inquiry_access_text(struct inquiry *inquiry, struct moment access) {
    struct location location = inquiry_locate(inquiry, access);
    if (location.tensor == NONE)
        return pool_format(inquiry->trace->pool, "address 0x%" PRIx64,
                           history_access(inquiry->history, access).address);
    struct position position = inquiry_position(inquiry, access, location);
    return tensor_element_text(inquiry->trace->pool,
                               &inquiry->trace->tensors.items[location.tensor], &position);
}

const char *inquiry_thread_text(const struct inquiry *inquiry, struct moment moment) {
    return trace_thread_text(inquiry->trace, inquiry->history->launch->number,
                             history_block(inquiry->history, moment),
                             history_thread(inquiry->history, moment));
}

const char *inquiry_line_text(const struct inquiry *inquiry, struct moment moment) {
    const struct ptx_instruction *instruction = history_instruction(inquiry->history, moment);
    return instruction->place.line
               ? pool_format(inquiry->trace->pool, "line %u", instruction->place.line)
               : pool_format(inquiry->trace->pool, "PTX line %u", instruction->ptx_line);
}

struct formula inquiry_formula(struct inquiry *inquiry, struct moment access) {
    struct location location = inquiry_locate(inquiry, access);
    const struct tensor *tensor =
        location.tensor == NONE ? NULL : &inquiry->trace->tensors.items[location.tensor];
    if (!tensor)
        location.offset = (int64_t)history_access(inquiry->history, access).address;
    unsigned unit = !tensor        ? 1
                    : tensor->rank ? (unsigned)tensor_element_size(tensor)
                                   : type_size(history_instruction(inquiry->history, access)->type);
    struct formula formula = formula_of_access(inquiry->evidence, access, location, unit);
    formula.text =
        pool_format(inquiry->trace->pool, "%s %s", tensor ? "index" : "address", formula.text);
    return formula;
}

uint64_t inquiry_line_key(const struct inquiry *inquiry, uint32_t site) {
    const struct ptx_place *place = &inquiry->history->kernel->code.items[site].place;
    return place->line ? (uint64_t)(place->file + 1) << 32 | place->line : site;
}

bool inquiry_is_copy(const struct inquiry *inquiry, uint32_t site, uint32_t model) {
    const struct ptx_instruction *code = inquiry->history->kernel->code.items;
    return code[site].opcode == code[model].opcode && ptx_is_access(&code[site]) &&
           inquiry_line_key(inquiry, site) == inquiry_line_key(inquiry, model);
}

uint32_t inquiry_argument(const struct inquiry *inquiry, struct moment access) {
    const struct ptx_origins *origins = ptx_access_origins(inquiry->history->facts, access.site);
    return !origins->unknown && origins->count == 1 && origins->items[0].kind == ORIGIN_ARGUMENT
               ? origins->items[0].index
               : NONE;
}

/* `hashes` has one for each pattern, or 0 until it is needed. */
static uint64_t shared_signature(const struct history *history, uint32_t index, uint64_t *hashes) {
    const struct log_record *record = history_record(history, index);
    uint64_t hash = hash_mix(hash_mix(record->segment, record->stream), record->lanes);
    uint32_t last_row = 0;
    EACH(site, history_segment(history, index)->accesses) {
        const struct plan_site *planned = &history->log->plan->sites[*site];
        if (history->kernel->code.items[*site].space != SPACE_SHARED)
            continue;
        if (planned->guard_row || history->stopped[index])
            hash = hash_mix(hash, history_executed(history, index, *site));
        if (planned->address_row && planned->address_row != last_row) {
            struct log_row row = log_row(history->log, record, planned->address_row);
            if (!hashes[row.pattern])
                hashes[row.pattern] = hash_bytes(&history->log->patterns.items[row.pattern],
                                                 sizeof(struct lane_words));
            hash = hash_mix(hash, hashes[row.pattern] + row.base);
        }
        last_row = planned->address_row;
    }
    return hash;
}

/* Between two barriers, a tiled loop makes the same shared accesses each time round. Checking one
 * such epoch checks them all. */
static void find_repeats(struct inquiry *inquiry) {
    const struct history *history = inquiry->history;
    size_t count = history->log->records.count;
    uint64_t *hashes = NEW(history->pool, uint64_t, history->log->patterns.count);
    uint64_t **signatures = NEW(history->pool, uint64_t *, history->log->blocks.count);
    for (size_t slot = 0; slot < history->log->blocks.count; slot++)
        signatures[slot] = NEW(history->pool, uint64_t, history->blocks[slot].clocks.count);
    for (uint32_t record = 0; record < count; record++)
        signatures[history_slot(history, record)][history->epochs[record]] +=
            shared_signature(history, record, hashes);
    struct map first_epochs = {0};
    inquiry->is_repeat = NEW(history->pool, bool, count);
    for (uint32_t record = 0; record < count; record++) {
        uint32_t slot = history_slot(history, record), epoch = history->epochs[record];
        uint32_t *first = map_slot(history->pool, &first_epochs, slot, signatures[slot][epoch]);
        *first = MIN(*first, epoch);
        inquiry->is_repeat[record] = *first != epoch;
    }
}

static void spend_budget(struct inquiry *inquiry) {
    const struct history *history = inquiry->history;
    uint64_t spent = 0;
    inquiry->checked = inquiry->unchecked = inquiry->record_end = 0;
    for (uint32_t record = 0; record < history->log->records.count; record++) {
        const index_list *accesses = &history_segment(history, record)->accesses;
        uint64_t lanes = history_record(history, record)->lane_count;
        inquiry->record_end += spent < CHECK_BUDGET;
        *(spent < CHECK_BUDGET ? &inquiry->checked : &inquiry->unchecked) +=
            lanes * accesses->count;
        EACH(site, *accesses)
            spent += inquiry_is_repeat(inquiry, record, *site) ? 0 : lanes;
    }
}

void check_launch(struct inquiry *inquiry) {
    struct trace *trace = inquiry->trace = inquiry->evidence->trace;
    inquiry->history = inquiry->evidence->history;
    inquiry->in_slice = (struct map){0};
    check_remarks(inquiry);
    for (uint32_t element = 0; element < trace->elements.count; element++) {
        for (uint32_t i = trace->elements.items[element].first_event;
             i < trace->elements.items[element].end_event; i++) {
            struct moment moment = inquiry->evidence->moments.items[i];
            if (!ptx_is_access(history_instruction(inquiry->history, moment)))
                continue;
            uint32_t *first = map_slot(inquiry->history->pool, &inquiry->in_slice,
                                       moment_key(moment), moment.lane);
            *first = MIN(*first, element);
        }
    }
    find_repeats(inquiry);
    spend_budget(inquiry);
    check_freed(inquiry);
    check_bounds(inquiry);
    check_faults(inquiry);
    check_wraps(inquiry);
    EACH(instruction, inquiry->history->kernel->code)
        if (!inquiry->unknown_order && ptx_effect(instruction) == EFFECT_UNKNOWN &&
            (strstr(instruction->mnemonic, "bar") || strstr(instruction->mnemonic, "cluster")))
            inquiry->unknown_order = instruction->mnemonic;
    if (!inquiry->unknown_order)
        check_races(inquiry);
    check_unwritten(inquiry);
    check_barriers(inquiry);
    check_absences(inquiry);
    check_hang(inquiry);
    note_tiles(inquiry);
}

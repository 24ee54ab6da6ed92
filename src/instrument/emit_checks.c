/* The code before an access: is it safe, and is it watched?
 *
 * Each check builds up %tt_test from a few comparisons. For shared and local memory, that is the
 * verdict. For global memory it only says that the address is not where it usually is, and
 * __tt_check then looks it up. */
#include <inttypes.h>

#include "instrument/emitter.h"
#include "ptx/cluster.h"
#include "ring.h"

/* In a cluster, bits 24 to 27 of a shared address name the block. */
#define WITHOUT_BLOCK_RANK "0xf0ffffff"
/* No block has so much shared memory, and no such address wraps if this is added to it. */
#define BLOCK_WINDOW_BYTES (INT64_C(1) << CLUSTER_RANK_SHIFT)

/* A call to a routine that may end the thread, and so needs its open record in order to complete
 * it. A lean watch copy calls a twin of it, which has less to compile. */
static struct routine_call call_that_may_fault(const struct emitter *emitter, const char *name,
                                               const char *description) {
    if (emitter->result->kind == COPY_LEAN_WATCH)
        return (struct routine_call){.name = pool_format(emitter->pool, "%s_lean", name),
                                     .arguments = {{64, "%tt_address"}, {32, description}}};

    struct routine_call call = {
        .name = name,
        .arguments =
            {{64, "%tt_address"}, {32, description}, {64, "0"}, {32, "0"}, {32, "0"}, {32, "0"}},
    };
    if (emitter->request->plan) {
        call.arguments[2].operand = "%tt_column";
        call.arguments[3].operand = "%tt_tag";
        call.arguments[4].operand = "%tt_rows";
        call.arguments[5].operand = "%tt_path";
    }
    return call;
}

void emit_fault(struct emitter *emitter, uint32_t site) {
    emit_if_guard_fails(emitter, &emitter->kernel->code.items[site], "%tt_test", false);
    EMIT(emitter,
         "mov.u32 %%tt_word, %u;\n"
         "@%%tt_test bra $Ltt_fault;\n",
         site);
}

void emit_fault_handler(struct emitter *emitter) {
    EMIT(emitter, "$Ltt_fault:\n");
    emit_call(emitter, call_that_may_fault(emitter, "fault", "%tt_word"));
    EMIT(emitter, "exit;\n");
}

void emit_address(struct emitter *emitter, const struct ptx_instruction *access) {
    const struct ptx_operand *base = ptx_address(access)->parts;
    int64_t offset = ptx_address(access)->value;

    if (base->kind != OPERAND_REGISTER) {
        EMIT(emitter, "mov.u64 %%tt_address, %" PRId64 ";\n", offset);
    } else if (type_size(emitter->kernel->registers.items[base->index].type) == sizeof(uint64_t)) {
        EMIT(emitter, "add.s64 %%tt_address, %%t%u, %" PRId64 ";\n", base->index, offset);
    } else {
        EMIT(emitter,
             "add.s32 %%tt_low, %%t%u, %d;\n"
             "cvt.u64.u32 %%tt_address, %%tt_low;\n",
             base->index, (int)offset);
        return;
    }
    EMIT(emitter, "cvt.u32.u64 %%tt_low, %%tt_address;\n");
}

/* Also sets %tt_test if the address is not a multiple of the access's size. */
static void emit_alignment_test(struct emitter *emitter, const struct ptx_instruction *access) {
    unsigned size = ptx_access_size(access);
    if (size > 1)
        EMIT(emitter,
             "and.b32 %%tt_word, %%tt_low, %u;\n"
             "setp.ne.or.u32 %%tt_test, %%tt_word, 0, %%tt_test;\n",
             size - 1);
}

/* Also sets %tt_test if the address is that of a block which the cluster doesn't have. */
static void emit_rank_test(struct emitter *emitter) {
    EMIT(emitter,
         "shr.u32 %%tt_word, %%tt_low, %d;\n"
         "{ .reg .b32 %%tt_ranks; mov.u32 %%tt_ranks, %%cluster_nctarank;\n"
         "setp.ge.or.u32 %%tt_test, %%tt_word, %%tt_ranks, %%tt_test; }\n",
         CLUSTER_RANK_SHIFT);
}

/* Sets %tt_test if the `reach` bytes from a shared address are past the end of their block's. */
static void emit_shared_test(struct emitter *emitter, int64_t reach) {
    EMIT(emitter,
         "ld.%s.u32 %%tt_limit, [" INSTRUMENT_TABLE "+%zu];\n"
         "and.b32 %%tt_word, %%tt_low, " WITHOUT_BLOCK_RANK ";\n"
         "add.u32 %%tt_word, %%tt_word, %" PRId64 ";\n"
         "setp.gt.u32 %%tt_test, %%tt_word, %%tt_limit;\n",
         emitter->table_space, TABLE_SHARED_LIMIT * sizeof(uint64_t),
         MIN(reach, BLOCK_WINDOW_BYTES));
}

/* ---- Global and generic accesses ---- */

/* __tt_check can't tell another block's shared memory, so that is checked here. */
static void emit_cluster_check(struct emitter *emitter, uint32_t site) {
    emit_shared_test(emitter, ptx_access_size(&emitter->kernel->code.items[site]));
    emit_rank_test(emitter);
    EMIT(emitter, "isspacep.shared::cluster %%tt_other, %%tt_address;\n"
                  "and.pred %%tt_test, %%tt_test, %%tt_other;\n");
    emit_fault(emitter, site);
}

/* Leaves the address's offset from a range's start in %tt_start, and the range's span in %tt_span.
 * One unsigned comparison of the two then tests both ends. */
static void emit_offset_in_range(struct emitter *emitter, uint32_t start_word) {
    emit_table_load(emitter, "%tt_start", start_word);
    emit_table_load(emitter, "%tt_span", start_word + 1);
    EMIT(emitter, "sub.s64 %%tt_start, %%tt_address, %%tt_start;\n");
}

static bool has_window(const struct instrument_request *request, struct ptx_origin origin) {
    if (origin.kind == ORIGIN_ARGUMENT)
        return request->is_pointer[origin.index];
    return request->is_borrowed[origin.index];
}

/* Sets %tt_test unless the address is in the window of a pointer that it may have come from. */
static void emit_window_test(struct emitter *emitter, uint32_t site, bool is_store) {
    const struct ptx_origins *origins = ptx_access_origins(emitter->request->facts, site);
    unsigned size = ptx_access_size(&emitter->kernel->code.items[site]);

    EMIT(emitter, "mov.pred %%tt_test, 1;\n");
    for (unsigned i = 0; i < origins->count; i++) {
        if (!has_window(emitter->request, origins->items[i]))
            continue;

        struct instrument_window *window = emitter_window(emitter, origins->items[i], is_store);
        if (is_store)
            window->widest_store = MAX(window->widest_store, size);

        emit_offset_in_range(emitter, window->word);
        EMIT(emitter, "setp.ge.and.u64 %%tt_test, %%tt_start, %%tt_span, %%tt_test;\n");
    }
}

/* Clears %tt_test if a generic address is in some state space. */
static void emit_trust_in_space(struct emitter *emitter, const char *space) {
    EMIT(emitter,
         "isspacep.%s %%tt_other, %%tt_address;\n"
         "@%%tt_other mov.pred %%tt_test, 0;\n",
         space);
}

/* __tt_check can't ask about the last two, since sm_60 lacks those forms of isspacep. A kernel that
 * can have such an address is for a target that has them. */
static void emit_generic_tests(struct emitter *emitter, bool is_store) {
    emit_trust_in_space(emitter, "local");
    if (emitter->kernel->reaches_other_blocks)
        emit_trust_in_space(emitter, "shared::cluster");
    if (emitter->has_generic_parameters && !is_store)
        emit_trust_in_space(emitter, "param");
}

/* Widens the range of the thread's global stores. */
static void emit_stored_range_update(struct emitter *emitter, const struct ptx_instruction *store) {
    if (store->space == SPACE_GLOBAL)
        EMIT(emitter, "mov.pred %%tt_other, 1;\n");
    else
        EMIT(emitter, "isspacep.global %%tt_other, %%tt_address;\n");
    emit_if_guard_fails(emitter, store, "%tt_other", false);

    EMIT(emitter, "@%%tt_other min.u64 %%tt_lowest, %%tt_lowest, %%tt_address;\n"
                  "@%%tt_other max.u64 %%tt_highest, %%tt_highest, %%tt_address;\n");
}

/* Also sets %tt_test if a store may be watched. */
static void emit_watch_test(struct emitter *emitter) {
    emit_offset_in_range(emitter, TABLE_WATCH_START);
    EMIT(emitter, "setp.lt.or.u64 %%tt_test, %%tt_start, %%tt_span, %%tt_test;\n");
}

void emit_global_tests(struct emitter *emitter, uint32_t site, const struct ptx_instruction *access,
                       const char *description) {
    bool is_store = ptx_effect(access) != EFFECT_LOAD;

    emit_window_test(emitter, site, is_store);
    if (access->space == SPACE_GENERIC)
        emit_generic_tests(emitter, is_store);
    emit_alignment_test(emitter, access);
    if (is_store) {
        emit_stored_range_update(emitter, access);
        emit_watch_test(emitter);
    }
    emit_if_guard_fails(emitter, access, "%tt_test", false);

    /* Calls are what ptxas spends its time on, so one serves for all that is rare. */
    struct routine_call call = call_that_may_fault(emitter, "check", description);
    call.condition = "%tt_test";
    if (emitter->result->kind != COPY_LEAN_WATCH) {
        call.result_size = sizeof(uint32_t);
        if (is_store)
            call.read_result = "ld.param.b32 %tt_word, [tt_result];\n"
                               "setp.ne.u32 %tt_test, %tt_word, 0;";
    }
    emit_call(emitter, call);
}

static void emit_global_check(struct emitter *emitter, uint32_t site) {
    const struct ptx_instruction *access = &emitter->kernel->code.items[site];
    bool is_store = ptx_effect(access) != EFFECT_LOAD;
    const char *description =
        pool_format(emitter->pool, "%u", PASS_ACCESS(site, ptx_access_size(access), is_store));

    emit_address(emitter, access);
    if (access->space == SPACE_GENERIC && emitter->kernel->reaches_other_blocks)
        emit_cluster_check(emitter, site);

    if (emitter->store_routines[site] == NONE)
        emit_global_tests(emitter, site, access, description);
    else
        emit_store_routine_call(emitter, site, description);
}

/* ---- Shared and local accesses ---- */

/* One check covers an access's neighbours for at most this many sites on. */
enum { MAX_COVERED_SITES = 2048 };

/* Whether an instruction is an access like the first, a whole number of its sizes further on from
 * the same register. */
static bool is_neighbour(const struct ptx_instruction *first, const struct ptx_instruction *other) {
    const struct ptx_operand *address = ptx_address(other);
    if (!address || other->space != first->space || other->guard != NONE ||
        ptx_access_size(other) != ptx_access_size(first))
        return false;

    bool has_same_base = address->parts->kind == OPERAND_REGISTER &&
                         address->parts->index == ptx_address(first)->parts->index;
    int64_t first_offset = ptx_address(first)->value;
    return has_same_base && address->value >= first_offset &&
           (address->value - first_offset) % ptx_access_size(first) == 0;
}

/* The end of the run of code that a thread at a site is sure to go through, with a register
 * unchanged. The site that changes it is the last of the run. */
static uint32_t end_of_run(const struct emitter *emitter, uint32_t site, uint32_t reg) {
    const struct ptx_facts *facts = emitter->request->facts;
    uint32_t end =
        emitter->segment ? emitter->segment->end : facts->blocks.items[facts->block_of[site]].end;

    EACH(definition, facts->definitions[reg])
        if (*definition >= site)
            end = MIN(end, *definition + 1);
    return MIN(end, site + MAX_COVERED_SITES);
}

int64_t emitter_cover_neighbours(const struct emitter *emitter, uint32_t site, bool *is_covered) {
    const struct ptx_instruction *code = emitter->kernel->code.items;
    const struct ptx_operand *address = ptx_address(&code[site]);
    unsigned size = ptx_access_size(&code[site]);
    if (code[site].guard != NONE || address->parts->kind != OPERAND_REGISTER)
        return size;

    int64_t reach = size;
    uint32_t end = end_of_run(emitter, site, address->parts->index);
    for (uint32_t next = site + 1; next < end; next++) {
        if (is_neighbour(&code[site], &code[next])) {
            reach = MAX(reach, ptx_address(&code[next])->value - address->value + size);
            is_covered[next] = true;
        }
    }
    return reach;
}

void emit_checks_entry(struct emitter *emitter) {
    EMIT(emitter,
         "ld.global.u64 %%tt_start, [" INSTRUMENT_STATE "+%zu];\n"
         "setp.eq.u64 %%tt_test, %%tt_start, 0;\n",
         offsetof(struct pass_state, spares_blocks));
    EMIT(emitter, ".reg .pred %%tt_checks_alike;\n"
                  "mov.u32 %%tt_word, 0;\n");
    for (const char *axis = "xyz"; *axis; axis++)
        EMIT(emitter,
             "mov.u32 %%tt_low, %%ctaid.%c;\n"
             "or.b32 %%tt_word, %%tt_word, %%tt_low;\n",
             *axis);
    EMIT(emitter, "setp.eq.or.u32 %%tt_checks_alike, %%tt_word, 0, %%tt_test;\n");
}

static void emit_shared_check(struct emitter *emitter, uint32_t site) {
    const struct ptx_instruction *access = &emitter->kernel->code.items[site];
    int64_t reach = emitter_cover_neighbours(emitter, site, emitter->is_checked);
    bool is_alike = emitter->is_alike && emitter->is_alike[site];
    uint32_t label = is_alike ? emit_skip_unless(emitter, "%tt_checks_alike") : NONE;

    emit_address(emitter, access);
    emit_shared_test(emitter, reach);
    if (access->is_cluster_wide)
        emit_rank_test(emitter);
    emit_alignment_test(emitter, access);
    emit_fault(emitter, site);

    if (is_alike) {
        emit_skip_end(emitter, label);
        emitter->result->can_spare_blocks = true;
    }
}

/* nvcc keeps a function's local arrays in one variable, its depot. Gives that variable if an access
 * is sure to come from its own function's, and otherwise NONE. */
static uint32_t find_own_depot(const struct emitter *emitter, uint32_t site) {
    const struct ptx_origins *origins = ptx_access_origins(emitter->request->facts, site);
    if (origins->unknown || !origins->count)
        return NONE;

    uint32_t index = origins->items[0].index;
    for (unsigned i = 0; i < origins->count; i++)
        if (origins->items[i].kind != ORIGIN_VARIABLE || origins->items[i].index != index)
            return NONE;

    const struct ptx_variable *variable = &emitter->kernel->variables.items[index];
    uint32_t function = emitter->kernel->code.items[site].function;
    return variable->space == SPACE_LOCAL && variable->function == function ? index : NONE;
}

/* A store outside the function's own local arrays could overwrite the pass's spilled registers. */
static void emit_local_check(struct emitter *emitter, uint32_t site) {
    const struct ptx_instruction *access = &emitter->kernel->code.items[site];
    uint32_t depot = find_own_depot(emitter, site);
    if (depot == NONE)
        return;

    int64_t depot_size = (int64_t)emitter->kernel->variables.items[depot].size;
    int64_t last_start = depot_size - emitter_cover_neighbours(emitter, site, emitter->is_checked);

    emit_address(emitter, access);
    EMIT(emitter,
         "mov.u64 %%tt_start, tt_v%u;\n"
         "sub.s64 %%tt_start, %%tt_address, %%tt_start;\n"
         "setp.ge.u64 %%tt_test, %%tt_start, %" PRId64 ";\n",
         depot, MAX(last_start + 1, 0));
    emit_alignment_test(emitter, access);
    emit_fault(emitter, site);
}

void emit_access_checks(struct emitter *emitter, uint32_t site) {
    if (emitter->is_checked[site])
        return;

    switch (emitter->kernel->code.items[site].space) {
    case SPACE_GLOBAL:
    case SPACE_GENERIC: emit_global_check(emitter, site); break;
    case SPACE_SHARED: emit_shared_check(emitter, site); break;
    case SPACE_LOCAL: emit_local_check(emitter, site); break;
    default: break;
    }
}

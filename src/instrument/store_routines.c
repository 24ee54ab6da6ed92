/* A thread that keeps a tile in registers stores it from many sites, all tested alike. In a lean
 * watch copy those tests are most of what ptxas has to compile, and little of what the device has
 * to run. So they go in one function, which each site calls. */
#include "instrument/emitter.h"

enum { FEWEST_CALLERS = 16, MAX_KINDS = 64 };

struct kind {
    uint32_t first; /* site */
    uint32_t count;
};

static bool have_same_tests(const struct ptx_facts *facts, uint32_t a, uint32_t b) {
    const struct ptx_instruction *code = facts->kernel->code.items;
    const struct ptx_origins *ours = ptx_access_origins(facts, a);
    const struct ptx_origins *theirs = ptx_access_origins(facts, b);
    if (code[a].space != code[b].space || ptx_access_size(&code[a]) != ptx_access_size(&code[b]) ||
        ours->count != theirs->count)
        return false;

    for (unsigned i = 0; i < ours->count; i++)
        if (!origins_share_window(ours->items[i], theirs->items[i]))
            return false;
    return true;
}

static void emit_routine(struct emitter *emitter, uint32_t site) {
    EMIT(emitter,
         ".func (.param .align 8 .b8 tt_range[16]) __tt_store_%u(.param .b64 tt_to, "
         ".param .b32 tt_access, .param .b64 tt_lowest, .param .b64 tt_highest)\n{\n",
         site);
    emit_registers(emitter);
    EMIT(emitter, ".reg .b32 %%tt_access;\n"
                  "ld.param.b64 %%tt_address, [tt_to];\n"
                  "ld.param.b32 %%tt_access, [tt_access];\n"
                  "ld.param.b64 %%tt_lowest, [tt_lowest];\n"
                  "ld.param.b64 %%tt_highest, [tt_highest];\n"
                  "cvt.u32.u64 %%tt_low, %%tt_address;\n");

    struct ptx_instruction unguarded = emitter->kernel->code.items[site];
    unguarded.guard = NONE;
    emit_global_tests(emitter, site, &unguarded, "%tt_access");

    EMIT(emitter, "st.param.b64 [tt_range], %%tt_lowest;\n"
                  "st.param.b64 [tt_range+8], %%tt_highest;\n"
                  "ret;\n}\n");
}

static void emit_routines(struct emitter *emitter) {
    const struct ptx_kernel *kernel = emitter->kernel;
    uint32_t *kind_of = pool_indices(emitter->pool, kernel->code.count);
    struct kind kinds[MAX_KINDS];
    uint32_t kind_count = 0;

    for (uint32_t site = 0; site < kernel->code.count; site++) {
        if (!instrument_is_global_store(&kernel->code.items[site]))
            continue;

        uint32_t kind = 0;
        while (kind < kind_count &&
               !have_same_tests(emitter->request->facts, kinds[kind].first, site))
            kind++;
        if (kind == MAX_KINDS)
            continue;
        if (kind == kind_count)
            kinds[kind_count++] = (struct kind){.first = site};

        kind_of[site] = kind;
        if (++kinds[kind].count == FEWEST_CALLERS)
            emit_routine(emitter, kinds[kind].first);
    }

    for (uint32_t site = 0; site < kernel->code.count; site++)
        if (kind_of[site] != NONE && kinds[kind_of[site]].count >= FEWEST_CALLERS)
            emitter->store_routines[site] = kinds[kind_of[site]].first;
}

const char *store_routines_define(struct emitter *emitter) {
    struct text *body = emitter->out;
    struct text routines = {.pool = emitter->pool};

    emitter->out = &routines;
    emit_routines(emitter);
    emitter->out = body;
    return text_string(&routines);
}

void emit_store_routine_call(struct emitter *emitter, uint32_t site, const char *description) {
    const struct ptx_instruction *store = &emitter->kernel->code.items[site];
    struct routine_call call = {
        .name = pool_format(emitter->pool, "store_%u", emitter->store_routines[site]),
        .arguments = {{64, "%tt_address"},
                      {32, description},
                      {64, "%tt_lowest"},
                      {64, "%tt_highest"}},
        .result_size = 2 * sizeof(uint64_t),
        .read_result = "ld.param.b64 %tt_lowest, [tt_result];\n"
                       "ld.param.b64 %tt_highest, [tt_result+8];",
    };

    if (store->guard != NONE) {
        EMIT(emitter, "mov.pred %%tt_test, 1;\n");
        emit_if_guard_fails(emitter, store, "%tt_test", false);
        call.condition = "%tt_test";
    }
    emit_call(emitter, call);
}

#include "instrument/emitter.h"

/* emitter.h says what each of these is for. */
void emit_registers(struct emitter *emitter) {
    EMIT(emitter, ".reg .pred %%tt_test, %%tt_other;\n"
                  ".reg .b16 %%tt_half;\n"
                  ".reg .b32 %%tt_word, %%tt_low, %%tt_limit, %%tt_turns;\n"
                  ".reg .b64 %%tt_address, %%tt_start, %%tt_span, %%tt_lowest, %%tt_highest;\n"
                  "mov.u32 %%tt_turns, 0;\n"
                  "mov.u64 %%tt_lowest, -1;\n"
                  "mov.u64 %%tt_highest, 0;\n");
}

uint32_t emit_skip_unless(struct emitter *emitter, const char *predicate) {
    uint32_t label = emitter->label_count++;
    if (predicate)
        EMIT(emitter, "@!%s bra $Ltt%u;\n", predicate, label);
    return label;
}

void emit_skip_end(struct emitter *emitter, uint32_t label) {
    EMIT(emitter, "$Ltt%u:\n", label);
}

/* Declares and fills the parameters tt_0, tt_1 and so on. Returns how many there are. */
static unsigned emit_arguments(struct emitter *emitter, const struct routine_call *call) {
    unsigned count = 0;
    while (count < MAX_ROUTINE_ARGUMENTS && call->arguments[count].operand) {
        struct routine_argument argument = call->arguments[count];
        EMIT(emitter, ".param .b%u tt_%u; ", argument.bits, count);
        EMIT(emitter, "st.param.b%u [tt_%u], %s;\n", argument.bits, count, argument.operand);
        count++;
    }
    return count;
}

void emit_call(struct emitter *emitter, struct routine_call call) {
    uint32_t label = emit_skip_unless(emitter, call.condition);

    EMIT(emitter, "{\n");
    unsigned count = emit_arguments(emitter, &call);
    if (call.result_size > sizeof(uint64_t))
        EMIT(emitter, ".param .align 8 .b8 tt_result[%u];\n", call.result_size);
    else if (call.result_size)
        EMIT(emitter, ".param .b%u tt_result;\n", 8 * call.result_size);

    EMIT(emitter, "call %s__tt_%s, (", call.result_size ? "(tt_result), " : "", call.name);
    for (unsigned i = 0; i < count; i++)
        EMIT(emitter, "%stt_%u", i ? ", " : "", i);
    EMIT(emitter, ");\n");

    if (call.read_result)
        EMIT(emitter, "%s\n", call.read_result);
    EMIT(emitter, "}\n");

    if (call.condition)
        emit_skip_end(emitter, label);
}

void emit_table_load(struct emitter *emitter, const char *target, uint32_t word) {
    EMIT(emitter, "ld.%s.u64 %s, [" INSTRUMENT_TABLE "+%zu];\n", emitter->table_space, target,
         word * sizeof(uint64_t));
}

void emit_table_test(struct emitter *emitter, uint32_t word) {
    emit_table_load(emitter, "%tt_start", word);
    EMIT(emitter, "setp.ne.u64 %%tt_test, %%tt_start, 0;\n");
}

void emit_if_guard_fails(struct emitter *emitter, const struct ptx_instruction *instruction,
                         const char *predicate, bool value) {
    if (instruction->guard == NONE)
        return;

    const char *opposite = instruction->guard_negated ? "" : "!";
    EMIT(emitter, "@%s%%t%u mov.pred %s, %d;\n", opposite, instruction->guard, predicate, value);
}

struct instrument_window *emitter_window(struct emitter *emitter, struct ptx_origin origin,
                                         bool is_for_stores) {
    struct instrumented *result = emitter->result;
    EACH(window, result->windows)
        if (origins_share_window(window->origin, origin) && window->is_for_stores == is_for_stores)
            return window;

    PUSH(emitter->pool, result->windows,
         {.origin = origin, .word = result->table_words, .is_for_stores = is_for_stores});
    result->table_words += 2;
    return &LAST(result->windows);
}

/* The code that writes records. It has these registers, beside those that emitter.h lists:
 *
 *   %tt_logged_warp  the word that names this warp in the log, or 0
 *   %tt_logs         whether this thread's block is recorded
 *   %tt_focus        whether its warp is in the focus
 *   %tt_header       the address of this lane's word in the header of the reservation
 *   %tt_tag          the tag that each word of that reservation carries
 *   %tt_column, %tt_rows, %tt_path   the rest of ring.cu's open_record
 *   %tt_high         a 32-bit temporary */
#include "instrument/emitter.h"
#include "ring.h"

enum {
    ROW_BYTES = RING_ROW_WORDS * sizeof(uint64_t),
    RESERVATION_BYTES = 16, /* of what __tt_reserve returns */
};

/* ptxas is slow on the branches that a guard makes, so there is none if every thread logs. */
static const char *logging_guard(const struct emitter *emitter) {
    return emitter->runs_other_blocks ? "@%tt_logs " : "";
}

void emit_log_entry(struct emitter *emitter) {
    EMIT(emitter, ".reg .pred %%tt_logs, %%tt_focus;\n"
                  ".reg .b64 %%tt_header, %%tt_column;\n"
                  ".reg .b32 %%tt_logged_warp, %%tt_tag, %%tt_rows, %%tt_path, %%tt_high;\n");

    struct routine_call call = {
        .name = "logged_warp",
        .result_size = sizeof(uint32_t),
        .read_result = "ld.param.b32 %tt_logged_warp, [tt_result];",
    };
    emit_call(emitter, call);

    /* RING_WARP_WORD is even for a warp in the focus. */
    EMIT(emitter, "setp.ne.u32 %%tt_logs, %%tt_logged_warp, 0;\n"
                  "and.b32 %%tt_word, %%tt_logged_warp, 1;\n"
                  "setp.eq.and.u32 %%tt_focus, %%tt_word, 0, %%tt_logs;\n");

    /* A thread that logs nothing keeps these, which tell __tt_fault that it has no record. */
    EMIT(emitter, "mov.u32 %%tt_rows, 0;\n"
                  "mov.u32 %%tt_tag, 0;\n"
                  "mov.u32 %%tt_path, 0;\n"
                  "mov.u64 %%tt_header, 0;\n"
                  "mov.u64 %%tt_column, 0;\n");
}

static void emit_rows(struct emitter *emitter, unsigned rows, unsigned focus_rows) {
    EMIT(emitter, "%sselp.u32 %%tt_rows, %u, %u, %%tt_focus;\n", logging_guard(emitter), focus_rows,
         rows);
}

static void emit_reservation(struct emitter *emitter, const struct plan_stretch *stretch) {
    const char *number = pool_format(emitter->pool, "%u", emitter->segment->stretch);
    emit_rows(emitter, stretch->rows, stretch->focus_rows);

    struct routine_call call = {
        .name = "reserve",
        .condition = emitter->runs_other_blocks ? "%tt_logs" : NULL,
        .arguments = {{32, "%tt_logged_warp"}, {32, number}, {32, "%tt_rows"}},
        .result_size = RESERVATION_BYTES,
        .read_result = "ld.param.b64 %tt_header, [tt_result];\n"
                       "ld.param.b32 %tt_tag, [tt_result+8];",
    };
    emit_call(emitter, call);
}

/* Stores 32 bits and the tag as this lane's word of a row of the reservation. */
static void emit_tagged_store(struct emitter *emitter, const char *guard, const char *payload,
                              unsigned row) {
    EMIT(emitter,
         "mov.b64 %%tt_start, {%s, %%tt_tag};\n"
         "%sst.volatile.global.b64 [%%tt_header+%u], %%tt_start;\n",
         payload, guard, row * ROW_BYTES);
}

/* Every lane comes to the last segment of a stretch, and there its path is known. */
static void emit_path_step(struct emitter *emitter, const struct plan_stretch *stretch,
                           uint32_t step) {
    EMIT(emitter, "or.b32 %%tt_path, %s, %u;\n", step ? "%tt_path" : "0", 1U << step);
    if (step + 1 == stretch->count) {
        emit_tagged_store(emitter, logging_guard(emitter), "%tt_path", RING_PATH_ROW);
        EMIT(emitter, "mov.u32 %%tt_path, 0;\n");
    }
}

void emit_log_open(struct emitter *emitter) {
    const struct plan *plan = emitter->request->plan;
    const struct plan_segment *segment = emitter->segment;
    const struct plan_stretch *stretch = &plan->stretches.items[segment->stretch];
    uint32_t step = (uint32_t)(segment - plan->segments.items) - stretch->first;

    if (step == 0)
        emit_reservation(emitter, stretch);
    if (stretch->count > 1) {
        emit_path_step(emitter, stretch, step);
        emit_rows(emitter, segment->rows, segment->focus_rows);
    }
    EMIT(emitter, "add.s64 %%tt_column, %%tt_header, %u;\n", segment->row_before * ROW_BYTES);
}

/* Stores 32 bits as this lane's word of a row of the open record. */
static void emit_word(struct emitter *emitter, const char *payload, unsigned row) {
    bool is_focus_row = row >= emitter->segment->rows;
    const char *guard = is_focus_row ? "@%tt_focus " : logging_guard(emitter);
    emit_tagged_store(emitter, guard, payload, emitter->segment->row_before + row);
}

/* Puts a register's bits in %tt_word, and the upper half of a 64-bit one in %tt_high. */
static void emit_register_bits(struct emitter *emitter, uint32_t reg, enum type type) {
    if (type == TYPE_PRED) {
        EMIT(emitter, "selp.u32 %%tt_word, 1, 0, %%t%u;\n", reg);
        return;
    }

    switch (type_size(type)) {
    case 1: EMIT(emitter, "cvt.u32.u8 %%tt_word, %%t%u;\n", reg); break;
    case 2:
        /* The register may be a float one, which cvt.u32.u16 would not take. */
        EMIT(emitter, "mov.b16 %%tt_half, %%t%u;\n", reg);
        EMIT(emitter, "cvt.u32.u16 %%tt_word, %%tt_half;\n");
        break;
    case 4: EMIT(emitter, "mov.b32 %%tt_word, %%t%u;\n", reg); break;
    default: EMIT(emitter, "mov.b64 {%%tt_word, %%tt_high}, %%t%u;\n", reg); break;
    }
}

static void emit_captures(struct emitter *emitter, uint32_t site, bool are_results) {
    const struct plan *plan = emitter->request->plan;
    const struct plan_site *planned = &plan->sites[site];

    for (uint32_t i = 0; i < planned->capture_count; i++) {
        const struct plan_capture *capture = &plan->captures.items[planned->first_capture + i];
        if (!capture->is_new || capture->is_result != are_results)
            continue;

        enum type type = emitter->kernel->registers.items[capture->reg].type;
        emit_register_bits(emitter, capture->reg, type);
        emit_word(emitter, "%tt_word", capture->row);
        if (type_size(type) == sizeof(uint64_t))
            emit_word(emitter, "%tt_high", capture->row + 1U);
    }
}

void emit_log_operands(struct emitter *emitter, uint32_t site) {
    emit_captures(emitter, site, false);
}

void emit_log_results(struct emitter *emitter, uint32_t site) {
    emit_captures(emitter, site, true);
}

static bool is_approximate_division(const struct ptx_instruction *instruction) {
    bool is_plain_division = instruction->opcode == OP_DIV && instruction->guard == NONE &&
                             instruction->operand_count == 3 && instruction->type == TYPE_F32;
    return is_plain_division &&
           (ptx_has(instruction, MOD_APPROX) || ptx_has(instruction, MOD_FULL));
}

/* ptxas makes an approximate division a reciprocal and a product, and may fuse that product into a
 * later sum, but not if the quotient is logged. So the log gets the quotient of a second division,
 * whose operands ptxas can't tell are the same. */
bool emit_log_twin(struct emitter *emitter, uint32_t site) {
    const struct ptx_instruction *division = &emitter->kernel->code.items[site];
    if (!is_approximate_division(division))
        return false;
    uint16_t row = plan_row(emitter->request->plan, site, division->operands[0].index, true);
    if (!row)
        return false;

    emit_table_load(emitter, "%tt_start", TABLE_ZERO);
    EMIT(emitter, "cvt.u32.u64 %%tt_high, %%tt_start;\n");
    EMIT(emitter, "mov.b32 %%tt_word, ");
    ptx_print_operand(emitter->out, emitter->kernel, &division->operands[1]);
    EMIT(emitter, ";\n");
    EMIT(emitter, "xor.b32 %%tt_word, %%tt_word, %%tt_high;\n");

    EMIT(emitter, "%s %%tt_word, %%tt_word, ", division->mnemonic);
    ptx_print_operand(emitter->out, emitter->kernel, &division->operands[2]);
    EMIT(emitter, ";\n");
    emit_word(emitter, "%tt_word", row);

    ptx_print_instruction(emitter->out, emitter->kernel, division);
    return true;
}

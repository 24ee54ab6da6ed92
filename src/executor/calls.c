/* Calls and returns. Parameters are copied between frames in local memory. */
#include "executor/machine.h"

static char *frame_bytes(const struct warp *warp, uint32_t lane, uint64_t address) {
    return warp->local + (size_t)lane * warp->block->program->local_bytes + address;
}

char *call_parameter(const struct warp *warp, const struct op *op, uint32_t variable,
                     uint32_t lane) {
    const struct program *program = warp->block->program;
    uint64_t frame = row_get(warp, program->frames[op->instruction->function].frame, lane);
    return frame_bytes(warp, lane, frame + program->addresses[variable]);
}

/* Copies between the variables that a call names and the callee's own. */
static void pass(const struct warp *warp, const struct op *call, uint32_t lane, uint64_t frame,
                 bool is_return) {
    const struct program *program = warp->block->program;
    const struct ptx_function *callee = &program->kernel.functions.items[call->offset];
    struct ptx_call parts = ptx_call_parts(call->instruction);
    const struct ptx_operand *actuals = is_return ? parts.results : parts.arguments;
    for (uint32_t i = 0; i < actuals->count; i++) {
        uint32_t formal = (is_return ? callee->results : callee->parameters).items[i],
                 actual = actuals->parts[i].index;
        char *inner = frame_bytes(warp, lane, frame + program->addresses[formal]);
        char *outer = call_parameter(warp, call, actual, lane);
        memcpy(is_return ? outer : inner, is_return ? inner : outer,
               MIN(program->kernel.variables.items[formal].size,
                   program->kernel.variables.items[actual].size));
    }
}

void call_enter(struct warp *warp, const struct op *op, uint32_t lanes) {
    const struct program *program = warp->block->program;
    const struct frame_layout *caller = &program->frames[op->instruction->function],
                              *callee = &program->frames[op->offset];
    EACH_LANE(lane, lanes) {
        uint64_t frame = row_get(warp, caller->frame, lane) + caller->size;
        if (frame + callee->size > program->local_bytes) {
            warp_fail(warp, op, lane, FAULT_STACK, "a stack overflow");
            return;
        }
        pass(warp, op, lane, frame, false);
        uint64_t *saved = (void *)frame_bytes(warp, lane, frame + callee->saved_at);
        for (size_t i = 0; callee->is_recursive && i < callee->rows.count; i++)
            saved[i] = row_get(warp, callee->rows.items[i], lane);
        row_set(warp, callee->frame, lane, frame);
        row_set(warp, callee->caller, lane, (uint64_t)(op - program->ops.items));
        warp->next[lane] = callee->entry;
    }
}

void call_return(struct warp *warp, const struct op *op, uint32_t lanes) {
    const struct program *program = warp->block->program;
    const struct frame_layout *callee = &program->frames[op->instruction->function];
    EACH_LANE(lane, lanes) {
        uint64_t frame = row_get(warp, callee->frame, lane),
                 call = row_get(warp, callee->caller, lane);
        /* A recursive function's rows come back from memory that the kernel could overwrite. */
        bool is_sound = frame <= program->local_bytes - callee->size && frame % 8 == 0 &&
                        call < program->ops.count &&
                        program->ops.items[call].control == CONTROL_CALL &&
                        program->ops.items[call].offset == op->instruction->function;
        const uint64_t *saved =
            (void *)frame_bytes(warp, lane, is_sound ? frame + callee->saved_at : 0);
        for (size_t i = 0; is_sound && callee->is_recursive && i < callee->rows.count; i++)
            row_set(warp, callee->rows.items[i], lane, saved[i]);
        const struct frame_layout *caller =
            is_sound ? &program->frames[program->ops.items[call].instruction->function] : NULL;
        if (!caller || row_get(warp, caller->frame, lane) + caller->size != frame) {
            warp_fail(warp, op, lane, FAULT_STACK, "an overwritten stack");
            return;
        }
        pass(warp, &program->ops.items[call], lane, frame, true);
        warp->next[lane] = (uint32_t)call + 1;
    }
}

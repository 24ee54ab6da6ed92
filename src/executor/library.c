/* The two library functions that a kernel may call: printf and assert. */
#include <stdio.h>

#include "base/format.h"
#include "executor/machine.h"

enum { LONGEST_STRING = 4096 };

static uint64_t argument(const struct warp *warp, const struct op *op, uint32_t index,
                         uint32_t lane) {
    uint32_t variable = ptx_call_parts(op->instruction).arguments->parts[index].index;
    uint64_t value = 0;
    memcpy(&value, call_parameter(warp, op, variable, lane),
           MIN(sizeof value, warp->block->program->kernel.variables.items[variable].size));
    return value;
}

/* A string ends early where its memory does. */
static const char *read_string(const struct warp *warp, uint32_t lane, uint64_t address,
                               char copy[LONGEST_STRING]) {
    size_t length = 0;
    for (const char *at; length + 1 < LONGEST_STRING &&
                         (at = access_generic(warp, lane, address + length, 1)) && *at;)
        copy[length++] = *at;
    copy[length] = '\0';
    return address ? copy : "(null)";
}

struct printing {
    const struct warp *warp;
    uint32_t lane, count;
    uint64_t next; /* the address of the next value */
    const char *format;
    struct text out;
    char string[LONGEST_STRING];
};

static uint64_t next_value(struct printing *printing, unsigned size) {
    uint64_t value = 0, address = (printing->next + size - 1) / size * size;
    const char *at = access_generic(printing->warp, printing->lane, address, size);
    if (at)
        memcpy(&value, at, size);
    printing->next = address + size;
    printing->count++;
    return value;
}

static struct format_value next_argument(void *context, enum format_kind kind) {
    struct printing *printing = context;
    uint64_t bits = next_value(printing, kind == FORMAT_INT ? 4 : 8);
    return (struct format_value){
        bits, double_from_bits(bits),
        kind == FORMAT_STRING ? read_string(printing->warp, printing->lane, bits, printing->string)
                              : NULL};
}

static bool print(void *context, struct failure *failure) {
    struct printing *printing = context;
    (void)failure;
    format_print(&printing->out, printing->format, next_argument, printing);
    return fwrite(text_string(&printing->out), 1, printing->out.count, stdout);
}

void run_printf(struct warp *warp, const struct op *op, uint32_t lanes) {
    const struct ptx_operand *results = ptx_call_parts(op->instruction).results;
    char format[LONGEST_STRING];
    flockfile(stdout);
    EACH_LANE(lane, lanes) {
        struct pool pool = {0};
        struct failure failure;
        struct printing printing = {
            .warp = warp,
            .lane = lane,
            .next = argument(warp, op, 1, lane),
            .out = {.pool = &pool},
            .format = read_string(warp, lane, argument(warp, op, 0, lane), format)};
        failure_guard(print, &printing, &failure);
        pool_release(&pool);
        if (results->count &&
            warp->block->program->kernel.variables.items[results->parts[0].index].size == 4)
            memcpy(call_parameter(warp, op, results->parts[0].index, lane), &printing.count, 4);
    }
    funlockfile(stdout);
}

void run_assert(struct warp *warp, const struct op *op, uint32_t lanes) {
    char condition[LONGEST_STRING];
    uint32_t lane = (uint32_t)__builtin_ctz(lanes);
    warp_fail(warp, op, lane, FAULT_ASSERT, "the assertion `%s` failed",
              read_string(warp, lane, argument(warp, op, 0, lane), condition));
}

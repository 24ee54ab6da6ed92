/* The two library functions that a kernel may call: printf and assert. */
#include "executor/machine.h"

#include <stdio.h>

enum { LONGEST_STRING = 4096 };

static uint64_t argument(const struct warp *warp, const struct op *op, uint32_t index, uint32_t lane) {
    uint32_t variable = ptx_call_parts(op->instruction).arguments->parts[index].index;
    uint64_t value = 0;
    memcpy(&value, call_parameter(warp, op, variable, lane),
           MIN(sizeof value, warp->block->program->kernel.variables.items[variable].size));
    return value;
}

/* A string ends early where its memory does. */
static const char *read_string(const struct warp *warp, uint32_t lane, uint64_t address, char copy[LONGEST_STRING]) {
    size_t length = 0;
    for (const char *at; length + 1 < LONGEST_STRING && (at = access_generic(warp, lane, address + length, 1)) && *at;)
        copy[length++] = *at;
    copy[length] = '\0';
    return address ? copy : "(null)";
}

struct printing {
    const struct warp *warp;
    uint32_t lane, count;
    uint64_t next; /* the address of the next value */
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

/* Prints the conversion at `at`, and returns what follows it. The format given to the host's
 * printf is rebuilt here, so that its one conversion always fits the one value. */
static const char *print_conversion(struct printing *printing, const char *at) {
    char format[64] = "%", string[LONGEST_STRING];
    size_t length = 1, longs = 0, shorts = 0;
    const char *start = at++;
    for (; *at && strchr("-+ #0123456789.*", *at) && length < 40; at++)
        length += (size_t)(*at == '*' ? snprintf(format + length, 12, "%d", (int)next_value(printing, 4))
                                      : snprintf(format + length, 2, "%c", *at));
    for (; *at && strchr("hlzjt", *at); at++)
        *(*at == 'h' ? &shorts : &longs) += 1;
    bool is_integer = *at && strchr("diouxX", *at);
    snprintf(format + length, 4, "%s%c", !is_integer ? "" : longs ? "ll" : shorts > 1 ? "hh" : shorts ? "h" : "", *at);
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
    if (is_integer && longs)
        printf(format, (long long)next_value(printing, 8));
    else if (is_integer || *at == 'c')
        printf(format, (int)next_value(printing, 4));
    else if (*at && strchr("aAeEfFgG", *at))
        printf(format, double_from_bits(next_value(printing, 8)));
    else if (*at == 's')
        printf(format, read_string(printing->warp, printing->lane, next_value(printing, 8), string));
    else if (*at == 'p')
        printf(format, (void *)next_value(printing, 8));
    else
        fwrite(start, 1, *at == '%' ? 1 : (size_t)(at - start) + (*at != 0), stdout);
#pragma GCC diagnostic pop
    return at + (*at != 0);
}

void run_printf(struct warp *warp, const struct op *op, uint32_t lanes) {
    const struct ptx_operand *results = ptx_call_parts(op->instruction).results;
    char format[LONGEST_STRING];
    flockfile(stdout);
    EACH_LANE(lane, lanes) {
        struct printing printing = {warp, lane, 0, argument(warp, op, 1, lane)};
        for (const char *at = read_string(warp, lane, argument(warp, op, 0, lane), format); *at;) {
            if (*at == '%')
                at = print_conversion(&printing, at);
            else
                putchar(*at++);
        }
        if (results->count && warp->block->program->kernel.variables.items[results->parts[0].index].size == 4)
            memcpy(call_parameter(warp, op, results->parts[0].index, lane), &printing.count, 4);
    }
    funlockfile(stdout);
}

void run_assert(struct warp *warp, const struct op *op, uint32_t lanes) {
    char condition[LONGEST_STRING];
    uint32_t lane = (uint32_t)__builtin_ctz(lanes);
    warp_fail(warp, op, lane, FAULT_ASSERT, "the assertion `%s` failed", read_string(warp, lane, argument(warp, op, 0, lane), condition));
}

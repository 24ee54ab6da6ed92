#include "base/format.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WIDEST = 4096 };

/* Prints the conversion at `at`, and returns what follows it. The format given to the host's
 * printf is rebuilt here, so that its one conversion always fits the one value. */
static const char *print_conversion(struct text *out, const char *at, format_source *next,
                                    void *context) {
    char format[64] = "%", *end;
    size_t length = 1, longs = 0, shorts = 0;
    const char *start = at++;
    while (*at && strchr("-+ #0123456789.*", *at) && length < 40) {
        if (*at != '*' && (*at < '1' || *at > '9')) {
            format[length++] = *at++;
            continue;
        }
        long width = strtol(at, &end, 10);
        width = *at == '*' ? (int)next(context, FORMAT_INT).integer : width;
        length +=
            (size_t)snprintf(format + length, 12, "%ld",
                             MAX(MIN(width, WIDEST), format[length - 1] == '.' ? 0 : -WIDEST));
        at = *at == '*' ? at + 1 : end;
    }
    for (; *at && strchr("hlzjt", *at); at++)
        *(*at == 'h' ? &shorts : &longs) += 1;
    bool is_integer = *at && strchr("diouxX", *at);
    snprintf(format + length, 4, "%s%c",
             !is_integer  ? ""
             : longs      ? "ll"
             : shorts > 1 ? "hh"
             : shorts     ? "h"
                          : "",
             *at);
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
    if (is_integer && longs)
        text_add(out, format, (long long)next(context, FORMAT_LONG).integer);
    else if (is_integer || *at == 'c')
        text_add(out, format, (int)next(context, FORMAT_INT).integer);
    else if (*at && strchr("aAeEfFgG", *at))
        text_add(out, format, next(context, FORMAT_REAL).real);
    else if (*at == 's')
        text_add(out, format, next(context, FORMAT_STRING).string);
    else if (*at == 'p')
        text_add(out, format, (void *)next(context, FORMAT_LONG).integer);
    else
        text_append(out, start, *at == '%' ? 1 : (size_t)(at - start) + (*at != 0));
#pragma GCC diagnostic pop
    return at + (*at != 0);
}

void format_print(struct text *out, const char *format, format_source *next, void *context) {
    while (*format) {
        size_t plain = strcspn(format, "%");
        text_append(out, format, plain);
        format = format[plain] ? print_conversion(out, format + plain, next, context) : "";
    }
}

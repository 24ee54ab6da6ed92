#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// NOLINTNEXTLINE(bugprone-reserved-identifier): the C++ runtime's name for it
extern char *__cxa_demangle(const char *symbol, char *buffer, size_t *size, int *status);

void text_append(struct text *text, const char *start, size_t length) {
    RESERVE(text->pool, *text, text->count + length + 1);
    memcpy(text->items + text->count, start, length);
    text->count += length;
    text->items[text->count] = '\0';
}

void text_add(struct text *text, const char *format, ...) {
    for (size_t room = 128;;) {
        RESERVE(text->pool, *text, text->count + room);
        va_list arguments;
        va_start(arguments, format);
        size_t length = (size_t)vsnprintf(text->items + text->count, room, format, arguments);
        va_end(arguments);
        if (length < room) {
            text->count += length;
            return;
        }
        room = length + 1;
    }
}

void text_separate(struct text *text, const char *separator) {
    if (text->count)
        text_append(text, separator, strlen(separator));
}

const char *text_string(const struct text *text) {
    return text->count ? text->items : "";
}

/* The length of the well-formed multi-byte character at `at`, or 0. */
static size_t utf8_length(const unsigned char *at) {
    size_t length = at[0] >= 0xf5   ? 0
                    : at[0] >= 0xf0 ? 4
                    : at[0] >= 0xe0 ? 3
                    : at[0] >= 0xc2 ? 2
                                    : 0;
    for (size_t i = 1; i < length; i++)
        if ((at[i] & 0xc0) != 0x80)
            return 0;
    bool overlong = (at[0] == 0xe0 && at[1] < 0xa0) || (at[0] == 0xf0 && at[1] < 0x90);
    bool beyond = (at[0] == 0xed && at[1] >= 0xa0) || (at[0] == 0xf4 && at[1] >= 0x90);
    return overlong || beyond ? 0 : length;
}

char *text_printable(struct pool *pool, const char *string) {
    unsigned char *copy = pool_allocate(pool, 2 * strlen(string) + 1, 1), *out = copy;
    for (const unsigned char *at = (const unsigned char *)string; *at;) {
        size_t length = utf8_length(at);
        if (length == 2 && at[0] == 0xc2 && at[1] < 0xa0) {
            *out++ = '?';
        } else if (length) {
            out = (unsigned char *)memcpy(out, at, length) + length;
        } else if (*at >= 0xa0) {
            *out++ = (unsigned char)(0xc0 | *at >> 6);
            *out++ = (unsigned char)(0x80 | (*at & 0x3f));
        } else {
            *out++ = (*at >= ' ' && *at < 0x7f) || *at == '\n' || *at == '\t' ? *at : '?';
        }
        at += MAX(length, 1);
    }
    return (char *)copy;
}

bool text_starts_with(const char *string, const char *prefix) {
    return strncmp(string, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *string, const char *suffix) {
    size_t length = strlen(string), tail = strlen(suffix);
    return length >= tail && strcmp(string + length - tail, suffix) == 0;
}

const char *text_plural(uint64_t count) {
    return count == 1 ? "" : "s";
}

const char *text_base_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *text_demangle(struct pool *pool, const char *symbol) {
    char name[4096];
    int status;
    char *whole =
        text_starts_with(symbol, "_Z") ? __cxa_demangle(symbol, NULL, NULL, &status) : NULL;
    snprintf(name, sizeof name, "%s", whole ? whole : symbol);
    free(whole);

    /* Backward, over the parameter list and then the name, to the space after a return type. */
    size_t end = strlen(name), start = end;
    bool in_parameters = end && name[end - 1] == ')';
    for (int depth = 0; start && (depth || name[start - 1] != ' '); start--) {
        char c = name[start - 1];
        depth += (c == ')' || c == '>') - (c == '(' || c == '<');
        if (in_parameters && !depth) {
            end = start - 1;
            in_parameters = false;
        }
    }
    return pool_string(pool, name + start, end - start);
}

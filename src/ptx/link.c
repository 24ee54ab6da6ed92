/* Joins the PTX of several files, as a program built with -rdc holds it, into one module. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "ptx/image.h"

enum { FILES_PER_MODULE = 10000 };

/* Each file numbers its own sources and strings. */
static void add_renamed(struct text *out, const char *at, const char *end, unsigned module) {
    static const char *const numbered[] = {".file", ".loc", "inlined_at"},
                             *const private_names[] = {"$str", "__unnamed_"};
    for (const char *start = at; at < end; at++) {
        text_append(out, at, 1);
        for (size_t i = 0; i < COUNT_OF(private_names); i++)
            if ((size_t)(at + 1 - start) >= strlen(private_names[i]) &&
                text_starts_with(at + 1 - strlen(private_names[i]), private_names[i]))
                text_add(out, "$%u$", module);
        for (size_t i = 0; i < COUNT_OF(numbered) && (*at == ' ' || *at == '\t'); i++) {
            char *after;
            if ((size_t)(at - start) < strlen(numbered[i]) ||
                !text_starts_with(at - strlen(numbered[i]), numbered[i]))
                continue;
            text_add(out, "%lu",
                     strtoul(at, &after, 10) + (unsigned long)module * FILES_PER_MODULE);
            at = MIN(MAX(after - 1, at), end);
        }
    }
}

void image_link_ptx(struct text *out, const char *text, unsigned module) {
    for (const char *line = text, *end; *line; line = end) {
        end = line + strcspn(line, "\n");
        end += *end == '\n';
        if (!module)
            text_append(out, line, (size_t)(end - line));
        else if (!text_starts_with(line, ".version") && !text_starts_with(line, ".target") &&
                 !text_starts_with(line, ".address_size"))
            add_renamed(out, line, end, module);
    }
    text_add(out, "\n");
}

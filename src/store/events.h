/* How a file holds events. A slice may have millions, and most of what one is, it shares with many
 * others. So its row has only what varies, and names a family and a number for the rest. */
#ifndef STORE_EVENTS_H
#define STORE_EVENTS_H

#include "model/trace.h"

/* The first format that has families, numbers and roles. */
enum { FORMAT_WITH_FAMILIES = 3 };

/* Families are compared by their bytes, so this has no padding. */
struct family {
    const char *note;
    uint64_t block;

    /* An access is at offset + row * row_bytes + col * col_bytes, modulo 2^64, where the row and
     * the column are its last two coordinates. */
    uint64_t offset;
    uint64_t row_bytes;
    uint64_t col_bytes;
    int64_t outer_coords[MAX_RANK - 2];
    uint32_t outer_count;
    uint32_t part;
    uint32_t tensor;

    uint32_t element;
    enum event_kind kind;
    enum type type;
    uint32_t site;
    uint32_t launch;
};

/* Only the bits are read back. */
struct stored_number {
    uint64_t bits;
    enum type type;
    const char *text;
};

#endif

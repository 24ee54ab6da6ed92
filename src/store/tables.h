/* The tables that mirror a vector of struct trace, described once for the reader and the writer.
 * To add a column, add it to trace/schema.sql and to its table's list in tables.c.
 *
 * A table or a column that the first format lacks has `since`, the format that added it. From an
 * earlier file such a table is read as empty, and such a column as zeros; migrate_trace() in read.c
 * fills in what can be worked out. */
#ifndef STORE_TABLES_H
#define STORE_TABLES_H

#include <string.h>

#include "store/derived.h"

enum column_kind {
    COLUMN_END,
    COLUMN_U32,
    COLUMN_U32_OR_NULL, /* NULL stands for NONE */
    COLUMN_I64,
    COLUMN_REAL,
    COLUMN_BOOL,
    COLUMN_TEXT,
    COLUMN_TEXT_OR_NULL,
    COLUMN_ENUM,  /* stored by its name */
    COLUMN_INDEX, /* into another vector of the trace */
    COLUMN_INDEX_OR_NULL,
    COLUMN_LAUNCH, /* the number of one of the trace's launches */
};

/* The name of an enum's value, or null past the last. */
typedef const char *name_function(unsigned value);

struct column {
    const char *name;
    enum column_kind kind;
    size_t offset;          /* of the member, in its row */
    size_t target;          /* for an index: the offset of its vector, in struct trace */
    name_function *name_of; /* for an enum */
    int since;
};

/* A table also has a column `id`, which is the row's index in the vector. */
struct table {
    const char *name;
    size_t vector; /* its offset in struct trace */
    size_t row_size;
    const struct column *columns;
    int since;

    /* Any further columns, which are for the views alone. */
    const char *derived_names;
    derive_function *derive;
};

/* A table comes after those that it refers to. Each list ends with one that has no name. */
extern const struct table tables_before_events[];
extern const struct table tables_after_events[];

/* These mirror no vector of the trace: see events.h. */
extern const struct table families_table;
extern const struct table numbers_table;
extern const struct table roles_table;
/* Before format 3, an event was one row of this. */
extern const struct table whole_events_table;

/* All vectors have one layout, whatever their items are. */
typedef VECTOR(char) any_vector;

static inline any_vector table_vector(const struct trace *trace, size_t offset) {
    any_vector vector;
    memcpy(&vector, (const char *)trace + offset, sizeof vector);
    return vector;
}

/* "id, kind, type, bits": the columns that a format has, without the derived ones. */
const char *table_column_names(struct pool *pool, const struct table *table, int format);

#endif

/* Reads the rows of a query, or of a table that tables.h describes. */
#include "store/reader.h"

#include <math.h>

void reader_start(struct reader *reader, const char *sql) {
    sqlite3_finalize(reader->statement);
    reader->statement = NULL;
    reader->status = sqlite3_prepare_v2(reader->database, sql, -1, &reader->statement, NULL);
}

bool reader_next(struct reader *reader) {
    if (reader->statement)
        reader->status = sqlite3_step(reader->statement);
    return reader->status == SQLITE_ROW;
}

int64_t reader_integer(const struct reader *reader, int column) {
    return sqlite3_column_int64(reader->statement, column);
}

const char *reader_text(const struct reader *reader, int column) {
    const char *text = (const char *)sqlite3_column_text(reader->statement, column);
    if (!text)
        return NULL;
    return text_printable(reader->trace->pool, text);
}

bool reader_enum(const struct reader *reader, int column, name_function *name_of, unsigned *value) {
    const char *text = (const char *)sqlite3_column_text(reader->statement, column);
    if (!text)
        return false;

    for (*value = 0;; ++*value) {
        const char *name = name_of(*value);
        if (!name)
            return false;
        /* This runs for every event and edge, and the first letter rules out most names. */
        if (name[0] == text[0] && !strcmp(name, text))
            return true;
    }
}

static bool is_in_range(const struct trace *trace, const struct column *column, int64_t value) {
    switch (column->kind) {
    case COLUMN_I64: return true;
    case COLUMN_LAUNCH: return trace_launch(trace, (uint32_t)value) != NULL;
    case COLUMN_INDEX:
    case COLUMN_INDEX_OR_NULL: return (uint64_t)value < table_vector(trace, column->target).count;
    default: return (uint64_t)value <= UINT32_MAX;
    }
}

static bool read_integer(const struct reader *reader, int at, const struct column *column,
                         void *member) {
    int type = sqlite3_column_type(reader->statement, at);
    bool may_be_null = column->kind == COLUMN_INDEX_OR_NULL || column->kind == COLUMN_U32_OR_NULL;
    if (type == SQLITE_NULL && may_be_null) {
        *(uint32_t *)member = NONE;
        return true;
    }
    if (type != SQLITE_INTEGER)
        return false;

    int64_t value = reader_integer(reader, at);
    if (column->kind == COLUMN_I64)
        *(int64_t *)member = value;
    else if (column->kind == COLUMN_BOOL)
        *(bool *)member = value != 0;
    else
        *(uint32_t *)member = (uint32_t)value;
    return is_in_range(reader->trace, column, value);
}

static bool read_column(const struct reader *reader, int at, const struct column *column,
                        void *member) {
    if (column->kind == COLUMN_REAL) {
        bool is_number = sqlite3_column_type(reader->statement, at) == SQLITE_FLOAT;
        *(double *)member = is_number ? sqlite3_column_double(reader->statement, at) : NAN;
        return true;
    }
    if (column->kind == COLUMN_ENUM)
        return reader_enum(reader, at, column->name_of, member);
    if (column->kind != COLUMN_TEXT && column->kind != COLUMN_TEXT_OR_NULL)
        return read_integer(reader, at, column, member);

    const char *text = reader_text(reader, at);
    *(const char **)member = text;
    return text || column->kind == COLUMN_TEXT_OR_NULL;
}

static bool read_row(const struct reader *reader, const struct table *table, char *row) {
    int at = 1; /* the query's first column is the id */
    for (const struct column *column = table->columns; column->kind != COLUMN_END; column++) {
        if (column->since > reader->format)
            continue;
        if (!read_column(reader, at++, column, row + column->offset))
            return false;
    }
    return true;
}

bool reader_read_rows(struct reader *reader, const struct table *table, void *vector) {
    struct pool *pool = reader->trace->pool;
    const char *names = table_column_names(pool, table, reader->format);
    reader_start(reader, pool_format(pool, "SELECT %s FROM %s ORDER BY id", names, table->name));

    any_vector rows = {0};
    while (reader_next(reader)) {
        if (reader_integer(reader, 0) != (int64_t)rows.count)
            return false;

        if (rows.count == rows.capacity)
            rows.items =
                pool_grow(pool, rows.items, &rows.capacity, rows.count + 1, table->row_size);
        char *row = rows.items + rows.count * table->row_size;
        memset(row, 0, table->row_size);
        rows.count++;
        if (!read_row(reader, table, row))
            return false;
    }

    memcpy(vector, &rows, sizeof rows);
    return reader->status == SQLITE_DONE;
}

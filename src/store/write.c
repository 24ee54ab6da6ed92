/* Writes a trace to a new file, in one transaction. */
#include <unistd.h>

#include "base/compress.h"
#include "base/embed.h"
#include "base/progress.h"
#include "store/database.h"
#include "store/saved.h"
#include "store/tables.h"

EMBED(schema_sql, "schema.sql");

/* SQLite's default limit on a row, and room in it for the columns beside a blob. */
enum { DEFAULT_LENGTH_LIMIT = 1000000000, ROW_OVERHEAD = 64 };

/* Large pages are quicker to fill and to write, but each table takes at least one. */
enum { MANY_EVENTS = 100000 };

static void write_column(struct inserter *inserter, const struct column *column,
                         const void *member) {
    switch (column->kind) {
    case COLUMN_I64: insert_integer(inserter, *(const int64_t *)member); break;
    case COLUMN_REAL: insert_real(inserter, *(const double *)member); break;
    case COLUMN_BOOL: insert_integer(inserter, *(const bool *)member); break;
    case COLUMN_ENUM: insert_text(inserter, column->name_of(*(const unsigned *)member)); break;
    case COLUMN_TEXT:
    case COLUMN_TEXT_OR_NULL: insert_text(inserter, *(const char *const *)member); break;
    case COLUMN_U32_OR_NULL:
    case COLUMN_INDEX_OR_NULL: insert_index(inserter, *(const uint32_t *)member); break;
    default: insert_integer(inserter, *(const uint32_t *)member); break;
    }
}

void writer_add_table(struct writer *writer, const struct table *table, const void *rows,
                      size_t count) {
    struct inserter *inserter = &writer->inserter;

    const char *names = table_column_names(inserter->pool, table, STORE_VERSION);
    if (table->derive)
        names = pool_format(inserter->pool, "%s, %s", names, table->derived_names);
    inserter_begin(inserter, table->name, names, count);

    for (size_t id = 0; id < count; id++) {
        const char *row = (const char *)rows + id * table->row_size;
        insert_integer(inserter, (int64_t)id);
        for (const struct column *column = table->columns; column->kind != COLUMN_END; column++)
            write_column(inserter, column, row + column->offset);
        if (table->derive)
            table->derive(writer, row);
    }
}

static void write_tables(struct writer *writer, const struct table *tables) {
    for (const struct table *table = tables; table->name; table++) {
        any_vector rows = table_vector(writer->trace, table->vector);
        writer_add_table(writer, table, rows.items, rows.count);
    }
}

static void write_lines(struct inserter *inserter, const struct trace *trace) {
    for (uint32_t file = 0; file < trace->files.count; file++) {
        const struct source_file *source = &trace->files.items[file];
        inserter_begin(inserter, "tt_lines", "file, line, text", source->lines.count);

        for (uint32_t i = 0; i < source->lines.count; i++) {
            insert_index(inserter, file);
            insert_index(inserter, i + 1);
            insert_text(inserter, source->lines.items[i]);
        }
    }
}

/* A blob must suit this build of SQLite, and the stock one that may read the trace. */
static size_t longest_blob(sqlite3 *database) {
    int limit = sqlite3_limit(database, SQLITE_LIMIT_LENGTH, -1);
    return (size_t)(MIN(limit, DEFAULT_LENGTH_LIMIT) - ROW_OVERHEAD);
}

/* An output is one zstd frame. What doesn't fit in its row goes on in rows that have no tensor. */
static void write_output(struct inserter *inserter, const struct saved_output *output,
                         size_t longest) {
    struct frame frame = frame_compress(inserter->pool, output->bytes, output->size);
    for (size_t start = 0; start < frame.size; start += longest) {
        inserter_begin(inserter, "tt_outputs", "tensor, data, is_map", 1);
        insert_index(inserter, start == 0 ? output->tensor : NONE);
        insert_blob(inserter, frame.bytes + start, MIN(longest, frame.size - start));
        insert_integer(inserter, output->is_map);
    }
}

static bool await_inserter(struct inserter *inserter, struct failure *failure) {
    if (inserter_finish(inserter) != SQLITE_OK)
        return FAIL(failure, "%s", sqlite3_errstr(inserter->target.status));
    return true;
}

bool writer_add_slices(void *context, struct failure *failure) {
    struct writer *writer = context;
    struct inserter *inserter = &writer->inserter;

    if (writer->trace->events.count > MANY_EVENTS)
        inserter_execute(inserter, "PRAGMA page_size = 32768");
    inserter_execute(inserter, DATABASE_WITHOUT_JOURNAL "BEGIN");
    inserter_execute(inserter, schema_sql);

    saved_memory_write(inserter, writer->trace);
    writer_add_events(writer);
    for (uint32_t element = 0; element < writer->trace->elements.count; element++) {
        derive_sum(writer, element);
        derive_meaning(writer, element);
    }
    return await_inserter(inserter, failure);
}

bool writer_add_rest(void *context, struct failure *failure) {
    struct writer *writer = context;
    struct inserter *inserter = &writer->inserter;
    const struct trace *trace = writer->trace;
    size_t longest = longest_blob(inserter->target.database);

    write_tables(writer, tables_before_events);
    write_tables(writer, tables_after_events);
    write_lines(inserter, trace);
    EACH(output, trace->outputs)
        write_output(inserter, output, longest);
    saved_launches_write(inserter, trace);

    inserter_execute(inserter, "COMMIT");
    return await_inserter(inserter, failure);
}

void writer_close(struct writer *writer) {
    inserter_finish(&writer->inserter);
    pool_release(&writer->scratch);
    sqlite3_close(writer->inserter.target.database);
    writer->inserter.target.database = NULL;
}

bool store_save(const char *path, const struct trace *trace, struct failure *failure) {
    struct writer writer = {.trace = trace, .inserter = {.pool = trace->pool}};
    sqlite3 **database = &writer.inserter.target.database;
    bool is_written = false;
    progress_stage("writing the trace");

    /* The guards bring us back here, to close the database, if memory runs out. */
    unlink(path);
    if (database_create(path, database) == SQLITE_OK)
        is_written = failure_guard(writer_add_slices, &writer, failure) &&
                     failure_guard(writer_add_rest, &writer, failure);
    else
        failure_set(failure, "%s", sqlite3_errmsg(*database));

    writer_close(&writer);
    if (is_written)
        return true;

    unlink(path);
    return FAIL(failure, "can't write the trace to %s: %s", path, failure->message);
}

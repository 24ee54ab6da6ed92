/* Loads a trace that may come from anyone.
 *
 * SQLite is kept from running the file's views and from working without end. Each index is checked
 * as it is read, against a table that was read before it, and trace_validate checks the rest. */
#include <errno.h>
#include <sys/stat.h>

#include "store/database.h"
#include "store/reader.h"
#include "store/saved.h"

#define LARGEST_OUTPUT (1ULL << 35)

/* SQLite's work is counted in ticks of this many instructions of its virtual machine. A true trace
 * needs far fewer ticks than its size allows it. */
enum { INSTRUCTIONS_PER_TICK = 1000, FREE_TICKS = 1000, BYTES_PER_TICK = 100 };

/* No value can be longer than the file, but SQLite's own messages come under the same limit. */
enum { SPARE_LENGTH = 4096 };

/* SQLite's progress handler: anything but 0 interrupts the query. */
static int spend_tick(void *context) {
    struct reader *reader = context;
    if (reader->ticks_left)
        reader->ticks_left--;
    return reader->ticks_left == 0;
}

static bool read_lines(struct reader *reader) {
    struct trace *trace = reader->trace;
    reader_start(reader, "SELECT file, line, text FROM tt_lines ORDER BY file, line");

    while (reader_next(reader)) {
        uint64_t file = (uint64_t)reader_integer(reader, 0);
        int64_t line = reader_integer(reader, 1);
        const char *text = reader_text(reader, 2);
        if (file >= trace->files.count || !text)
            return false;

        struct source_file *source = &trace->files.items[file];
        if (line != (int64_t)source->lines.count + 1)
            return false;
        PUSH(trace->pool, source->lines, text);
    }
    return reader->status == SQLITE_DONE;
}

static bool fits_tensor(const struct tensor *tensor, bool is_map, uint64_t size) {
    /* zstd's marks for a bad frame and for an unknown size are over this limit too. */
    if (size > LARGEST_OUTPUT)
        return false;

    uint64_t value_size = is_map ? 1 : type_size(tensor->type);
    if (tensor->extents[0] == EXTENT_ANY)
        return size % (tensor_row_values(tensor) * value_size) == 0;
    return size == tensor_count(tensor) * tensor->parts * value_size;
}

static ZSTD_inBuffer compressed_data(const struct reader *reader) {
    /* SQLite asks for this order, since fetching the blob may convert it. */
    const void *bytes = sqlite3_column_blob(reader->statement, 1);
    size_t size = (size_t)sqlite3_column_bytes(reader->statement, 1);
    return (ZSTD_inBuffer){.src = bytes, .size = size};
}

/* Decompresses one zstd frame, which starts at the current row and may go on in later ones. */
static bool decompress_rows(struct reader *reader, ZSTD_outBuffer output) {
    if (!reader->decompressor)
        reader->decompressor = ZSTD_createDCtx();
    if (!reader->decompressor)
        failure_out_of_memory();

    for (;;) {
        ZSTD_inBuffer input = compressed_data(reader);
        size_t bytes_awaited = ZSTD_decompressStream(reader->decompressor, &output, &input);
        if (ZSTD_isError(bytes_awaited) || input.pos != input.size)
            return false;
        if (!bytes_awaited)
            return output.pos == output.size;

        /* A row that goes on with a frame has no tensor. */
        if (!reader_next(reader) || sqlite3_column_type(reader->statement, 0) != SQLITE_NULL)
            return false;
    }
}

/* Reads the output that starts at the current row. */
static bool read_output(struct reader *reader) {
    struct trace *trace = reader->trace;
    uint64_t tensor = (uint64_t)reader_integer(reader, 0);
    if (tensor >= trace->tensors.count || !trace->tensors.items[tensor].rank)
        return false;

    ZSTD_inBuffer input = compressed_data(reader);
    uint64_t size = ZSTD_getFrameContentSize(input.src, input.size);
    bool is_map = reader_integer(reader, 2) != 0;
    if (!fits_tensor(&trace->tensors.items[tensor], is_map, size))
        return false;

    uint8_t *bytes = pool_allocate(trace->pool, size, 1);
    if (!decompress_rows(reader, (ZSTD_outBuffer){.dst = bytes, .size = size}))
        return false;

    PUSH(trace->pool, trace->outputs,
         {.tensor = (uint32_t)tensor, .bytes = bytes, .size = size, .is_map = is_map});
    return true;
}

static bool read_outputs(struct reader *reader) {
    reader_start(reader, "SELECT tensor, data, is_map FROM tt_outputs ORDER BY id");
    while (reader_next(reader))
        if (!read_output(reader))
            return false;
    return reader->status == SQLITE_DONE;
}

static bool fail_as_damaged(const struct reader *reader, const char *part,
                            struct failure *failure) {
    const char *reason = "a row makes no sense";
    if (reader->status != SQLITE_ROW && reader->status != SQLITE_DONE)
        reason = text_printable(reader->trace->pool, sqlite3_errmsg(reader->database));

    return FAIL(failure, "%s is damaged or cut short (%s: %s); make the trace again", reader->path,
                part, reason);
}

static bool read_tables(struct reader *reader, const struct table *tables,
                        struct failure *failure) {
    for (const struct table *table = tables; table->name; table++) {
        void *vector = (char *)reader->trace + table->vector;
        if (table->since <= reader->format && !reader_read_rows(reader, table, vector))
            return fail_as_damaged(reader, table->name, failure);
    }
    return true;
}

/* Gives 0 if it can't be read. */
static int64_t read_pragma(struct reader *reader, const char *sql) {
    reader_start(reader, sql);
    return reader_next(reader) ? reader_integer(reader, 0) : 0;
}

static bool check_format(struct reader *reader, struct failure *failure) {
    int64_t application = read_pragma(reader, "PRAGMA application_id");
    if (reader->status == SQLITE_CORRUPT)
        return fail_as_damaged(reader, "its header", failure);
    if (reader->status == SQLITE_BUSY)
        return FAIL(failure, "%s is locked by another program; close it there", reader->path);
    if (application != STORE_APPLICATION)
        return FAIL(failure, "%s is not a tigertail trace; make one with tigertail run -o FILE",
                    reader->path);

    int64_t version = read_pragma(reader, "PRAGMA user_version");
    if (version < 1)
        return fail_as_damaged(reader, "its version", failure);
    if (version > STORE_VERSION)
        return FAIL(failure,
                    "%s has format version %lld, and this tigertail reads up to %d; use a newer "
                    "tigertail",
                    reader->path, (long long)version, STORE_VERSION);

    reader->format = (int)version;
    return true;
}

/* Fills in what a trace of an earlier format lacks. */
static void migrate_trace(struct trace *trace) {
    EACH(finding, trace->findings)
        if (finding->confidence == CONFIDENCE_DEFAULT)
            finding->confidence = finding_kind_confidence(finding->kind);
}

static bool read_trace(void *context, struct failure *failure) {
    struct reader *reader = context;
    struct trace *trace = reader->trace;
    if (!check_format(reader, failure))
        return false;

    if (!read_tables(reader, tables_before_events, failure))
        return false;
    if (!reader_read_events(reader))
        return fail_as_damaged(reader, "tt_events", failure);
    if (!read_tables(reader, tables_after_events, failure))
        return false;
    if (!read_lines(reader))
        return fail_as_damaged(reader, "tt_lines", failure);
    if (!reader_read_edges(reader))
        return fail_as_damaged(reader, "tt_edges, which may have a cycle", failure);

    const char *fault = trace_validate(trace);
    if (fault)
        return fail_as_damaged(reader, fault, failure);

    /* These follow from the rest, and are worked out again rather than trusted. */
    EACH(finding, trace->findings)
        finding->kind = finding_kind_named(finding->kind_name);
    EACH(element, trace->elements)
        element_find_origins(trace, element);
    migrate_trace(trace);

    if (reader->format >= 2 && !saved_launches_read(reader->database, &reader->statement, trace))
        return fail_as_damaged(reader, "its saved launches", failure);
    if (reader->wants_outputs && !read_outputs(reader))
        return fail_as_damaged(reader, "tt_outputs", failure);
    return true;
}

/* Follows SQLite's "Defense Against The Dark Arts", for a database that isn't trusted. */
static void restrict_database(struct reader *reader, off_t file_size) {
    sqlite3 *database = reader->database;
    sqlite3_db_config(database, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
    sqlite3_db_config(database, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    sqlite3_db_config(database, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    sqlite3_limit(database, SQLITE_LIMIT_LENGTH, (int)MIN(file_size + SPARE_LENGTH, INT32_MAX));

    reader->ticks_left = FREE_TICKS + (uint64_t)file_size / BYTES_PER_TICK;
    sqlite3_progress_handler(database, INSTRUCTIONS_PER_TICK, spend_tick, reader);
}

bool store_load(struct pool *pool, const char *path, bool wants_outputs, struct trace *trace,
                struct failure *failure) {
    *trace = (struct trace){.pool = pool};

    struct stat status;
    if (stat(path, &status))
        return FAIL(failure, "can't read %s: %s; make a trace with tigertail run -o FILE", path,
                    strerror(errno));
    if (!S_ISREG(status.st_mode))
        return FAIL(failure, "%s is not a tigertail trace: it is not a regular file", path);

    /* The guard brings us back here, to close the database, if memory runs out. */
    struct reader reader = {.trace = trace, .path = path, .wants_outputs = wants_outputs};
    bool is_read = false;
    if (database_open(pool, path, &reader.database) == SQLITE_OK) {
        restrict_database(&reader, status.st_size);
        is_read = failure_guard(read_trace, &reader, failure);
    } else {
        failure_set(failure, "can't read %s: %s", path, sqlite3_errmsg(reader.database));
    }

    ZSTD_freeDCtx(reader.decompressor);
    sqlite3_finalize(reader.statement);
    sqlite3_close(reader.database);
    return is_read;
}

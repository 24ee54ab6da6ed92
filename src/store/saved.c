/* The tables of saved launches. Each blob is one zstd frame, and a module is stored once however
 * many launches ran it. */
#include "store/saved.h"

#include "base/compress.h"
#include "protocol/launch.h"

typedef VECTOR(const char *) module_list;

static void insert_compressed(struct inserter *inserter, const void *bytes, size_t size) {
    struct frame frame = frame_compress(inserter->pool, bytes, size);
    insert_blob(inserter, frame.bytes, frame.size);
}

/* The row of a module, which is written if it is new. */
static uint32_t write_module(struct inserter *inserter, module_list *modules, const char *ptx) {
    if (!ptx)
        return NONE;
    for (uint32_t id = 0; id < modules->count; id++)
        if (!strcmp(modules->items[id], ptx))
            return id;

    uint32_t id = (uint32_t)modules->count;
    PUSH(inserter->pool, *modules, ptx);
    inserter_begin(inserter, "tt_modules", "id, ptx", 1);
    insert_index(inserter, id);
    insert_compressed(inserter, ptx, strlen(ptx));
    return id;
}

static void write_memory(struct inserter *inserter, const struct saved_launch *saved) {
    EACH(piece, saved->memory) {
        inserter_begin(inserter, "tt_saved_memory",
                       "launch, address, variable, allocation, offset, writer, data", 1);
        insert_index(inserter, saved->launch);
        insert_integer(inserter, (int64_t)piece->address);
        insert_text(inserter, piece->variable);
        insert_index(inserter, piece->allocation);
        insert_integer(inserter, (int64_t)piece->offset);
        insert_index(inserter, piece->writer);
        insert_compressed(inserter, piece->bytes, piece->size);
    }
}

void saved_memory_write(struct inserter *inserter, const struct trace *trace) {
    EACH(saved, trace->saved_launches)
        write_memory(inserter, saved);
}

void saved_launches_write(struct inserter *inserter, const struct trace *trace) {
    module_list modules = {0};

    EACH(saved, trace->saved_launches) {
        uint32_t module = write_module(inserter, &modules, saved->ptx);
        uint32_t debug_module = write_module(inserter, &modules, saved->debug_ptx);

        inserter_begin(inserter, "tt_saved_launches",
                       "launch, symbol, module, debug_module, shared_bytes, arguments, "
                       "cluster_x, cluster_y, cluster_z",
                       1);
        insert_index(inserter, saved->launch);
        insert_text(inserter, saved->symbol);
        insert_index(inserter, module);
        insert_index(inserter, debug_module);
        insert_integer(inserter, saved->shape.shared_bytes);
        insert_compressed(inserter, saved->arguments, saved->argument_size);
        for (int axis = 0; axis < 3; axis++)
            insert_integer(inserter, saved->shape.cluster[axis]);
    }
}

struct saved_reader {
    struct trace *trace;
    module_list modules;
    uint64_t room; /* for what is decompressed */
};

/* The bytes of a blob, with a NUL after them; or null if it is damaged or too long. */
static void *read_compressed(struct saved_reader *reader, sqlite3_stmt *row, int column,
                             uint64_t limit, uint64_t *size) {
    struct frame frame = {.bytes = sqlite3_column_blob(row, column)};
    frame.size = (uint64_t)sqlite3_column_bytes(row, column);

    *size = frame_content_size(frame);
    if (*size > MIN(limit, reader->room))
        return NULL;
    reader->room -= *size;

    char *bytes = NEW(reader->trace->pool, char, *size + 1);
    return frame_decompress(frame, bytes, *size) ? bytes : NULL;
}

static uint32_t index_at(sqlite3_stmt *row, int column) {
    if (sqlite3_column_type(row, column) == SQLITE_NULL)
        return NONE;
    return (uint32_t)sqlite3_column_int64(row, column);
}

static const char *text_at(struct pool *pool, sqlite3_stmt *row, int column) {
    const char *text = (const char *)sqlite3_column_text(row, column);
    return text ? text_printable(pool, text) : NULL;
}

static const char *module_at(const struct saved_reader *reader, sqlite3_stmt *row, int column) {
    uint32_t id = index_at(row, column);
    return id < reader->modules.count ? reader->modules.items[id] : NULL;
}

static bool read_module(struct saved_reader *reader, sqlite3_stmt *row) {
    uint64_t size;
    const char *ptx = read_compressed(reader, row, 0, MAX_SAVED_PTX, &size);
    PUSH(reader->trace->pool, reader->modules, ptx);
    return ptx != NULL;
}

static bool read_launch(struct saved_reader *reader, sqlite3_stmt *row) {
    struct trace *trace = reader->trace;
    struct saved_launch saved = {.launch = index_at(row, 0),
                                 .symbol = text_at(trace->pool, row, 1),
                                 .ptx = module_at(reader, row, 2),
                                 .debug_ptx = module_at(reader, row, 3),
                                 .shape.shared_bytes = index_at(row, 4)};
    saved.arguments = read_compressed(reader, row, 5, MAX_ARGUMENT_BYTES, &saved.argument_size);
    for (int axis = 0; axis < 3; axis++)
        saved.shape.cluster[axis] = (uint8_t)index_at(row, 6 + axis);

    const struct trace_launch *listed = trace_launch(trace, saved.launch);
    if (!listed || !saved.symbol || !saved.ptx || !saved.arguments)
        return false;

    memcpy(saved.shape.grid, listed->grid, sizeof listed->grid);
    memcpy(saved.shape.block, listed->block, sizeof listed->block);
    PUSH(trace->pool, trace->saved_launches, saved);
    return launch_is_sound(&saved.shape);
}

static bool read_memory(struct saved_reader *reader, sqlite3_stmt *row) {
    struct pool *pool = reader->trace->pool;
    struct saved_launch *saved = trace_saved_launch(reader->trace, index_at(row, 0));
    struct saved_memory piece = {.address = (uint64_t)sqlite3_column_int64(row, 1),
                                 .variable = text_at(pool, row, 2),
                                 .allocation = index_at(row, 3),
                                 .offset = (uint64_t)sqlite3_column_int64(row, 4),
                                 .writer = index_at(row, 5)};
    piece.bytes = read_compressed(reader, row, 6, MAX_SAVED_MEMORY, &piece.size);
    if (!saved || !piece.bytes || !piece.size)
        return false;

    PUSH(pool, saved->memory, piece);
    return true;
}

bool saved_launches_read(sqlite3 *database, sqlite3_stmt **statement, struct trace *trace) {
    static const struct {
        const char *query;
        bool (*read_row)(struct saved_reader *reader, sqlite3_stmt *row);
    } tables[] = {
        {"SELECT ptx FROM tt_modules ORDER BY id", read_module},
        {"SELECT launch, symbol, module, debug_module, shared_bytes, arguments, "
         "cluster_x, cluster_y, cluster_z FROM tt_saved_launches ORDER BY launch",
         read_launch},
        {"SELECT launch, address, variable, allocation, offset, writer, data "
         "FROM tt_saved_memory ORDER BY id",
         read_memory},
    };
    /* The writer's limit counts memory alone, so as much again is allowed for the modules. */
    struct saved_reader reader = {.trace = trace, .room = 2ULL * MAX_SAVED_IN_TRACE};

    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        sqlite3_finalize(*statement);
        *statement = NULL;
        if (sqlite3_prepare_v2(database, tables[i].query, -1, statement, NULL) != SQLITE_OK)
            return false;

        int status = sqlite3_step(*statement);
        for (; status == SQLITE_ROW; status = sqlite3_step(*statement))
            if (!tables[i].read_row(&reader, *statement))
                return false;
        if (status != SQLITE_DONE)
            return false;
    }
    return true;
}

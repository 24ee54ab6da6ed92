/* What the parts of the reader share. It runs one query at a time. */
#ifndef STORE_READER_H
#define STORE_READER_H

#include <zstd.h>

#include "store/tables.h"

struct reader {
    struct trace *trace;
    const char *path;
    bool wants_outputs;
    int format; /* of the file */
    sqlite3 *database;
    sqlite3_stmt *statement;
    int status; /* of the last call to prepare or step */
    uint64_t ticks_left;
    ZSTD_DCtx *decompressor; /* made when the first output is read */
};

/* reader.c */

void reader_start(struct reader *reader, const char *sql);
/* Goes to the next row. False at the end, and after an error. The status tells which. */
bool reader_next(struct reader *reader);
int64_t reader_integer(const struct reader *reader, int column);
/* A copy without control codes, or null. */
const char *reader_text(const struct reader *reader, int column);
bool reader_enum(const struct reader *reader, int column, name_function *name_of, unsigned *value);
/* Sets a VECTOR of the table's rows. False if they make no sense. */
bool reader_read_rows(struct reader *reader, const struct table *table, void *vector);

/* read_events.c. The sites, launches and tensors must have been read. */

bool reader_read_events(struct reader *reader);
bool reader_read_edges(struct reader *reader);

#endif

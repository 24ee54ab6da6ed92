/* A trace as an SQLite file, in the format of trace/schema.sql. */
#ifndef STORE_STORE_H
#define STORE_STORE_H

#include "model/trace.h"

/* PRAGMA user_version, and PRAGMA application_id ("tigr"), as the schema sets them. */
enum { STORE_VERSION = 3, STORE_APPLICATION = 0x74696772 };

/* Whether a file has the header of a trace, of any version. It may still be damaged. */
bool store_is_trace(const char *path);

/* Makes a new file. One that can't be finished is removed. */
bool store_save(const char *path, const struct trace *trace, struct failure *failure);

/* The file is not trusted: every index is checked, and text loses its control codes. Saved
 * outputs are read only if asked for. A trace of an earlier format is migrated in memory, and its
 * file is left as it is. */
bool store_load(struct pool *pool, const char *path, bool wants_outputs, struct trace *trace,
                struct failure *failure);

#endif

/* Saved launches in a trace file. Private to this folder. */
#ifndef STORE_SAVED_H
#define STORE_SAVED_H

#include "model/trace.h"
#include "store/inserter.h"

void saved_memory_write(struct inserter *inserter, const struct trace *trace);
/* All the rest of them. */
void saved_launches_write(struct inserter *inserter, const struct trace *trace);

/* False if the tables are damaged. The caller finalizes `*statement`, so that running out of memory
 * leaks none. */
bool saved_launches_read(sqlite3 *database, sqlite3_stmt **statement, struct trace *trace);

#endif

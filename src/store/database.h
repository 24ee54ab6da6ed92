/* Opening a trace's file with SQLite. */
#ifndef STORE_DATABASE_H
#define STORE_DATABASE_H

#include <sqlite3.h>

#include "store/store.h"

/* A new file is private until it is whole, so it needs none. */
#define DATABASE_WITHOUT_JOURNAL "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;"

/* These give SQLite's status. `*database` must be closed even after a failure. */
int database_create(const char *path, sqlite3 **database);
int database_open(struct pool *pool, const char *path, sqlite3 **database);

#endif

/* Inserts a known number of rows into a table, one value after another.
 *
 * The values are gathered in batches. SQLite takes each full batch on a thread of its own, while
 * the caller works out the next. The first error is kept and what follows it is dropped, so callers
 * look at the status only once. */
#ifndef STORE_INSERTER_H
#define STORE_INSERTER_H

#include <pthread.h>
#include <semaphore.h>

#include "store/batch.h"

struct inserter {
    /* Set by the caller, who leaves the database alone until inserter_finish. */
    struct pool *pool;
    struct batch_target target;
    _Atomic bool is_quiet; /* the line of progress is about other work */

    struct batch filling;
    struct batch handed_over;
    pthread_t thread;
    bool has_thread;
    sem_t has_batch;
    sem_t is_idle;
};

/* Runs statements that take no values. */
void inserter_execute(struct inserter *inserter, const char *sql);
/* Starts on a table. Exactly `rows` rows must follow, each with a value for each of the columns,
 * which are named as in "file, line, text". */
void inserter_begin(struct inserter *inserter, const char *table, const char *columns, size_t rows);
/* Waits until SQLite has all that it was given. Returns SQLITE_OK, or the first error. */
int inserter_finish(struct inserter *inserter);

/* No text or blob is copied, here or above, so each must last until inserter_finish. */
void insert_null(struct inserter *inserter);
void insert_integer(struct inserter *inserter, int64_t value);
void insert_index(struct inserter *inserter, uint32_t index);  /* NULL for NONE */
void insert_real(struct inserter *inserter, double value);     /* the text 'NaN' for a NaN */
void insert_text(struct inserter *inserter, const char *text); /* NULL for null */
void insert_blob(struct inserter *inserter, const void *bytes, size_t size);

#endif

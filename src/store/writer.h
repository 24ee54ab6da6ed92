/* What the parts of the writer share. */
#ifndef STORE_WRITER_H
#define STORE_WRITER_H

#include "model/trace.h"
#include "store/inserter.h"

struct writer {
    const struct trace *trace;
    struct inserter inserter;
    struct pool scratch; /* for the work on one table, or one element */
};

struct table;

/* write.c. The two halves of a trace, in this order, each for a failure_guard whose context is the
 * writer. The first is the schema, the tables that grow with the slices, and saved memory. */
bool writer_add_slices(void *context, struct failure *failure);
bool writer_add_rest(void *context, struct failure *failure);
/* Follows them, even if they have failed. Closes the database. */
void writer_close(struct writer *writer);
void writer_add_table(struct writer *writer, const struct table *table, const void *rows,
                      size_t count);

/* write_events.c */
void writer_add_events(struct writer *writer);

#endif

#include "store/inserter.h"

#include <math.h>

#include "base/progress.h"

enum { BATCH_CELLS = 1 << 16 };

static void await(sem_t *semaphore) {
    while (sem_wait(semaphore) != 0)
        continue; /* a signal came */
}

/* An empty batch ends the thread. */
static void *run_batches(void *context) {
    struct inserter *inserter = context;
    for (;;) {
        await(&inserter->has_batch);
        if (!inserter->handed_over.cells.count)
            return NULL;

        batch_run(&inserter->handed_over, &inserter->target);
        sem_post(&inserter->is_idle);
    }
}

static bool start_thread(struct inserter *inserter) {
    sem_init(&inserter->has_batch, false, 0);
    sem_init(&inserter->is_idle, false, 1);
    return pthread_create(&inserter->thread, NULL, run_batches, inserter) == 0;
}

static void hand_over(struct inserter *inserter) {
    if (!inserter->has_thread) {
        batch_run(&inserter->filling, &inserter->target);
        inserter->filling.cells.count = 0;
        return;
    }

    await(&inserter->is_idle);
    if (!inserter->is_quiet)
        progress_set_count(inserter->target.row_count, "rows");

    struct batch emptied = inserter->handed_over;
    emptied.cells.count = 0;
    inserter->handed_over = inserter->filling;
    inserter->filling = emptied;
    sem_post(&inserter->has_batch);
}

static inline void add_cell(struct inserter *inserter, struct cell cell) {
    PUSH(inserter->pool, inserter->filling.cells, cell);
    if (inserter->filling.cells.count < BATCH_CELLS)
        return;

    if (!inserter->has_thread)
        inserter->has_thread = start_thread(inserter);
    hand_over(inserter);
}

void inserter_execute(struct inserter *inserter, const char *sql) {
    add_cell(inserter, (struct cell){.kind = CELL_STATEMENTS, .bytes = sql});
}

void inserter_begin(struct inserter *inserter, const char *table, const char *columns,
                    size_t rows) {
    struct table_start start = {.name = table, .columns = columns, .rows = rows};
    if (rows)
        add_cell(inserter, (struct cell){.kind = CELL_TABLE,
                                         .table = pool_copy(inserter->pool, &start, sizeof start)});
}

int inserter_finish(struct inserter *inserter) {
    if (inserter->filling.cells.count)
        hand_over(inserter);
    if (inserter->has_thread) {
        hand_over(inserter);
        pthread_join(inserter->thread, NULL);
        inserter->has_thread = false;
    }

    sqlite3_finalize(inserter->target.statement);
    inserter->target.statement = NULL;
    return inserter->target.status;
}

void insert_null(struct inserter *inserter) {
    add_cell(inserter, (struct cell){.kind = CELL_NULL});
}

void insert_integer(struct inserter *inserter, int64_t value) {
    add_cell(inserter, (struct cell){.kind = CELL_INTEGER, .integer = value});
}

void insert_index(struct inserter *inserter, uint32_t index) {
    if (index == NONE)
        insert_null(inserter);
    else
        insert_integer(inserter, index);
}

void insert_real(struct inserter *inserter, double value) {
    /* SQLite would store a NaN as NULL, which comparisons skip. */
    if (isnan(value))
        insert_text(inserter, "NaN");
    else
        add_cell(inserter, (struct cell){.kind = CELL_REAL, .real = value});
}

void insert_text(struct inserter *inserter, const char *text) {
    add_cell(inserter, (struct cell){.kind = CELL_TEXT, .bytes = text});
}

void insert_blob(struct inserter *inserter, const void *bytes, size_t size) {
    /* SQLite refuses a blob of over 2 GiB, and so one whose size is cut to that. */
    uint32_t cut_size = (uint32_t)MIN(size, UINT32_MAX);
    add_cell(inserter, (struct cell){.kind = CELL_BLOB, .size = cut_size, .bytes = bytes});
}

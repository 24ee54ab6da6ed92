#include "store/draft.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/progress.h"
#include "store/database.h"
#include "store/writer.h"

struct draft {
    struct writer writer;
    struct pool pool;
    struct trace trace; /* the caller's, but for its pool and its short vectors */

    pthread_t thread;
    bool is_running;
    bool has_slices;
};

static void *write_slices(void *context) {
    struct draft *draft = context;
    struct failure failure;

    if (database_create(":memory:", &draft->writer.inserter.target.database) == SQLITE_OK)
        draft->has_slices = failure_guard(writer_add_slices, &draft->writer, &failure);
    return NULL;
}

#define COPY_ITEMS(pool, vector)                                                                   \
    ((vector).items = pool_copy(pool, (vector).items, (vector).count * sizeof *(vector).items))

static bool copy_short_vectors(void *context, struct failure *failure) {
    struct trace *trace = context;
    (void)failure;

    COPY_ITEMS(trace->pool, trace->sites);
    COPY_ITEMS(trace->pool, trace->tensors);
    COPY_ITEMS(trace->pool, trace->elements);
    return true;
}

struct draft *draft_start(const struct trace *trace) {
    struct draft *draft = aligned_alloc(_Alignof(struct draft), sizeof *draft);
    if (!draft)
        return NULL;

    *draft = (struct draft){.trace = *trace, .is_running = true};
    draft->trace.pool = &draft->pool;
    draft->writer.trace = &draft->trace;
    draft->writer.inserter.pool = &draft->pool;
    draft->writer.inserter.is_quiet = true;

    struct failure failure;
    if (failure_guard(copy_short_vectors, &draft->trace, &failure) &&
        pthread_create(&draft->thread, NULL, write_slices, draft) == 0)
        return draft;

    pool_release(&draft->pool);
    free(draft);
    return NULL;
}

void draft_await(struct draft *draft) {
    if (!draft || !draft->is_running)
        return;
    pthread_join(draft->thread, NULL);
    draft->is_running = false;
}

static void empty_draft(struct draft *draft) {
    draft_await(draft);
    writer_close(&draft->writer);
    pool_release(&draft->pool);
}

/* ---- Whether a draft is right. These compare all that writer_add_slices reads. ---- */

static bool is_same_text(const char *a, const char *b) {
    return a == b || (a && b && !strcmp(a, b));
}

static bool is_same_event(const struct event *a, const struct event *b) {
    return a->kind == b->kind && a->type == b->type && a->bits == b->bits && a->site == b->site &&
           a->launch == b->launch && a->thread == b->thread && a->epoch == b->epoch &&
           a->block == b->block && a->tensor == b->tensor && a->offset == b->offset &&
           a->first_edge == b->first_edge && a->edge_count == b->edge_count &&
           a->origin == b->origin && is_same_text(a->note, b->note);
}

static bool is_same_edge(const struct edge *a, const struct edge *b) {
    return a->source == b->source && a->role == b->role;
}

static bool is_same_slice(const struct element *a, const struct element *b) {
    return a->root == b->root && a->first_event == b->first_event && a->end_event == b->end_event &&
           a->tensor == b->tensor && is_same_text(a->gap, b->gap);
}

static bool is_same_tensor(const struct tensor *a, const struct tensor *b) {
    return is_same_text(a->name, b->name) && a->role == b->role && a->space == b->space &&
           a->type == b->type && a->parts == b->parts && a->rank == b->rank &&
           !memcmp(a->extents, b->extents, sizeof a->extents) &&
           !memcmp(a->strides, b->strides, sizeof a->strides) && a->base == b->base &&
           a->allocation == b->allocation && a->allocation_offset == b->allocation_offset;
}

/* A call of the host gets its line late, but is no event's site. */
static bool is_same_site(const struct site *a, const struct site *b) {
    return a->frames || (is_same_text(a->op, b->op) && a->file == b->file && a->line == b->line &&
                         a->column == b->column && a->in_library == b->in_library);
}

/* Joining traces doesn't copy a saved launch's memory. */
static bool is_same_saved(const struct saved_launch *a, const struct saved_launch *b) {
    return a->launch == b->launch && a->memory.items == b->memory.items &&
           a->memory.count == b->memory.count;
}

static bool has_same_slices(const struct trace *drafted, const struct trace *finished) {
    if (finished->events.count != drafted->events.count ||
        finished->edges.count != drafted->edges.count ||
        finished->elements.count != drafted->elements.count ||
        finished->saved_launches.count != drafted->saved_launches.count ||
        finished->tensors.count < drafted->tensors.count ||
        finished->sites.count < drafted->sites.count)
        return false;

    bool is_same = true;
    for (size_t i = 0; i < drafted->events.count; i++)
        is_same &= is_same_event(&drafted->events.items[i], &finished->events.items[i]);
    for (size_t i = 0; i < drafted->edges.count; i++)
        is_same &= is_same_edge(&drafted->edges.items[i], &finished->edges.items[i]);
    for (size_t i = 0; i < drafted->elements.count; i++)
        is_same &= is_same_slice(&drafted->elements.items[i], &finished->elements.items[i]);
    for (size_t i = 0; i < drafted->tensors.count; i++)
        is_same &= is_same_tensor(&drafted->tensors.items[i], &finished->tensors.items[i]);
    for (size_t i = 0; i < drafted->sites.count; i++)
        is_same &= is_same_site(&drafted->sites.items[i], &finished->sites.items[i]);
    for (size_t i = 0; i < drafted->saved_launches.count; i++)
        is_same &=
            is_same_saved(&drafted->saved_launches.items[i], &finished->saved_launches.items[i]);
    return is_same;
}

/* ---- Saving ---- */

static bool copy_to_file(sqlite3 *memory, const char *path) {
    sqlite3 *file;
    sqlite3_backup *backup = NULL;

    unlink(path);
    if (database_create(path, &file) == SQLITE_OK &&
        sqlite3_exec(file, DATABASE_WITHOUT_JOURNAL, NULL, NULL, NULL) == SQLITE_OK)
        backup = sqlite3_backup_init(file, "main", memory, "main");
    bool is_copied = backup && sqlite3_backup_step(backup, -1) == SQLITE_DONE;

    sqlite3_backup_finish(backup);
    sqlite3_close(file);
    if (!is_copied)
        unlink(path);
    return is_copied;
}

bool draft_save(struct draft *draft, const char *path, const struct trace *finished) {
    progress_stage("writing the trace");
    draft->writer.inserter.is_quiet = false;
    if (!has_same_slices(&draft->trace, finished))
        return false;

    struct failure failure;
    draft_await(draft);
    draft->writer.trace = finished;
    bool is_saved = draft->has_slices && failure_guard(writer_add_rest, &draft->writer, &failure) &&
                    copy_to_file(draft->writer.inserter.target.database, path);
    empty_draft(draft);
    return is_saved;
}

void draft_free(struct draft *draft) {
    if (!draft)
        return;

    empty_draft(draft);
    free(draft);
}

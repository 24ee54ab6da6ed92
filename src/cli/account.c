/* Reads a process's journal, and the parts that it names. */
#include <string.h>

#include "base/system.h"
#include "cli/run.h"
#include "model/join.h"
#include "store/store.h"

#define LARGEST_JOURNAL (1ULL << 36)

const char *account_frames(const struct account *account, uint32_t call) {
    return call < account->calls.count ? account->calls.items[call] : NULL;
}

static void take_entry(struct pool *pool, struct account *account, struct map *kernels,
                       const struct entry *entry) {
    struct account_launch *launch =
        entry->launch < account->launches.count ? &account->launches.items[entry->launch] : NULL;
    uint32_t kernel = entry->kind == ENTRY_LAUNCH ? map_get(kernels, entry->index, 0) : NONE;
    if (entry->kind == ENTRY_KERNEL) {
        *map_slot(pool, kernels, entry->index, 0) = (uint32_t)account->entries.count;
    } else if (entry->kind == ENTRY_CALL) {
        PUSH(pool, account->calls, entry->bytes);
    } else if (kernel != NONE && entry->launch == account->launches.count) {
        PUSH(pool, account->launches,
             {.kernel = account->entries.items[kernel]->bytes,
              .has_ptx = !account->entries.items[kernel]->launch});
        memcpy(&LAST(account->launches).shape, entry->bytes, sizeof(struct launch_entry));
        LAST(account->launches).frames =
            account_frames(account, LAST(account->launches).shape.call);
    } else if (entry->kind == ENTRY_FINISHED) {
        for (size_t i = entry->launch; i <= entry->index && i < account->launches.count; i++)
            account->launches.items[i].has_finished = true;
    } else if (launch && (entry->kind == ENTRY_REJECTED ||
                          (entry->kind == ENTRY_STATUS && !launch->status))) {
        launch->status = entry->bytes;
        launch->is_rejected = entry->kind == ENTRY_REJECTED;
    } else if (launch && (entry->kind == ENTRY_FAILURE || entry->kind == ENTRY_HANG) &&
               !account->trouble) {
        account->trouble = entry;
    } else if (entry->kind == ENTRY_ERROR && !account->error) {
        account->error = entry;
    }
    if (entry->kind != ENTRY_LAUNCH && entry->kind != ENTRY_FINISHED)
        PUSH(pool, account->entries, entry);
}

bool account_read(struct pool *pool, const char *folder, uint32_t ordinal,
                  struct account *account) {
    struct journal_header header = {.is_cut = true};
    struct failure absent;
    struct map kernels = {0};
    char *bytes;
    size_t size;
    if (!file_read(pool, journal_path(pool, folder, ordinal), LARGEST_JOURNAL, &bytes, &size,
                   &absent))
        return false;
    memcpy(&header, bytes, MIN(size, sizeof header));
    *account = (struct account){
        .folder = folder, .ordinal = ordinal, .process = header.process, .is_cut = header.is_cut};
    for (const struct entry *entry = NULL; (entry = journal_next(bytes, size, entry));)
        take_entry(pool, account, &kernels, entry);
    return true;
}

static void note_real_values(const struct account *account, uint32_t part, struct trace *trace) {
    EACH(entry, account->entries) {
        size_t next = 0;
        EACH(element, trace->elements) {
            if ((*entry)->kind != ENTRY_REPRODUCED || (*entry)->index != part ||
                element->tensor == NONE || (next + 1) * sizeof(uint64_t) > (*entry)->size)
                continue;
            memcpy(&element->real_bits, (*entry)->bytes + next++ * sizeof(uint64_t),
                   sizeof(uint64_t));
            if (element->root == NONE && element->gap) /* the passes never came to its value */
                element->bits = element->real_bits;
            else
                element->reproduced =
                    element->real_bits == element->bits ? REPRODUCED_YES : REPRODUCED_NO;
        }
    }
}

static bool is_same_launch(const struct trace_launch *a, const struct trace_launch *b) {
    return a && !strcmp(a->kernel, b->kernel) && !memcmp(a->grid, b->grid, sizeof a->grid) &&
           !memcmp(a->block, b->block, sizeof a->block);
}

bool account_absorb_parts(const struct account *account, struct trace *trace, const char **only,
                          struct failure *failure) {
    size_t count = 0;
    EACH(entry, account->entries) {
        const char *path =
            (*entry)->kind == ENTRY_PART
                ? journal_part_path(trace->pool, account->folder, account->ordinal, (*entry)->index)
                : NULL;
        struct trace part;
        if (!path || !file_exists(path))
            continue;
        if (!store_load(trace->pool, path, true, &part, failure))
            return false;
        if (part.launches.count != 1 ||
            !is_same_launch(trace_launch(trace, (*entry)->launch), part.launches.items))
            continue;
        note_real_values(account, (*entry)->index, &part);
        trace_absorb(trace, &part);
        *only = count++ ? NULL : path;
    }
    return true;
}

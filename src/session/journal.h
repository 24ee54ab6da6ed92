/* What a traced process tells the command.
 *
 * The command makes a folder for the run and names it in the environment. Each process that uses
 * CUDA appends to a journal of its own there, through a shared mapping, so that whatever it had
 * said survives a crash or a kill. Each launch that it examines becomes a small trace, a "part".
 * The command joins these once the program has ended. */
#ifndef SESSION_JOURNAL_H
#define SESSION_JOURNAL_H

#include "base/pool.h"
#include "ptx/launch.h"

#define RUN_VARIABLE "TIGERTAIL_RUN"
#define CUPTI_VARIABLE "TIGERTAIL_CUPTI" /* the library to load */
#define RUN_OPTIONS "options"            /* the words of the command line, each ending in a NUL */
#define RUN_ERRAND "errand"              /* a struct errand, in a run that repeats the program */
#define RUN_INTERRUPTED "interrupted"    /* exists once the user has pressed Ctrl-C */

enum { STATUS_HANG = 124, STATUS_NO_TRACE = 125 };

/* Of the reasons why launches didn't hold an element, the user is told the best. */
enum miss_rank { MISS_UNUSABLE, MISS_MISFIT, MISS_DECLARED };

enum entry_kind {
    ENTRY_NONE,
    ENTRY_KERNEL,     /* 1 if it has no usable PTX, index; its name */
    ENTRY_CALL,       /* index; its frames */
    ENTRY_LAUNCH,     /* launch, index of the kernel; a struct launch_entry */
    ENTRY_STATUS,     /* launch; text */
    ENTRY_FINISHED,   /* launches from `launch` to `index` have ended well */
    ENTRY_FAILURE,    /* one of those launches failed; text */
    ENTRY_HANG,       /* one of those launches didn't end; text */
    ENTRY_REJECTED,   /* launch; text */
    ENTRY_NOTE,       /* a key, a NUL, and a value */
    ENTRY_ERROR,      /* index of a call, or NONE; text: why there can be no trace */
    ENTRY_MISS,       /* a miss_rank, index of an element or NONE for --trace-block; text */
    ENTRY_MET,        /* 0 if a search found nothing wrong, index of an element */
    ENTRY_PART,       /* launch, index; the file is gone if a later part replaced it */
    ENTRY_REPRODUCED, /* index of a part; the real launch's bits for each of its elements */
    ENTRY_WRITE,      /* the next launch; a struct write_entry */
    ENTRY_REACHES,    /* launch, index of an allocation that it may write; NONE for any */
    ENTRY_CHANGED,    /* launch with no PTX, index of an errand's value that it changed; the bits */
};

struct entry {
    uint32_t kind; /* written last */
    uint32_t launch, index, size;
    char bytes[]; /* with a NUL after them */
};

struct launch_entry {
    uint32_t grid[3], block[3], call;
};

/* A copy or a memset by the host. Memory is named by its allocation, which repeats from run to
 * run where an address doesn't. */
struct write_entry {
    uint32_t allocation, source; /* the source is NONE for the host's memory, or a memset */
    uint64_t offset, source_offset, size;
    uint32_t call;
    bool is_memset, is_exact;
};

struct journal_header {
    int64_t process;
    uint64_t is_cut;   /* there was no room for some entries */
    double busy_since; /* on clock_seconds, while a launch is being examined; otherwise 0 */
    char activity[104];
};

struct journal {
    char path[4096];
    uint32_t ordinal; /* processes are numbered in the order that they start a journal */
    struct journal_header *header;
    size_t size, used;
};

bool journal_start(struct journal *journal, const char *folder, struct failure *failure);
/* An entry that finds no room is dropped, and the header says so. */
void journal_add(struct journal *journal, enum entry_kind kind, uint32_t launch, uint32_t index,
                 uint32_t size, const void *bytes);
void journal_say(struct journal *journal, enum entry_kind kind, uint32_t launch, uint32_t index,
                 const char *format, ...) PRINTF_LIKE(5);

const char *journal_path(struct pool *pool, const char *folder, uint32_t ordinal);
const char *journal_part_path(struct pool *pool, const char *folder, uint32_t ordinal,
                              uint32_t part);
/* The entry after another, or with null the first, in a journal's bytes. Null at the end. */
const struct entry *journal_next(const char *bytes, size_t size, const struct entry *entry);

#endif

#include "session/journal.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#define JOURNAL_NAME "%s/journal.%u"
enum { FIRST_SIZE = 64 << 10 };

static size_t room_for(size_t size) {
    return sizeof(struct entry) + (size + 8) / 8 * 8;
}

/* The file's blocks are taken ahead, since a mapped write to a full disk would kill the program. */
static bool grow(struct journal *journal, size_t size) {
    struct rlimit limit;
    errno = EFBIG;
    if (!getrlimit(RLIMIT_FSIZE, &limit) && size > limit.rlim_cur)
        return false;
    int file = open(journal->path, O_RDWR | O_CLOEXEC);
    if (file < 0)
        return false;
    errno = posix_fallocate(file, 0, (off_t)size);
    void *mapped =
        errno ? MAP_FAILED : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    if (mapped == MAP_FAILED)
        return false;
    if (journal->header)
        munmap(journal->header, journal->size);
    journal->header = mapped;
    journal->size = size;
    return true;
}

bool journal_start(struct journal *journal, const char *folder, struct failure *failure) {
    *journal = (struct journal){.used = sizeof *journal->header};
    int file;
    for (;; journal->ordinal++) {
        snprintf(journal->path, sizeof journal->path, JOURNAL_NAME, folder, journal->ordinal);
        if ((file = open(journal->path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600)) >= 0 ||
            errno != EEXIST)
            break;
    }
    if (file < 0 || close(file) || !grow(journal, FIRST_SIZE))
        return FAIL(failure, "can't write in %s: %s", folder, strerror(errno));
    journal->header->process = getpid();
    return true;
}

void journal_add(struct journal *journal, enum entry_kind kind, uint32_t launch, uint32_t index,
                 uint32_t size, const void *bytes) {
    size_t end = journal->used + room_for(size);
    if (journal->header->is_cut ||
        (end > journal->size && !grow(journal, MAX(2 * journal->size, end)))) {
        journal->header->is_cut = true;
        return;
    }
    struct entry *added = (void *)((char *)journal->header + journal->used);
    *added = (struct entry){ENTRY_NONE, launch, index, size};
    if (size)
        memcpy(added->bytes, bytes, size);
    __atomic_store_n(&added->kind, kind, __ATOMIC_RELEASE);
    journal->used = end;
}

void journal_say(struct journal *journal, enum entry_kind kind, uint32_t launch, uint32_t index,
                 const char *format, ...) {
    char text[8192];
    va_list arguments;
    va_start(arguments, format);
    size_t length = (size_t)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    journal_add(journal, kind, launch, index, (uint32_t)MIN(length, sizeof text - 1), text);
}

const char *journal_path(struct pool *pool, const char *folder, uint32_t ordinal) {
    return pool_format(pool, JOURNAL_NAME, folder, ordinal);
}

const char *journal_part_path(struct pool *pool, const char *folder, uint32_t ordinal,
                              uint32_t part) {
    return pool_format(pool, "%s/part.%u.%u", folder, ordinal, part);
}

const struct entry *journal_next(const char *bytes, size_t size, const struct entry *entry) {
    size_t at = entry ? (size_t)((const char *)entry - bytes) + room_for(entry->size)
                      : sizeof(struct journal_header);
    if (at + sizeof *entry > size)
        return NULL;
    entry = (const void *)(bytes + at);
    return entry->kind && at + room_for(entry->size) <= size ? entry : NULL;
}

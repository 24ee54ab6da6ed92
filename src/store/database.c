/* Traces are opened without locks, which some network and cluster file systems lack. None are
 * needed: a trace is written once, under a private name, and the reader checks all that it reads.
 */
#include "store/database.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The Unix VFS whose locks do nothing. */
#define VFS_WITHOUT_LOCKS "unix-none"

/* From "The Database Header" in SQLite's "Database File Format". */
#define HEADER_MAGIC "SQLite format 3"
enum { HEADER_SIZE = 100, READ_VERSION_AT = 19, APPLICATION_ID_AT = 68 };
enum { READ_VERSION_WAL = 2 };

enum { LOCK_WAIT_MS = 3000 };

/* False unless it is a regular file that starts as an SQLite database does. */
static bool read_header(const char *path, uint8_t header[HEADER_SIZE]) {
    /* Merely opening a FIFO or a device can have effects. */
    struct stat status;
    if (stat(path, &status) || !S_ISREG(status.st_mode))
        return false;

    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    ssize_t size = read(file, header, HEADER_SIZE);
    close(file);

    return size == HEADER_SIZE && !memcmp(header, HEADER_MAGIC, sizeof HEADER_MAGIC);
}

bool store_is_trace(const char *path) {
    uint8_t header[HEADER_SIZE];
    if (!read_header(path, header))
        return false;

    uint32_t application;
    memcpy(&application, header + APPLICATION_ID_AT, sizeof application);
    return ntohl(application) == STORE_APPLICATION;
}

int database_create(const char *path, sqlite3 **database) {
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;
    return sqlite3_open_v2(path, database, flags, VFS_WITHOUT_LOCKS);
}

int database_open(struct pool *pool, const char *path, sqlite3 **database) {
    /* Another tool may have given the trace a write-ahead log, which can't be read without locks.
     */
    uint8_t header[HEADER_SIZE];
    bool has_log = read_header(path, header) && header[READ_VERSION_AT] == READ_VERSION_WAL;
    const char *vfs = has_log ? NULL : VFS_WITHOUT_LOCKS;

    /* A name such as "file:x" or ":memory:" must mean the file of that name. */
    if (path[0] != '/')
        path = pool_format(pool, "./%s", path);
    int status = sqlite3_open_v2(path, database, SQLITE_OPEN_READONLY | SQLITE_OPEN_NOMUTEX, vfs);

    /* The first reader of such a log locks out the others, while it makes the log's index. */
    return status == SQLITE_OK ? sqlite3_busy_timeout(*database, LOCK_WAIT_MS) : status;
}

#include "base/system.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

bool file_read(struct pool *pool, const char *path, size_t limit, char **bytes, size_t *size,
               struct failure *failure) {
    struct stat status;
    if (stat(path, &status))
        return FAIL(failure, "can't read %s: %s", path, strerror(errno));
    if (!S_ISREG(status.st_mode))
        return FAIL(failure, "can't read %s: it is not a regular file", path);
    size_t wanted = (size_t)status.st_size, done = 0;
    if (wanted > limit)
        return FAIL(failure, "can't read %s: it is over the limit of %zu bytes", path, limit);
    *bytes = pool_allocate(pool, wanted + 1, 1);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t got = file;
    while (got >= 0 && done < wanted && (got = read(file, *bytes + done, wanted - done)) > 0)
        done += (size_t)got;
    if (got < 0)
        failure_set(failure, "can't read %s: %s", path, strerror(errno));
    if (file >= 0)
        close(file);
    if (size)
        *size = done;
    return got >= 0;
}

bool file_write(const char *path, const void *bytes, size_t size, struct failure *failure) {
    int file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    ssize_t put = file;
    for (size_t done = 0; put >= 0 && done < size; done += (size_t)put)
        put = write(file, (const char *)bytes + done, size - done);
    if (put < 0)
        failure_set(failure, "can't write %s: %s", path, strerror(errno));
    if (file >= 0)
        close(file);
    return put >= 0;
}

bool file_exists(const char *path) {
    return access(path, F_OK) == 0;
}

bool file_is_same(const char *path, const char *other) {
    struct stat a, b;
    return !stat(path, &a) && !stat(other, &b) && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

double clock_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

void clock_sleep(double seconds) {
    struct timespec pause = {.tv_sec = (time_t)seconds};
    pause.tv_nsec = (long)((seconds - (double)pause.tv_sec) * 1e9);
    nanosleep(&pause, NULL);
}

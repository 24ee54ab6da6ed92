/* Starts the program with a backend inside it. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/system.h"
#include "cli/run.h"
#include "cli/toolkit.h"

/* A setting that puts a value before any that the variable has. */
static const char *prepended(struct pool *pool, const char *name, const char *value,
                             const char *separator) {
    const char *before = getenv(name);
    return pool_format(pool, "%s=%s%s%s", name, value, before && *before ? separator : "",
                       before ? before : "");
}

static bool add_backend(struct run *run, word_list *settings, struct failure *failure) {
    struct pool *pool = run->pool;
    const char *libraries = toolkit_own_path(pool, "lib/tigertail"),
               *link = pool_format(pool, "%s/lib", run->folder), *cupti = toolkit_cupti(pool);
    const char *library = pool_format(
        pool, "%s/%s", libraries, run->uses_gpu ? "libtigertail-gpu.so" : "cpu/libcudart.so.13");
    if (!file_exists(library))
        return FAIL(failure, "%s is missing; install tigertail again", library);
    if (run->uses_gpu) {
        PUSH(pool, *settings, pool_format(pool, "CUDA_INJECTION64_PATH=%s", library));
        if (cupti)
            PUSH(pool, *settings, pool_format(pool, CUPTI_VARIABLE "=%s", cupti));
        return true;
    }
    if (symlink(libraries, link) && errno != EEXIST)
        return FAIL(failure, "can't write in %s: %s", run->folder, strerror(errno));
    /* Preloading wins over a program's own run path. */
    PUSH(pool, *settings,
         pool_format(pool, "LD_PRELOAD=%s %s/cpu/libcudart.so.13 %s/cpu/libcudart.so.12",
                     getenv("LD_PRELOAD") ? getenv("LD_PRELOAD") : "", link, link));
    PUSH(pool, *settings,
         prepended(pool, "LD_LIBRARY_PATH", pool_format(pool, "%s/cpu", link), ":"));
    return true;
}

/* Python programs build their kernels as they run, and these make such builds traceable. */
static void add_python(struct run *run, word_list *settings) {
    struct pool *pool = run->pool;
    const char *include = toolkit_own_path(pool, "include"),
               *hooks = toolkit_own_path(pool, "lib/tigertail/python");
    PUSH(pool, *settings, pool_format(pool, "TIGERTAIL_INCLUDE=%s", include));
    if (run->uses_gpu && !strchr(hooks, ':'))
        PUSH(pool, *settings, prepended(pool, "PYTHONPATH", hooks, ":"));
}

bool run_program(struct run *run, const struct errand *errand, const char **journals,
                 struct failure *failure) {
    struct pool *pool = run->pool;
    struct text words = {.pool = pool};
    word_list settings = {0};
    *journals = pool_format(pool, "%s/%u", run->folder, run->repeats++);
    if (mkdir(*journals, 0700))
        return FAIL(failure, "can't write in %s: %s", run->folder, strerror(errno));
    EACH(word, run->words) {
        /* The program may change its folder before it reads the reference. */
        char real[4096];
        const char *reference = run->options.reference;
        bool is_reference = reference && reference >= *word && reference < *word + strlen(*word) &&
                            realpath(reference, real);
        const char *passed =
            is_reference ? pool_format(pool, "%.*s%s", (int)(reference - *word), *word, real)
                         : *word;
        text_append(&words, passed, strlen(passed) + 1);
    }
    PUSH(pool, settings, pool_format(pool, RUN_VARIABLE "=%s", *journals));
    add_python(run, &settings);
    return file_write(pool_format(pool, "%s/" RUN_OPTIONS, *journals), words.items, words.count,
                      failure) &&
           (!errand ||
            file_write(pool_format(pool, "%s/" RUN_ERRAND, *journals), errand,
                       sizeof *errand + errand->value_count * sizeof *errand->values, failure)) &&
           add_backend(run, &settings, failure) &&
           process_wait_for(run, run->command, settings, *journals, errand, failure);
}

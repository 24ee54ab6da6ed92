/* Builds the program from its sources. */
#include <string.h>

#include "base/system.h"
#include "cli/run.h"
#include "cli/toolkit.h"
#include "executor/executor.h"

static bool names_architecture(const struct options *options) {
    EACH(flag, options->nvcc_flags)
        if (text_starts_with(*flag, "-arch") || text_starts_with(*flag, "--gpu-architecture") ||
            text_starts_with(*flag, "-gencode") || text_starts_with(*flag, "--generate-code"))
            return true;
    return false;
}

static bool check_source(const char *source, struct failure *failure) {
    static const char *const suffixes[] = {".cu", ".cpp", ".cc", ".cxx", ".c", ".o", ".a", ".so"};
    if (!file_exists(source))
        return FAIL(failure, "there is no file %s; a program's own arguments go after --", source);
    for (size_t i = 0; i < COUNT_OF(suffixes); i++)
        if (text_ends_with(source, suffixes[i]))
            return true;
    return FAIL(
        failure,
        "%s is not a source file; to trace a program that is already built, put -- before it",
        source);
}

bool run_build(struct run *run, struct failure *failure) {
    struct pool *pool = run->pool;
    const struct options *options = &run->options;
    if (!options->sources.count) {
        run->command = options->command;
        return !(options->nvcc_flags.count || options->no_opt) ||
               FAIL(failure, "compiler flags need a source to build; add them to your own build, "
                             "beside `tigertail flags`");
    }
    EACH(source, options->sources)
        if (!check_source(*source, failure))
            return false;
    const char *nvcc = toolkit_nvcc(pool), *name = text_base_name(options->sources.items[0]);
    const char *program = pool_format(pool, "%s/program", run->folder);
    if (!nvcc)
        return FAIL(
            failure,
            "there is no nvcc to build %s; put the CUDA Toolkit's bin folder on PATH, or set NVCC",
            name);
    struct gpu_description gpu = {0};
    word_list command = {0}, flags = toolkit_flags(pool, options->no_opt);
    PUSH(pool, command, nvcc);
    EACH(flag, flags)
        PUSH(pool, command, *flag);
    if (!names_architecture(options) && run->uses_gpu && !toolkit_describe_gpu(&gpu, failure))
        return FAIL(failure, "%s; use --backend cpu", failure->message);
    if (!names_architecture(options))
        PUSH(pool, command,
             run->uses_gpu ? pool_format(pool, "-arch=sm_%d", gpu.architecture)
                           : pool_format(pool, "-arch=compute_%d", EXECUTOR_ARCHITECTURE));
    EACH(source, options->sources)
        PUSH(pool, command, *source);
    EACH(flag, options->nvcc_flags)
        PUSH(pool, command, *flag);
    PUSH(pool, command, "-o");
    PUSH(pool, command, program);
    const char *unloaded = "LD_PRELOAD="; /* what the user preloads is for the program */
    if (!process_wait_for(run, command, (word_list){&unloaded, 1, 1}, NULL, false, failure))
        return false;
    if (run->status || !file_exists(program))
        return FAIL(failure, "nvcc could not build %s; mend the errors above", name);
    PUSH(pool, run->command, program);
    EACH(argument, options->command)
        PUSH(pool, run->command, *argument);
    return true;
}

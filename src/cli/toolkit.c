#include "cli/toolkit.h"

#include <cuda.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/system.h"
#include "base/text.h"
#include "built_with.h"
#include "session/journal.h"

/* The folder some levels above a file, after any links. */
static const char *folder_above(struct pool *pool, const char *path, int levels) {
    char real[4096];
    if (!path || !realpath(path, real))
        return "";
    for (char *slash; levels-- && (slash = strrchr(real, '/'));)
        *slash = '\0';
    return pool_format(pool, "%s", real);
}

const char *toolkit_own_path(struct pool *pool, const char *below) {
    return pool_format(pool, "%s/%s", folder_above(pool, "/proc/self/exe", 2), below);
}

const char *toolkit_find_program(struct pool *pool, const char *name) {
    if (strchr(name, '/'))
        return access(name, X_OK) ? NULL : name;
    for (const char *at = getenv("PATH"); at && *at; at += *at == ':') {
        size_t length = strcspn(at, ":");
        const char *path = pool_format(pool, "%.*s/%s", (int)length, at, name);
        if (length && !access(path, X_OK))
            return path;
        at += length;
    }
    return NULL;
}

const char *toolkit_nvcc(struct pool *pool) {
    if (getenv("NVCC") && *getenv("NVCC"))
        return toolkit_find_program(pool, getenv("NVCC"));
    const char *home = getenv("CUDA_HOME") ? getenv("CUDA_HOME") : getenv("CUDA_PATH");
    const char *names[] = {"nvcc",
                           pool_format(pool, "%s/bin/nvcc", home ? home : "/usr/local/cuda"),
                           BUILT_WITH_NVCC},
               *found = NULL;
    for (size_t i = 0; !found && i < COUNT_OF(names); i++)
        found = toolkit_find_program(pool, names[i]);
    return found;
}

/* The folder of the toolkit that holds a library, or null. */
static const char *find_library(struct pool *pool, const char *name) {
    const char *homes[] = {folder_above(pool, toolkit_nvcc(pool), 2), BUILT_WITH_CUPTI,
                           getenv("CUDA_HOME"), "/usr/local/cuda"};
    static const char *const folders[] = {"lib64", "lib", "extras/CUPTI/lib64"};
    for (size_t i = 0; i < COUNT_OF(homes); i++)
        for (size_t j = 0; homes[i] && *homes[i] && j < COUNT_OF(folders); j++)
            if (file_exists(pool_format(pool, "%s/%s/%s", homes[i], folders[j], name)))
                return pool_format(pool, "%s/%s", homes[i], folders[j]);
    return NULL;
}

const char *toolkit_cupti(struct pool *pool) {
    static const char *const names[] = {"libcupti.so", "libcupti.so.13", "libcupti.so.12"};
    if (getenv(CUPTI_VARIABLE))
        return getenv(CUPTI_VARIABLE);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *folder = find_library(pool, names[i]);
        if (folder)
            return pool_format(pool, "%s/%s", folder, names[i]);
    }
    return NULL;
}

/* The CPU backend stands in for a shared cudart. The run path lets the program find the real one
 * when it runs on its own. */
word_list toolkit_flags(struct pool *pool, bool no_opt) {
    const char *always[] = {"-DTIGERTAIL",
                            pool_format(pool, "-I%s", toolkit_own_path(pool, "include")),
                            "-lineinfo", "-g", "-cudart=shared"};
    const char *libraries = find_library(pool, "libcudart.so");
    word_list flags = {0};
    for (size_t i = 0; i < COUNT_OF(always); i++)
        PUSH(pool, flags, always[i]);
    if (libraries) {
        PUSH(pool, flags, pool_format(pool, "-L%s", libraries));
        PUSH(pool, flags, pool_format(pool, "-Xlinker=-rpath=%s", libraries));
    }
    if (no_opt)
        PUSH(pool, flags, "--Ofast-compile=max");
    return flags;
}

bool toolkit_has_gpu(void) {
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    bool has_device =
        file_exists("/dev/nvidiactl") || file_exists("/dev/dxg") || file_exists("/dev/nvmap");
    return has_device && !(visible && (!*visible || *visible == '-')) &&
           dlopen("libcuda.so.1", RTLD_LAZY);
}

#define DRIVER_CALL(name)                                                                          \
    __typeof__(name) *name##_call;                                                                 \
    *(void **)&name##_call = dlsym(library, #name)

bool toolkit_describe_gpu(struct gpu_description *gpu, struct failure *failure) {
    void *library = dlopen("libcuda.so.1", RTLD_LAZY);
    int major = 0, minor = 0;
    if (!library)
        return FAIL(failure, "there is no NVIDIA driver (libcuda.so.1)");
    DRIVER_CALL(cuInit);
    DRIVER_CALL(cuDriverGetVersion);
    DRIVER_CALL(cuDeviceGetName);
    DRIVER_CALL(cuDeviceGetAttribute);
    if (!cuInit_call || !cuDriverGetVersion_call || !cuDeviceGetName_call ||
        !cuDeviceGetAttribute_call || cuDriverGetVersion_call(&gpu->driver_version))
        return FAIL(failure, "libcuda.so.1 is not a working driver");
    CUresult result = cuInit_call(0);
    if (result || (result = cuDeviceGetName_call(gpu->name, sizeof gpu->name, 0)))
        return FAIL(failure, "the driver finds no GPU (error %d)", result);
    cuDeviceGetAttribute_call(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 0);
    cuDeviceGetAttribute_call(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 0);
    gpu->architecture = 10 * major + minor;
    return true;
}

/* The device's state and its errors. */
#include "cpu/device.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

struct device device;
static _Thread_local cudaError_t last_error;
static _Thread_local int depth, saved_errno;

static bool open_memory(void *context, struct failure *failure) {
    (void)context;
    return memory_open(&device.memory, failure);
}

cudaError_t device_enter(void) {
    struct failure failure;
    saved_errno = depth++ ? saved_errno : errno;
    session_lock();
    if (!session_start(&cpu_backend)) {
        fputs("tigertail: this libcudart works only under `tigertail run`\n", stderr);
        session_end_program(STATUS_NO_TRACE);
    }
    if (!device.memory.size && !failure_guard(open_memory, NULL, &failure))
        device_refuse("%s", failure.message);
    return device.sticky;
}

cudaError_t device_leave(cudaError_t result) {
    session_unlock();
    last_error = result ? result : last_error;
    if (!--depth)
        errno = saved_errno;
    return result;
}

_Noreturn void device_refuse(const char *format, ...) {
    struct failure reason;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason.message, sizeof reason.message, format, arguments);
    va_end(arguments);
    session_refuse(reason.message);
    session_end_program(STATUS_NO_TRACE);
}

uint64_t device_total_memory(void) {
    return (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
}

cudaError_t cudaPeekAtLastError(void) {
    return last_error;
}

cudaError_t cudaGetLastError(void) {
    cudaError_t error = last_error;
    last_error = cudaSuccess;
    return error;
}

#define ERRORS(X)                                                                                  \
    X(cudaSuccess, "no error")                                                                     \
    X(cudaErrorInvalidValue, "invalid argument") X(cudaErrorMemoryAllocation, "out of memory")     \
        X(cudaErrorInvalidConfiguration, "invalid configuration argument")                         \
            X(cudaErrorInvalidPitchValue, "invalid pitch argument") X(cudaErrorInvalidSymbol,      \
                                                                      "invalid device symbol")     \
                X(cudaErrorInvalidDeviceFunction,                                                  \
                  "invalid device function") X(cudaErrorInvalidDevice, "invalid device ordinal")   \
                    X(cudaErrorInvalidResourceHandle,                                              \
                      "invalid resource handle") X(cudaErrorNotReady, "device not ready")          \
                        X(cudaErrorIllegalAddress, "an illegal memory access was encountered")     \
                            X(cudaErrorAssert, "device-side assert triggered")                     \
                                X(cudaErrorMisalignedAddress, "misaligned address") X(             \
                                    cudaErrorLaunchFailure, "unspecified launch failure")          \
                                    X(cudaErrorHostMemoryNotRegistered,                            \
                                      "pointer does not correspond to a registered memory region")
#define AS_NAME(error, text)                                                                       \
    case error: return #error;                                                                     \
        #define AS_TEXT(error, text)                                                               \
    case error: return text;

const char *cudaGetErrorName(cudaError_t error) {
    switch (error) {
        ERRORS(AS_NAME)
    default: return "unrecognized error code";
    }
}

const char *cudaGetErrorString(cudaError_t error) {
    switch (error) {
        ERRORS(AS_TEXT)
    default: return "unrecognized error code";
    }
}

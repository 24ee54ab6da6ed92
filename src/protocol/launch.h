/* A launch and its device, as both the agent and the command see them. */
#ifndef PROTOCOL_LAUNCH_H
#define PROTOCOL_LAUNCH_H

#include "base/pool.h"
#include "ptx/launch.h"

/* CUDA allows a kernel 32,764 bytes of parameters. */
enum { MAX_ARGUMENT_BYTES = 32768 };

/* A launch that the program is about to make. */
struct launch {
    uint32_t number;    /* counts the process's launches from 0 */
    const char *kernel; /* its symbol */
    struct launch_shape shape;
    const uint8_t *arguments; /* null if their layout is unknown */
    size_t argument_size;

    /* In the agent: the backend's own record of the launch. */
    void *native;
    /* In the agent, but for a graph's node: when it was reported or let go. */
    double time;
    /* In the agent, for a graph's node: the number of the call site that made it. Otherwise null.
     */
    const uint32_t *node_site;

    /* In the command: every texture that the program has made, the latest last. */
    const struct texture *textures;
    size_t texture_count;
    /* In the command: what a framework has said of it, or null. */
    const struct launch_description *description;
    bool is_triton;
};

struct device_description {
    char name[256];
    char software[128];
    uint32_t architecture; /* 90 for sm_90 */
};

/* An instrumented copy of a kernel, loaded on the device. Only the agent's backend knows more. */
struct backend_module;

enum backend_progress { BACKEND_RUNNING, BACKEND_DONE, BACKEND_FAILED };

#endif

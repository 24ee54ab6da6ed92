/* The calls that launch a kernel. */
#include "agent/gpu/launches.h"

#include <string.h>

#include "agent/gpu/lookout.h"
#include "agent/gpu/node_sites.h"
#include "agent/gpu/progress.h"
#include "base/system.h"
#include "protocol/launch_config.h"

/* The launch that this thread is making, if it `is_begun`. */
static _Thread_local struct pending_launch current;
static _Thread_local bool is_begun;
static _Thread_local bool is_captured;

const uint8_t *launch_pack_arguments(const struct gpu_kernel *kernel, void **values, void **extra) {
    static uint8_t arguments[MAX_ARGUMENT_BYTES]; /* only used under the lock */

    memset(arguments, 0, kernel->argument_size);
    for (size_t i = 0; values && i < kernel->parameters.count; i++) {
        const struct gpu_parameter *parameter = &kernel->parameters.items[i];
        memcpy(arguments + parameter->offset, values[i], parameter->size);
    }

    const void *buffer = NULL;
    size_t size = 0;
    for (; extra && extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
        if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER)
            buffer = extra[1];
        else if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE)
            size = *(const size_t *)extra[1];
    }
    if (buffer)
        memcpy(arguments, buffer, MIN(size, kernel->argument_size));
    return arguments;
}

void launch_take_attribute(struct launch_shape *shape, struct gpu_launch *native,
                           const CUlaunchAttribute *attribute) {
    if (attribute->id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE) {
        shape->is_cooperative = attribute->value.cooperative;
    } else if (attribute->id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION) {
        native->cluster = *attribute;
        launch_set_cluster(shape, attribute->value.clusterDim.x, attribute->value.clusterDim.y,
                           attribute->value.clusterDim.z);
    }
}

CUresult launch_submit(const struct launch *launch, CUfunction function, CUstream stream) {
    const struct launch_shape *shape = &launch->shape;
    CUlaunchAttribute attributes[] = {
        {.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value.cooperative = shape->is_cooperative},
        ((const struct gpu_launch *)launch->native)->cluster};
    bool has_cluster = attributes[1].id != CU_LAUNCH_ATTRIBUTE_IGNORE;
    CUlaunchConfig config = launch_config_of(shape, attributes, has_cluster ? 2 : 1);
    config.hStream = stream;

    size_t size = launch->argument_size;
    void *packed[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, (void *)launch->arguments,
                      CU_LAUNCH_PARAM_BUFFER_SIZE, &size, CU_LAUNCH_PARAM_END};
    return driver.cuLaunchKernelEx(&config, function, NULL, size ? packed : NULL);
}

struct gpu_context *launch_find_context(CUstream stream, struct gpu_context *current_context) {
    CUcontext handle;
    if (stream != CU_STREAM_LEGACY && stream != CU_STREAM_PER_THREAD &&
        driver.cuStreamGetCtx(stream, &handle) == CUDA_SUCCESS)
        return context_find(handle);
    return current_context;
}

const char *launch_find_obstacle(void) {
    return streams_have_capture() ? "a CUDA graph is being captured on another stream" : NULL;
}

static void hold(struct pending_launch *pending, const char *refusal) {
    struct agent_kernel *kernel = pending->native.kernel->identity;
    if (!refusal)
        refusal = launch_find_obstacle();
    if (!refusal)
        pending->context = launch_find_context(pending->stream, pending->context);

    if (refusal || !context_enter(pending->context)) {
        pending->is_awaited = agent_hold_launch(&pending->launch, kernel, NO_CONTEXT,
                                                refusal ? refusal : "it has no usable context");
        return;
    }

    pending->has_lookout = lookout_begin(pending);
    if (pending->has_lookout)
        agent_put_off_hold(&pending->launch, kernel);
    else
        pending->is_awaited =
            agent_hold_launch(&pending->launch, kernel, pending->context->number, NULL);
    context_leave();
}

void launch_look_back(struct pending_launch *pending) {
    if (!pending->has_lookout)
        return;
    if (!context_enter(pending->context)) {
        agent_note_unseen(LOOKOUT_MISSED);
        return;
    }

    if (lookout_sees_anything(pending)) {
        lookout_exchange(pending);
        pending->is_awaited = agent_hold_launch(&pending->launch, pending->native.kernel->identity,
                                                pending->context->number, NULL);
        lookout_exchange(pending);
    }
    context_leave();
}

void launch_announce(struct pending_launch *pending, const char *refusal) {
    pending->launch.native = &pending->native;
    pending->is_awaited = false;
    pending->has_lookout = false;
    if (agent_begin_launch(&pending->launch, pending->native.kernel->identity)) {
        hold(pending, refusal);
        pending->launch.time = clock_seconds();
    }
}

void launch_await(const struct pending_launch *pending, bool was_made) {
    if (!pending->is_awaited)
        return;

    bool can_wait = was_made && !launch_find_obstacle() && context_enter(pending->context);
    agent_after_launch(&pending->launch, can_wait);
    if (can_wait)
        context_leave();
}

/* The attributes are in `current.native` already. */
static void begin(const CUpti_CallbackData *call, CUfunction function, struct launch_shape shape,
                  CUstream stream, void **values, void **extra) {
    const struct gpu_kernel *kernel = kernels_find(function);
    if (!kernel || agent_hides_launches())
        return;

    current.native.kernel = kernel;
    current.launch = (struct launch){.shape = shape};
    if (kernel->has_layout) {
        current.launch.arguments = launch_pack_arguments(kernel, values, extra);
        current.launch.argument_size = kernel->argument_size;
        agent_describe_launch(kernel->identity, current.launch.arguments, kernel->argument_size);
    }

    /* What is captured doesn't run. It is listed at each launch of its graph. */
    current.stream = stream_of_call(call, stream);
    current.is_awaited = false;
    current.has_lookout = false;
    is_begun = true;
    is_captured = stream_is_capturing(current.stream);
    if (is_captured) {
        node_sites_remember(kernel, &current.launch);
        return;
    }

    current.context = context_find(call->context);
    if (!current.context || contexts_are_several())
        current.context = launch_find_context(current.stream, current.context);

    agent_order(ORDER_WORK, current.stream, NULL);
    launch_announce(&current, NULL);
}

static void launch_plain(const CUpti_CallbackData *call, CUpti_CallbackId id) {
    const cuLaunchKernel_params *launch = call->functionParams;
    struct launch_shape shape = SHAPE_OF(launch);
    (void)id;

    current.native.cluster.id = CU_LAUNCH_ATTRIBUTE_IGNORE;
    begin(call, launch->f, shape, launch->hStream, launch->kernelParams, launch->extra);
}

static void launch_cooperative(const CUpti_CallbackData *call, CUpti_CallbackId id) {
    const cuLaunchCooperativeKernel_params *launch = call->functionParams;
    struct launch_shape shape = SHAPE_OF(launch);
    (void)id;

    shape.is_cooperative = true;
    current.native.cluster.id = CU_LAUNCH_ATTRIBUTE_IGNORE;
    begin(call, launch->f, shape, launch->hStream, launch->kernelParams, NULL);
}

static void launch_extended(const CUpti_CallbackData *call, CUpti_CallbackId id) {
    const cuLaunchKernelEx_params *launch = call->functionParams;
    const CUlaunchConfig *config = launch->config;
    (void)id;
    if (!config)
        return;

    struct launch_shape shape = SHAPE_OF(config);
    current.native.cluster.id = CU_LAUNCH_ATTRIBUTE_IGNORE;
    for (unsigned i = 0; config->attrs && i < config->numAttrs; i++)
        launch_take_attribute(&shape, &current.native, &config->attrs[i]);
    begin(call, launch->f, shape, config->hStream, launch->kernelParams, launch->extra);
}

bool launches_keep_lock(void) {
    return is_begun && (current.is_awaited || current.has_lookout);
}

static void finish(const CUpti_CallbackData *call, CUpti_CallbackId id) {
    CUresult result = *(const CUresult *)call->functionReturnValue;
    (void)id;
    if (!is_begun)
        return;
    is_begun = false;
    if (is_captured && result == CUDA_SUCCESS)
        return;

    /* A launch that a capture rejects is listed after all, since that may be the user's bug.
     * Another thread may have packed its arguments over this one's by now, but it writes nothing.
     */
    if (is_captured) {
        current.launch.argument_size = 0;
        launch_announce(&current, driver_error_text(result));
    }

    uint32_t number = current.launch.number;
    if (result == CUDA_SUCCESS) {
        launch_look_back(&current);
        progress_launched((struct launch_range){number, number}, current.context, current.stream,
                          current.launch.time, current.is_awaited);
    } else {
        agent_launch_rejected(number, driver_error_text(result));
    }
    launch_await(&current, result == CUDA_SUCCESS);
}

#define LAUNCHES(handler)                                                                          \
    .before = (handler), .succeeded = finish, .failed = finish, .changes_device = true

const struct watched_call launch_calls[] = {
    WATCH_PTSZ(cuLaunchKernel, LAUNCHES(launch_plain)),
    WATCH_PTSZ(cuLaunchCooperativeKernel, LAUNCHES(launch_cooperative)),
    WATCH_PTSZ(cuLaunchKernelEx, LAUNCHES(launch_extended)),
    {0},
};

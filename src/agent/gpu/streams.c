/* Streams, their captures into graphs, and the calls that may end a context. */
#include <pthread.h>
#include <string.h>

#include "agent/gpu/handlers.h"
#include "agent/gpu/progress.h"

/* While one of these lasts, waiting for the context would invalidate it, so no pass can run. */
struct capture {
    CUstream stream;
    pthread_t thread; /* tells the per-thread default streams apart */
    CUcontext context;
};

static struct pool pool;
static VECTOR(struct capture) captures;

CUstream stream_of_call(const CUpti_CallbackData *call, CUstream parameter) {
    if (parameter)
        return parameter;
    bool is_per_thread = strstr(call->functionName, "_pt"); /* _ptsz or _ptds */
    return is_per_thread ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
}

bool streams_have_capture(void) {
    return captures.count > 0;
}

bool stream_is_capturing(CUstream stream) {
    /* The legacy stream can't be captured, and asking about it during a capture is an error. */
    if (!streams_have_capture() || stream == CU_STREAM_LEGACY)
        return false;

    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    driver.cuStreamIsCapturing(stream, &status);
    return status != CU_STREAM_CAPTURE_STATUS_NONE;
}

static void remove_capture(struct capture *capture) {
    *capture = LAST(captures);
    captures.count--;
}

void streams_context_ended(const struct gpu_context *context) {
    for (size_t i = captures.count; i-- > 0;)
        if (captures.items[i].context == context->handle)
            remove_capture(&captures.items[i]);
}

/* Each call that begins or ends a capture, or destroys a stream, has the stream first. */
static CUstream first_stream(const CUpti_CallbackData *call) {
    return stream_of_call(call, PARAMETERS(cuStreamEndCapture)->hStream);
}

/* This comes before the call, so that no other thread starts a pass while it is under way. */
static void begin_capture(const CUpti_CallbackData *call, CUpti_CallbackId id) {
    (void)id;
    PUSH(&pool, captures,
         {.stream = first_stream(call), .thread = pthread_self(), .context = call->context});
}

static void end_capture(const CUpti_CallbackData *call, CUpti_CallbackId id) {
    CUstream stream = first_stream(call);
    (void)id;

    EACH(capture, captures) {
        bool is_other_thread = !pthread_equal(capture->thread, pthread_self());
        if (capture->stream == stream && !(stream == CU_STREAM_PER_THREAD && is_other_thread)) {
            remove_capture(capture);
            return;
        }
    }
}

/* Ending a capture that has been invalidated fails, but does end it. Other failures don't. */
static void end_capture_if_over(const CUpti_CallbackData *call, CUpti_CallbackId id) {
    if (!stream_is_capturing(first_stream(call)))
        end_capture(call, id);
}

/* Whether the context really ends is for the driver to say, since a release may not be the last. */
static void wait_before_context_ends(const CUpti_CallbackData *call, CUpti_CallbackId id) {
    (void)call;
    (void)id;
    if (!streams_have_capture())
        progress_wait();
}

#define BEGINS_CAPTURE .before = begin_capture, .failed = end_capture, .waits = true
#define MAY_END_CONTEXT .before = wait_before_context_ends, .waits = true, .changes_device = true

const struct watched_call stream_calls[] = {
    WATCH_PTSZ(cuStreamBeginCapture_v2, BEGINS_CAPTURE),
    WATCH_PTSZ(cuStreamBeginCaptureToGraph, BEGINS_CAPTURE),
    WATCH_PTSZ(cuStreamEndCapture, .succeeded = end_capture, .failed = end_capture_if_over),
    WATCH(cuStreamDestroy_v2, .succeeded = end_capture, .waits = true),

    WATCH(cuCtxDestroy_v2, MAY_END_CONTEXT),
    WATCH(cuDevicePrimaryCtxReset, MAY_END_CONTEXT),
    WATCH(cuDevicePrimaryCtxReset_v2, MAY_END_CONTEXT),
    WATCH(cuDevicePrimaryCtxRelease, MAY_END_CONTEXT),
    WATCH(cuDevicePrimaryCtxRelease_v2, MAY_END_CONTEXT),
    {0},
};

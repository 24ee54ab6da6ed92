/* A graph's launch: whether to step it, and what to tell the command of each node.
 *
 * The nodes are listed, or stepped, once the driver's call has returned. So listing overlaps the
 * graph's run, and a kernel's crash never becomes that call's own error. */
#include <stdio.h>

#include "agent/gpu/graphs.h"
#include "agent/gpu/progress.h"
#include "base/system.h"

/* The launch that this thread is making, from before the driver's call until after it. */
static _Thread_local struct graph_launch {
    CUgraphExec executable;
    CUstream stream;
    struct gpu_context *context;
    uint32_t call_site;
    bool is_begun;
    bool is_stepped;
    bool is_wanted;
    bool was_made;                                /* the driver's call succeeded */
    char refusal[sizeof(struct hold){0}.refusal]; /* why it isn't stepped */

    /* Its launches that progress.c has not been told of. */
    struct launch_range listed;
    bool has_listed;
} current;

static bool is_launch(const struct gpu_node *node) {
    return node->kernel.kernel.identity && !node->is_disabled;
}

static void list_kernels(struct gpu_graph *graph) {
    RESERVE(&graph->pool, graph->kernels, graph->nodes.count);
    EACH(number, graph->schedule.order) {
        const struct gpu_node *node = &graph->nodes.items[*number];
        if (is_launch(node))
            PUSH(&graph->pool, graph->kernels, node->kernel.kernel.identity);
    }
}

/* Each of these two gives false, with the reason, if the launch can't be stepped. */
static bool check_obstacles(const struct gpu_graph *graph, struct failure *failure) {
    if (graph->obstacle)
        return FAIL(failure, "a CUDA graph with %s can't be run node by node", graph->obstacle);
    if (graph->refusal)
        return FAIL(failure, "%s", graph->refusal);

    /* A kernel that launches a graph must itself be in one, and we can't tell which do. */
    if (graphs_have_device_launch())
        return FAIL(failure, "a CUDA graph can't be run node by node if kernels may launch graphs");
    if (!current.context || graph->context != current.context)
        return FAIL(failure, "a CUDA graph can't be run node by node in another context's stream");
    if (launch_find_obstacle())
        return FAIL(failure, "%s", launch_find_obstacle());
    return true;
}

static bool take_over(struct gpu_graph *graph, const CUpti_CallbackData *call,
                      struct failure *failure) {
    if (!check_obstacles(graph, failure))
        return false;
    if (!context_enter(graph->context))
        return FAIL(failure, "the graph has no usable context");

    /* The context stays current for the steps, and the empty graph is of that context. */
    if (graph_steps_prepare(graph, call, failure))
        return true;
    context_leave();

    /* The next launch would fare no better, and might wait as long to learn that. */
    graph->refusal = pool_format(&graph->pool, "%s", failure->message);
    return false;
}

static void set_refusal(const char *refusal) {
    snprintf(current.refusal, sizeof current.refusal, "%.*s", (int)sizeof current.refusal - 1,
             refusal);
}

void graph_launch_begin(const CUpti_CallbackData *call, CUpti_CallbackId id) {
    (void)id;
    current =
        (struct graph_launch){.executable = PARAMETERS(cuGraphLaunch)->hGraph,
                              .stream = stream_of_call(call, PARAMETERS(cuGraphLaunch)->hStream),
                              .context = context_find(call->context),
                              .refusal = "its CUDA graph was launched before it was wanted"};
    if (stream_is_capturing(current.stream))
        return;

    struct gpu_graph *graph = graphs_find(current.executable);
    if (graph)
        graph_steps_precede(graph, current.stream);
    if (agent_hides_launches())
        return;

    current.is_begun = true;
    if (!current.context || contexts_are_several())
        current.context = launch_find_context(current.stream, current.context);
    if (!graph)
        return;

    if (!graph->kernels.count)
        list_kernels(graph);
    if (!agent_would_hold(graph->kernels.items, graph->kernels.count))
        return;

    struct failure failure;
    current.is_wanted = true;
    current.is_stepped = take_over(graph, call, &failure);
    if (!current.is_stepped)
        set_refusal(failure.message);
}

bool graph_launch_keeps_lock(void) {
    return current.is_begun && current.is_stepped;
}

static void watch_listed(CUstream stream, bool needs_mark) {
    if (current.has_listed && current.was_made)
        progress_launched(current.listed, current.context, stream, clock_seconds(), needs_mark);
    current.has_listed = false;
}

static void add_listed(uint32_t launch) {
    if (!current.has_listed)
        current.listed.first = launch;
    current.listed.last = launch;
    current.has_listed = true;
}

static void launch_node(const struct gpu_node *node, CUstream stream) {
    struct pending_launch pending = graph_describe_launch(&node->kernel);
    bool has_site = node->kernel.call_site != NONE;
    pending.launch.node_site = has_site ? &node->kernel.call_site : &current.call_site;
    pending.context = current.context;
    pending.stream = stream;

    launch_announce(&pending, current.is_stepped ? NULL : current.refusal);
    add_listed(pending.launch.number);
    if (current.is_stepped)
        graph_steps_run_node(node, stream);
    launch_look_back(&pending);

    /* When the driver runs the graph, there is no telling its nodes' ends apart. */
    if (current.is_stepped || pending.is_awaited)
        watch_listed(stream, pending.is_awaited);
    launch_await(&pending, current.was_made);
}

static void report_copy(const CUDA_MEMCPY3D *copy) {
    struct copy_range to = graph_copy_target(copy);
    struct copy_range from = graph_copy_source(copy);
    uint64_t bytes = copy->WidthInBytes * copy->Height * copy->Depth;

    if (to.span && from.span)
        agent_wrote(to.start, from.start, to.span, to.span == bytes && from.span == bytes);
    else
        agent_wrote_unknown();
}

static void report_memset(const CUDA_MEMSET_NODE_PARAMS_v2 *fill) {
    uint64_t row_bytes = fill->width * fill->elementSize;
    if (!fill->height)
        return;

    uint64_t span = (fill->height - 1) * fill->pitch + row_bytes;
    agent_wrote(fill->dst, 0, span, span == row_bytes * fill->height);
}

/* Says of any node but a kernel what would be said of the same work on a stream. */
static void report_node(const CUgraphNodeParams *node, const void *stream) {
    switch (node->type) {
    case CU_GRAPH_NODE_TYPE_MEMCPY: report_copy(&node->memcpy.copyParams); break;
    case CU_GRAPH_NODE_TYPE_MEMSET: report_memset(&node->memset); break;
    case CU_GRAPH_NODE_TYPE_HOST: agent_order(ORDER_STREAM_DONE, stream, NULL); break;
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
        agent_order(ORDER_RECORD, stream, node->eventRecord.event);
        break;
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
        agent_order(ORDER_WAIT, stream, node->eventWait.event);
        break;
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC:
        agent_allocated(node->alloc.dptr, node->alloc.bytesize, ALLOCATION_DEVICE, NO_CONTEXT);
        break;
    case CU_GRAPH_NODE_TYPE_MEM_FREE: agent_freed(node->free.dptr); break;
    default: agent_wrote_unknown();
    }
}

static void take_node(struct gpu_graph *graph, uint32_t number) {
    const struct gpu_node *node = &graph->nodes.items[number];
    const void *reported_stream = schedule_begin_node(&graph->schedule, number, current.stream);
    CUstream stream = current.stream;
    if (current.is_stepped)
        stream = graph_steps_begin_node(graph, number, stream);

    agent_order(ORDER_WORK, reported_stream, NULL);
    if (is_launch(node)) {
        launch_node(node, stream);
    } else if (node->parameters && !node->is_disabled) {
        report_node(node->parameters, reported_stream);
        if (current.is_stepped)
            graph_steps_run_node(node, stream);
    }

    if (current.is_stepped)
        graph_steps_end_node(node, stream);
    schedule_end_node(&graph->schedule, number, current.stream);
}

/* Even if no kernel that we can see is wanted, one in a conditional node's body might have been. */
static void report_unseen(struct gpu_graph *graph) {
    if (graph->is_reported)
        return;
    if (graph->has_conditional)
        agent_note_unseen("the kernels in a CUDA graph's conditional node");

    bool is_refused = current.is_wanted && !current.is_stepped;
    if (is_refused) {
        struct failure note;
        failure_set(&note, "a graph's kernels, since %s", current.refusal);
        agent_note_unseen(note.message);
    }
    graph->is_reported = is_refused;
}

/* A graph that we have no account of, or that never ran, is listed as one launch, which may write
 * anything. */
static void list_whole(CUresult result) {
    struct gpu_node whole = {.kernel = graph_opaque_kernel("(a CUDA graph)")};
    if (!whole.kernel.kernel.identity)
        return;

    /* Its nodes may record events and wait for them. */
    agent_order(ORDER_ALL_DONE, NULL, NULL);
    agent_order(ORDER_WORK, current.stream, NULL);
    set_refusal("the graph's nodes are not known");
    current.is_stepped = false;
    launch_node(&whole, current.stream);
    agent_order(ORDER_ALL_DONE, NULL, NULL);

    if (current.was_made) {
        agent_note_unseen("a CUDA graph that couldn't be read, or that was changed in a way that "
                          "couldn't be followed");
        watch_listed(current.stream, false);
    } else {
        agent_launch_rejected(current.listed.last, driver_error_text(result));
    }
}

void graph_launch_finish(const CUpti_CallbackData *call, CUpti_CallbackId id) {
    CUresult result = *(const CUresult *)call->functionReturnValue;
    struct gpu_graph *graph = graphs_find(current.executable);
    bool was_taken_over = current.is_stepped;
    (void)id;
    if (!current.is_begun)
        return;
    current.is_begun = false;
    current.was_made = result == CUDA_SUCCESS;
    current.call_site = agent_call_site();

    if (graph && current.was_made) {
        report_unseen(graph);
        EACH(number, graph->schedule.order)
            take_node(graph, *number);
        watch_listed(current.stream, false);
    } else {
        list_whole(result);
    }

    if (was_taken_over) {
        graph_steps_finish(graph, current.was_made ? current.stream : NULL);
        context_leave();
    }
}

/* What the agent tells the command without waiting for it.
 *
 * Reports go through a queue in shared memory. So each costs the program a copy of some bytes, and
 * all that it has reported survives its crash. The command empties the queue now and then, and
 * always before it answers a message. */
#ifndef PROTOCOL_REPORTS_H
#define PROTOCOL_REPORTS_H

#include "protocol/launch.h"

/* Each comment names the member of the report that is set, and then its payload. */
enum report_kind {
    REPORT_DEVICE,          /* a struct device_description */
    REPORT_CALL_SITE,       /* its frames, as text; call sites are numbered from 0 */
    REPORT_KERNEL,          /* kernel; its symbol */
    REPORT_KERNEL_UNLOADED, /* kernel */
    REPORT_CONTEXT_ENDED,   /* memory.context */

    REPORT_ALLOCATED,     /* memory */
    REPORT_FREED,         /* memory.address */
    REPORT_FREE_FAILED,   /* memory.address, which was reported as freed and is not */
    REPORT_MAPPED,        /* memory: addresses that the program backs with memory piece by piece */
    REPORT_UNMAPPED,      /* memory */
    REPORT_WRITE,         /* write */
    REPORT_UNKNOWN_WRITE, /* work that may have written anything */
    REPORT_TEXTURE,       /* a struct texture */

    REPORT_ORDER,           /* order */
    REPORT_DESCRIPTION,     /* description; its text, as tracer/description.h sets out */
    REPORT_LAUNCH,          /* launch, which the filter let through; its arguments */
    REPORT_FINISHED,        /* launches: they have all ended well */
    REPORT_FAILED,          /* launches: one of them failed; the reason */
    REPORT_HUNG,            /* launches: one of them didn't end; the reason */
    REPORT_REJECTED,        /* launches: the device refused to start it; the reason */
    REPORT_REJECTION_CAUSE, /* launches; which limit the rejected launch breaks */
    REPORT_STATUS,          /* launches; what else became of it */
    REPORT_PROBED,          /* launches; 64 bits for each probe of the resume message */

    REPORT_UNSEEN,  /* some of the program's kernels that can't be looked into, and why */
    REPORT_REFUSAL, /* why the process can't be traced */
};

enum allocation_kind { ALLOCATION_DEVICE, ALLOCATION_MANAGED, ALLOCATION_HOST };

/* Contexts are numbered from 1. Memory from a pool belongs to the device, and outlives them all. */
enum { NO_CONTEXT = 0 };

struct kernel_report {
    uint32_t number; /* counts the kernels that this process has reported, from 0 */
    uint32_t image;  /* the same for all kernels of a module; NONE if its loading wasn't seen */
};

struct memory_report {
    uint64_t address;
    uint64_t size;
    uint32_t kind; /* an enum allocation_kind */
    uint32_t context;
};

/* A copy or a memset. */
struct write_report {
    uint64_t to;
    uint64_t from; /* 0 for a memset */
    uint64_t size;
    bool is_dense; /* it writes every byte of that size, as a pitched copy doesn't */
};

enum order_kind {
    ORDER_BLOCKING_STREAM,     /* a new stream, which synchronises with the legacy one */
    ORDER_NON_BLOCKING_STREAM, /* a new stream, which doesn't */
    ORDER_WORK,                /* the launches and writes that follow are on this stream */
    ORDER_RECORD,              /* the event is recorded on the stream */
    ORDER_WAIT,                /* the stream waits for the event */
    ORDER_STREAM_DONE,         /* the host knows that the stream's work so far has ended */
    ORDER_EVENT_DONE,          /* likewise for the work before the event */
    ORDER_ALL_DONE             /* likewise for all work, or it may */
};

/* As CU_STREAM_LEGACY and cudaStreamLegacy have it. */
enum { STREAM_LEGACY = 1 };

struct order_report {
    uint32_t kind; /* an enum order_kind */
    uint64_t stream;
    uint64_t event;
};

struct launch_report {
    uint32_t kernel;
    struct launch_shape shape;
    bool has_arguments;
    bool may_be_held; /* after all, by a lookout. The hold then comes before any other report */
};

/* The launches that a description is of. */
struct description_report {
    uint32_t kernel;
    uint64_t arguments_hash;
};

struct launch_range {
    uint32_t first;
    uint32_t last;
};

struct report {
    uint16_t kind;         /* an enum report_kind */
    uint16_t payload_size; /* of the bytes that follow it in the queue */
    uint32_t call_site;    /* where the program made the call, or NONE */
    union {
        struct kernel_report kernel;
        struct memory_report memory;
        struct write_report write;
        struct order_report order;
        struct launch_report launch;
        struct description_report description;
        struct launch_range launches;
    };
};

enum { MAX_REPORT_PAYLOAD = UINT16_MAX, REPORT_QUEUE_BYTES = 1 << 20 };

/* One writer and one reader. Both counts are of bytes, and only ever grow. */
struct report_queue {
    _Alignas(64) uint64_t written;
    _Alignas(64) uint64_t consumed;
    _Alignas(64) uint8_t bytes[REPORT_QUEUE_BYTES];
};

_Static_assert(sizeof(struct report) == 48, "the agent and the command must agree on this layout");

/* Has the system map the whole queue for this process, so that the writer needn't wait for each
 * page. It may be in use meanwhile. */
void report_queue_touch(const struct report_queue *queue);
/* False if there is no room. */
bool report_queue_put(struct report_queue *queue, const struct report *report, const void *payload);
/* False if the queue is empty. The payload gets a NUL after it. */
bool report_queue_take(struct report_queue *queue, struct report *report,
                       char payload[MAX_REPORT_PAYLOAD + 1]);

#endif

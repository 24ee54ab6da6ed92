#include "protocol/reports.h"

#include <string.h>

enum { CACHE_LINE_BYTES = 64, PREFETCHED_LINES = 3 };

static void copy_in(struct report_queue *queue, uint64_t position, const void *bytes, size_t size) {
    size_t offset = position % REPORT_QUEUE_BYTES;
    size_t before_wrap = MIN(size, REPORT_QUEUE_BYTES - offset);

    memcpy(queue->bytes + offset, bytes, before_wrap);
    memcpy(queue->bytes, (const char *)bytes + before_wrap, size - before_wrap);
}

static void copy_out(const struct report_queue *queue, uint64_t position, void *bytes,
                     size_t size) {
    size_t offset = position % REPORT_QUEUE_BYTES;
    size_t before_wrap = MIN(size, REPORT_QUEUE_BYTES - offset);

    memcpy(bytes, queue->bytes + offset, before_wrap);
    memcpy((char *)bytes + before_wrap, queue->bytes, size - before_wrap);
}

void report_queue_touch(const struct report_queue *queue) {
    enum { SMALLEST_PAGE = 4096 };
    for (size_t at = 0; at < REPORT_QUEUE_BYTES; at += SMALLEST_PAGE)
        (void)*(const volatile uint8_t *)&queue->bytes[at];
}

bool report_queue_put(struct report_queue *queue, const struct report *report,
                      const void *payload) {
    uint64_t start = queue->written;
    uint64_t end = start + sizeof *report + report->payload_size;
    if (end - __atomic_load_n(&queue->consumed, __ATOMIC_ACQUIRE) > REPORT_QUEUE_BYTES)
        return false;

    copy_in(queue, start, report, sizeof *report);
    if (report->payload_size)
        copy_in(queue, start + sizeof *report, payload, report->payload_size);

    /* The count moves last, so a program that dies here leaves no half of a report. */
    __atomic_store_n(&queue->written, end, __ATOMIC_RELEASE);

    /* The next report would wait for these lines of memory as it gave up the agent's lock. */
    for (uint64_t line = 1; line <= PREFETCHED_LINES; line++)
        __builtin_prefetch(&queue->bytes[(end + line * CACHE_LINE_BYTES) % REPORT_QUEUE_BYTES], 1);
    return true;
}

bool report_queue_take(struct report_queue *queue, struct report *report,
                       char payload[MAX_REPORT_PAYLOAD + 1]) {
    uint64_t start = queue->consumed;
    uint64_t waiting = __atomic_load_n(&queue->written, __ATOMIC_ACQUIRE) - start;

    /* A program with a wild pointer may have written over the counts. */
    if (waiting < sizeof *report || waiting > REPORT_QUEUE_BYTES)
        return false;

    copy_out(queue, start, report, sizeof *report);
    copy_out(queue, start + sizeof *report, payload, report->payload_size);
    payload[report->payload_size] = '\0';

    __atomic_store_n(&queue->consumed, start + sizeof *report + report->payload_size,
                     __ATOMIC_RELEASE);
    return true;
}

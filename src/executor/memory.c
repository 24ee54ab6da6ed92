#include "executor/memory.h"

#include <string.h>
#include <sys/mman.h>

#define PAGE (1ULL << DEVICE_PAGE_BITS)
#define LARGEST_RANGE (1ULL << 38)
#define PREFERRED_START 0x7e8000000000ULL /* so that addresses repeat from run to run */

enum { SMALL_ALIGNMENT = 512 };

static uint64_t round_up(uint64_t value, uint64_t unit) {
    return (value + unit - 1) / unit * unit;
}

bool memory_open(struct device_memory *memory, struct failure *failure) {
    *memory = (struct device_memory){.lock = PTHREAD_MUTEX_INITIALIZER};
    memory->page_users = NEW(&memory->pool, uint32_t, LARGEST_RANGE / PAGE);
    for (uint64_t size = LARGEST_RANGE; size >= 64 * PAGE; size /= 2) {
        char *start = mmap((void *)PREFERRED_START, size + PAGE, PROT_NONE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (start == MAP_FAILED)
            continue;
        memory->start = round_up((uintptr_t)start, PAGE);
        memory->size = size;
        memory->workspace = memory_allocate(memory, WORKSPACE_BYTES, MEMORY_TRACER);
        return true;
    }
    return FAIL(failure, "can't reserve addresses for device memory; raise ulimit -v");
}

void memory_close(struct device_memory *memory) {
    if (memory->size)
        munmap((void *)memory->start, memory->size);
    pool_release(&memory->pool);
}

static void leave_pages(struct device_memory *memory, struct memory_range range) {
    for (uint64_t page = range.start & ~(PAGE - 1); page < range.start + range.size; page += PAGE) {
        if (--memory->page_users[(page - memory->start) / PAGE] == 0) {
            madvise((void *)page, PAGE, MADV_DONTNEED);
            mprotect((void *)page, PAGE, PROT_NONE);
        }
    }
}

static bool enter_pages(struct device_memory *memory, struct memory_range range) {
    uint64_t first = range.start & ~(PAGE - 1), end = round_up(range.start + range.size, PAGE);
    if (mprotect((void *)first, end - first, PROT_READ | PROT_WRITE))
        return false;
    for (uint64_t page = first; page < end; page += PAGE)
        memory->page_users[(page - memory->start) / PAGE]++;
    return true;
}

static bool make_room(void *context, struct failure *failure) {
    struct device_memory *memory = context;
    (void)failure;
    RESERVE(&memory->pool, memory->allocations, memory->allocations.count + 1);
    RESERVE(&memory->pool, memory->host_ranges, memory->host_ranges.count + 1);
    return true;
}

uint64_t memory_allocate(struct device_memory *memory, uint64_t size, enum memory_owner owner) {
    static const uint64_t sixteenths[] = {0, 7, 8, 16}; /* where each owner's share starts */
    uint64_t alignment = size > PAGE / 2 ? PAGE : SMALL_ALIGNMENT, part = memory->size / 16;
    uint64_t limit = memory->start + sixteenths[owner + 1] * part;
    struct memory_range range = {memory->start + sixteenths[owner] * part + PAGE, MAX(size, 1)};
    struct failure failure;
    pthread_mutex_lock(&memory->lock);
    size_t at = 0;
    for (; at < memory->allocations.count && size < memory->size; at++) {
        const struct memory_range *next = &memory->allocations.items[at];
        if (range.start + range.size <= next->start)
            break;
        range.start = MAX(range.start, round_up(next->start + next->size, alignment));
    }
    if (size < memory->size && range.start + range.size < limit - PAGE &&
        failure_guard(make_room, memory, &failure) && enter_pages(memory, range)) {
        struct memory_range *slot = &memory->allocations.items[at];
        memmove(slot + 1, slot, (memory->allocations.count++ - at) * sizeof *slot);
        *slot = range;
    } else {
        range.start = 0;
    }
    pthread_mutex_unlock(&memory->lock);
    return range.start;
}

bool memory_release(struct device_memory *memory, uint64_t address) {
    bool found = false;
    pthread_mutex_lock(&memory->lock);
    EACH(range, memory->allocations) {
        if (range->start != address)
            continue;
        leave_pages(memory, *range);
        memmove(range, range + 1, (size_t)(&LAST(memory->allocations) - range) * sizeof *range);
        memory->allocations.count--;
        found = true;
        break;
    }
    pthread_mutex_unlock(&memory->lock);
    return found;
}

bool memory_share_host(struct device_memory *memory, uint64_t address, uint64_t size) {
    struct failure failure;
    pthread_mutex_lock(&memory->lock);
    bool done = size && failure_guard(make_room, memory, &failure);
    if (done)
        memory->host_ranges.items[memory->host_ranges.count++] =
            (struct memory_range){address, size};
    EACH(range, memory->host_ranges) {
        if (!size && range->start == address) {
            *range = memory->host_ranges.items[--memory->host_ranges.count];
            done = true;
        }
    }
    pthread_mutex_unlock(&memory->lock);
    return done;
}

struct memory_range memory_find(struct device_memory *memory, uint64_t address) {
    struct memory_range found = {0};
    pthread_mutex_lock(&memory->lock);
    EACH(range, memory->allocations)
        found = address - range->start < range->size ? *range : found;
    EACH(range, memory->host_ranges)
        found = address - range->start < range->size ? *range : found;
    pthread_mutex_unlock(&memory->lock);
    return found;
}

bool memory_in_host_range(const struct device_memory *memory, uint64_t address, uint64_t size) {
    EACH(range, memory->host_ranges)
        if (address - range->start < range->size && size <= range->size - (address - range->start))
            return true;
    return false;
}

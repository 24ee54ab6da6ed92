// The routines that instrumented kernels call. The build compiles them to PTX, which is pasted
// into every instrumented module, on the GPU and the CPU alike. So they keep to instructions that
// sm_60 has. No lane ever waits here for another lane's store, since on sm_60 that could deadlock a
// warp. ring.h describes the protocol.
#include "ring_common.cuh"
#include "ring_undo.cuh"

#define ROUTINE extern "C" __device__ __noinline__

// Where one lane's words of a reservation go.
struct reservation {
    word *column;
    unsigned tag;
};

namespace {

// ---- The ring ----

INLINE void publish(word *slot, unsigned payload, unsigned tag) {
    *static_cast<volatile word *>(slot) = word(tag) << 32 | payload;
}

INLINE word *header_at(word position) {
    word *const ring = reinterpret_cast<word *>(__tt_state.ring);
    return ring + (position & (__tt_state.ring_rows - 1)) * RING_ROW_WORDS;
}

// The word that names this warp in the log, or 0 if its block is not recorded.
INLINE unsigned find_warp_word() {
    const pass_block *blocks = reinterpret_cast<const pass_block *>(__tt_state.blocks);
    const word block = block_number();
    const unsigned warp = thread_number() / WARP_SIZE;

    unsigned low = 0;
    unsigned high = unsigned(__tt_state.block_count);
    while (low < high) {
        const unsigned middle = (low + high) / 2;
        if (blocks[middle].block == block)
            return RING_WARP_WORD(WARP_SIZE * middle + warp, blocks[middle].focus >> warp & 1);

        if (blocks[middle].block < block)
            low = middle + 1;
        else
            high = middle;
    }
    return 0;
}

// Lanes that called from different places may be running a routine together.
INLINE unsigned lanes_in_stretch(unsigned stretch) {
    unsigned lanes = __activemask();
    for (;;) {
        const bool is_same = __shfl_sync(lanes, stretch, int(first_lane(lanes))) == stretch;
        const unsigned same = __ballot_sync(lanes, is_same);
        if (is_same)
            return same;
        lanes &= ~same;
    }
}

// Gives up if the host asks, or has consumed nothing for too long.
INLINE bool wait_for_room(word end) {
    word last_consumed = 0;
    word last_change = nanoseconds();

    while (!load(__tt_state.stop)) {
        const word consumed = load(control().consumed);
        const word now = nanoseconds();
        if (end <= consumed + __tt_state.ring_rows) {
            atomicMax(atomic_word(__tt_state.cursor_limit), consumed + __tt_state.ring_rows);
            return true;
        }

        if (consumed != last_consumed)
            last_change = now;
        last_consumed = consumed;

        if (load(control().abort))
            store(__tt_state.stop, PASS_ABORTED);
        else if (now - last_change > __tt_state.patience_ns)
            store(__tt_state.stop, PASS_HOST_SILENT);
    }
    return false;
}

// Returns the position just past the rows, or 0 if the pass was stopped.
INLINE word take_rows(unsigned rows) {
    const word limit = load(__tt_state.cursor_limit);
    const word end = atomicAdd(atomic_word(__tt_state.cursor), word(rows)) + rows;
    if (end > limit && !wait_for_room(end))
        return 0;
    return end;
}

INLINE void publish_header(word *header, unsigned tag, unsigned stretch, unsigned warp_word,
                           unsigned lanes) {
    constexpr unsigned HEADER_LANES = 1 << RING_STRETCH | 1 << RING_WARP | 1 << RING_LANES;
    const unsigned lane = lane_number();

    // One store by three lanes crosses the bus once.
    if ((lanes & HEADER_LANES) == HEADER_LANES) {
        unsigned payload = lanes;
        if (lane == RING_STRETCH)
            payload = stretch;
        if (lane == RING_WARP)
            payload = warp_word;
        if (lane <= RING_LANES)
            publish(header + lane, payload, tag);
    } else if (lane == first_lane(lanes)) {
        publish(header + RING_STRETCH, stretch, tag);
        publish(header + RING_WARP, warp_word, tag);
        publish(header + RING_LANES, lanes, tag);
    }
}

// ---- Legal accesses ----

// The driver passes the address of a cooperative grid's workspace in two special registers.
INLINE bool is_in_workspace(word address) {
    unsigned high;
    unsigned low;
    asm("mov.u32 %0, %%envreg1; mov.u32 %1, %%envreg2;" : "=r"(high), "=r"(low));
    return high && address - (word(high) << 32 | low) < PASS_WORKSPACE_BYTES;
}

enum class target { illegal, program_memory, launch_memory };

// Memory that belongs to the launch dies with it, so stores to it need not be undone.
INLINE target classify_access(word address, unsigned size) {
    constexpr word OFFSET_IN_BLOCK = 0xffffff; // in a cluster, the bits above name the block
    const void *pointer = reinterpret_cast<const void *>(address);

    if (address & (size - 1))
        return target::illegal;
    if (__isShared(pointer)) {
        const word end = (__cvta_generic_to_shared(pointer) & OFFSET_IN_BLOCK) + size;
        return end <= __tt_state.shared_limit ? target::launch_memory : target::illegal;
    }
    if (is_in_workspace(address))
        return target::launch_memory;
    if (range_after(__tt_state.mapped, address)->start <= address)
        return target::program_memory;
    return __isLocal(pointer) || __isConstant(pointer) ? target::launch_memory : target::illegal;
}

// ---- Watched stores ----

INLINE void note_hit(unsigned site) {
    const word hit = PASS_HIT(block_number(), thread_number() / WARP_SIZE, site);
    uint64_t *slots = reinterpret_cast<uint64_t *>(__tt_state.hits);
    const unsigned home = unsigned(hit * GOLDEN_RATIO >> 40);

    for (unsigned probe = 0; probe < PASS_HIT_SLOTS; probe++) {
        if (load(__tt_state.hit_count) > PASS_MAX_HITS)
            return;

        const word before = atomicCAS(atomic_word(slots[(home + probe) % PASS_HIT_SLOTS]), 0, hit);
        if (!before)
            atomicAdd(atomic_word(__tt_state.hit_count), 1);
        if (!before || before == hit)
            return;
    }
}

INLINE void note_coverage(const pass_range &range, word address, unsigned size) {
    unsigned *bits = reinterpret_cast<unsigned *>(__tt_state.coverage);
    const word shift = __tt_state.coverage_shift;
    const word first = (max(address, word(range.start)) - range.start) >> shift;
    const word last = (min(address + size, word(range.end)) - 1 - range.start) >> shift;

    for (word unit = first; unit <= last; unit++) {
        const unsigned bit = 1U << unit % 32;
        if (atomicOr(&bits[unit / 32], bit) & bit)
            atomicMin(atomic_word(__tt_state.overwritten), range.start + (unit << shift));
    }
}

INLINE void report_if_watched(word address, unsigned size, unsigned site) {
    const pass_range *range = range_after(__tt_state.watched, address);
    if (range->start >= address + size)
        return;

    if (__tt_state.coverage)
        note_coverage(*range, address, size);
    else
        note_hit(site);
}

// ---- Faults ----

INLINE void count_fault(word address, unsigned site) {
    if (!atomicAdd(atomic_word(__tt_state.fault_count), 1)) {
        __tt_state.fault_block = block_number();
        __tt_state.fault_thread = thread_number();
        __tt_state.fault_site = site;
        __tt_state.fault_address = address;
        if (__tt_state.spares_blocks)
            store(__tt_state.stop, PASS_ABORTED);
    }
}

// The record that a thread is writing.
struct open_record {
    word *column; // this lane's word in the row before the record's first
    unsigned tag;
    unsigned rows; // with that one; 0 if the thread has no record
    unsigned path; // through the stretch so far; 0 if it needs none, or has written it
};

// The host takes no later record until this one is complete.
INLINE void complete(const open_record &record) {
    for (unsigned row = 1; row < record.rows; row++) {
        word *slot = record.column + row * RING_ROW_WORDS;
        if (*static_cast<volatile word *>(slot) >> 32 != record.tag)
            publish(slot, 0, record.tag);
    }

    if (record.path)
        publish(header_at(record.tag - 1) + RING_PATH_ROW * RING_ROW_WORDS + lane_number(),
                record.path, record.tag);
}

} // namespace

// Called first in each function of a record copy. Returns the word that names the warp in the log,
// or 0 if its block is not recorded.
ROUTINE unsigned __tt_logged_warp() {
    const unsigned warp_word = find_warp_word();
    if (warp_word) {
        store(__tt_state.shared_window, word(__cvta_shared_to_generic(0)));
        store(__tt_state.local_window, word(__cvta_local_to_generic(0)));
    } else if (!__tt_state.others_run) {
        end_thread();
    }
    return warp_word;
}

// Makes a reservation for the lanes that have come to a stretch together.
ROUTINE reservation __tt_reserve(unsigned warp_word, unsigned stretch, unsigned rows) {
    const unsigned lanes = lanes_in_stretch(stretch);
    const unsigned lane = lane_number();
    const unsigned leader = first_lane(lanes);

    // These are read early, so that their latency passes during the atomic's.
    word *const ring = reinterpret_cast<word *>(__tt_state.ring);
    const word row_mask = __tt_state.ring_rows - 1;

    word end = 0;
    if (lane == leader)
        end = take_rows(rows);
    end = __shfl_sync(lanes, end, int(leader)); // which also brings the lanes together again
    if (!end)
        end_thread();

    const word position = end - rows;
    const unsigned tag = unsigned(position) + 1;
    word *header = ring + (position & row_mask) * RING_ROW_WORDS;
    publish_header(header, tag, stretch, warp_word, lanes);
    __syncwarp(lanes);
    return {header + lane, tag};
}

// Called now and then in every loop. Only one caller a millisecond reads the host's memory.
ROUTINE void __tt_poll() {
    constexpr word PERIOD_NS = 1000000;
    const word now = nanoseconds();
    const word due = load(__tt_state.next_poll);

    if (now >= due) {
        const bool is_first =
            atomicCAS(atomic_word(__tt_state.next_poll), due, now + PERIOD_NS) == due;
        if (is_first && load(control().abort))
            store(__tt_state.stop, PASS_ABORTED);
    }

    if (load(__tt_state.stop)) {
        atomicMin(atomic_word(__tt_state.stuck_block), block_number());
        end_thread();
    }
}

// Ends a thread in place of something that would kill the context. The last four arguments are the
// members of an open_record.
ROUTINE void __tt_fault(word address, unsigned site, word *column, unsigned tag, unsigned rows,
                        unsigned path) {
    count_fault(address, site);
    if (rows) {
        complete({column, tag, rows, path});
        const reservation stop = __tt_reserve(find_warp_word(), RING_STOPPED, RING_STOPPED_ROWS);
        publish(stop.column + RING_ROW_WORDS, site, stop.tag);
    }
    end_thread();
}

// The same for a lean watch copy, which has no record.
ROUTINE void __tt_fault_lean(word address, unsigned site) {
    count_fault(address, site);
    end_thread();
}

// Reports a legal access if it is a watched store. Says whether it is a store to the program's
// memory, outside the saved ranges.
static INLINE bool watch_access(word address, unsigned access, target where) {
    const unsigned size = PASS_ACCESS_SIZE(access);
    if (!PASS_ACCESS_IS_STORE(access))
        return false;

    report_if_watched(address, size, PASS_ACCESS_SITE(access));
    return where == target::program_memory && !is_saved(address, size);
}

// The slow check of a global or generic access, which returns only if that is legal. The result is
// nonzero for a store that can't be undone, and so must be held back.
ROUTINE unsigned __tt_check(word address, unsigned access, word *column, unsigned tag,
                            unsigned rows, unsigned path) {
    const target where = classify_access(address, PASS_ACCESS_SIZE(access));
    if (where == target::illegal)
        __tt_fault(address, PASS_ACCESS_SITE(access), column, tag, rows, path);
    if (!watch_access(address, access, where) ||
        keep_in_undo_table(address, PASS_ACCESS_SIZE(access)))
        return 0;

    count_held_store(address);
    return 1;
}

// The same for a lean watch copy, which makes no store. It compiles faster without the undo table.
ROUTINE void __tt_check_lean(word address, unsigned access) {
    const target where = classify_access(address, PASS_ACCESS_SIZE(access));
    if (where == target::illegal)
        __tt_fault_lean(address, PASS_ACCESS_SITE(access));
    if (watch_access(address, access, where) && !load(__tt_state.has_unsaved_store))
        store(__tt_state.has_unsaved_store, 1);
}

// Puts back all that the undo table holds. A launch of a copy runs this in place of the kernel.
ROUTINE void __tt_undo() {
    const undo_line *lines = reinterpret_cast<const undo_line *>(__tt_state.undo_lines);
    const unsigned *used = reinterpret_cast<const unsigned *>(__tt_state.undo_used);
    const word word_count = __tt_state.undo_count * UNDO_LINE_WORDS;
    const unsigned block_size = blockDim.x * blockDim.y * blockDim.z;
    const word threads = word(gridDim.x) * gridDim.y * gridDim.z * block_size;

#pragma unroll 1
    for (word i = block_number() * block_size + thread_number(); i < word_count; i += threads) {
        const undo_line &line = lines[used[i / UNDO_LINE_WORDS]];
        const word in_line = i % UNDO_LINE_WORDS;
        if (line.words[in_line])
            restore_old_bytes(line.words[in_line], line.key - 1 + 4 * in_line);
    }
    end_thread();
}

// Takes the lowest and highest address that a thread stored to. Whole pages keep the atomics rare.
ROUTINE void __tt_stored(word lowest, word highest) {
    constexpr word IN_PAGE = 4095;
    const word start = lowest & ~IN_PAGE;
    const word end = (highest | IN_PAGE) + 1;

    if (start < load(__tt_state.stored_start))
        atomicMin(atomic_word(__tt_state.stored_start), start);
    if (end > load(__tt_state.stored_end))
        atomicMax(atomic_word(__tt_state.stored_end), end);
}

// Reports one word of a tensor's declaration.
ROUTINE void __tt_declare(pass_declared *declared, word value) {
    const word before = atomicCAS(atomic_word(declared->value), PASS_UNDECLARED, value);
    if (before != PASS_UNDECLARED && before != value)
        store(declared->other, value);
}

// Reports that a TT_ASSERT has failed.
ROUTINE void __tt_failed(pass_assertion *assertion) {
    atomicAdd(atomic_word(assertion->count), 1);
    if (block_number() < load(assertion->first_block))
        atomicMin(atomic_word(assertion->first_block), block_number());
}

// These stand in for vprintf and __assertfail.
ROUTINE int __tt_silent_printf(word, word) {
    return 0;
}

ROUTINE void __tt_silent_assert(word, word, unsigned, word, word) {
}

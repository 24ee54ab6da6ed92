/* What an instrumented kernel and the host share: the ring of records, and the state of a pass.
 *
 * The ring is an array of rows in mapped host memory. A row has one 64-bit word for each lane of a
 * warp. The lanes that start a stretch of code together make one reservation: a header row, then
 * for each segment of the stretch a record, which has a row for each 32 bits that the segment logs.
 * If the stretch has several segments, a row of paths follows the header. A lane's path has a bit
 * for each segment that it ran, and it writes only those records. A reservation that starts near
 * the end of the ring runs on into spare rows instead of wrapping.
 *
 * The device advances `cursor`, with an atomic add, and waits while its reservation would pass
 * `consumed + ring_rows`. The host advances `consumed`.
 *
 * Each word holds 32 bits of payload below a tag, which is the reservation's position plus one, and
 * is written by one 64-bit store. So a word vouches for itself: the host takes a record when all
 * its words carry the tag, and no fence is needed. Nothing inside a stretch waits for another
 * thread, so the oldest reservation always completes.
 *
 * Reservations are made in an order that agrees with the kernel's synchronisation, since every
 * barrier, fence and atomic ends a stretch.
 *
 * src/replay/undo.h describes how the stores of a pass are undone. */
#ifndef TRACE_RING_H
#define TRACE_RING_H

#include <assert.h>
#include <stdint.h>

enum {
    RING_ROW_WORDS = 32,
    RING_LONGEST_RESERVATION = 256, /* rows, the header included; also the smallest ring */
    RING_LONGEST_STRETCH = 32,      /* segments */
    RING_PATH_ROW = 1,

    /* The words of a header row. */
    RING_STRETCH = 0,
    RING_WARP = 1,
    RING_LANES = 2,

    /* Lanes that a fault ends fill their record with zeros. They then add one with this in place of
     * a stretch, whose row holds the site of the fault. */
    RING_STOPPED = 0x7fffffff,
    RING_STOPPED_ROWS = 2,
};

/* The word at RING_WARP names a logged warp, which is 32 times its block's index among the recorded
 * blocks plus its number in the block, and says whether it is in the focus. It is never 0. */
#define RING_WARP_WORD(logged_warp, is_in_focus) (1 + 2 * (logged_warp) + (is_in_focus))
#define RING_LOGGED_WARP(word) (((word)-1) / 2)
#define RING_IS_IN_FOCUS(word) (((word)-1) % 2)

enum {
    PASS_SITE_BITS = 21,
    PASS_HIT_SLOTS = 1 << 15,
    PASS_MAX_HITS = PASS_HIT_SLOTS / 2,
    PASS_WIDEST_ACCESS = 32, /* bytes, as in st.v8.b32 */
    /* The blocks of a cooperative grid meet in this many bytes of the driver's. */
    PASS_WORKSPACE_BYTES = 64,
};

/* An access, as a copy describes it to __tt_check in one 32-bit word. */
#define PASS_ACCESS(site, size, is_store)                                                          \
    ((uint32_t)(site) | (uint32_t)(size) << PASS_SITE_BITS | (uint32_t)(is_store) << 31)
#define PASS_ACCESS_SITE(access) ((access) % (1U << PASS_SITE_BITS))
#define PASS_ACCESS_SIZE(access) ((access) << 1 >> (PASS_SITE_BITS + 1))
#define PASS_ACCESS_IS_STORE(access) ((access) >> 31)

/* A hit says that a warp stored to a watched address at a site. It is never 0. */
#define PASS_HIT(block, warp, site) (1 + (((block) << 5 | (warp)) << PASS_SITE_BITS | (site)))
#define PASS_HIT_BLOCK(hit) (((hit)-1) >> (PASS_SITE_BITS + 5))
#define PASS_HIT_WARP(hit) ((uint32_t)(((hit)-1) >> PASS_SITE_BITS) % 32)
#define PASS_HIT_SITE(hit) ((uint32_t)((hit)-1) % (1U << PASS_SITE_BITS))

/* In mapped host memory. */
struct ring_control {
    /* Written by the host. */
    uint64_t consumed;
    uint64_t abort;

    /* Written by the device: it has held a store back, so the pass will have to run again. */
    uint64_t is_holding;
};

struct pass_range {
    uint64_t start;
    uint64_t end;
};

/* A block to record, and which of its warps also log the values that only a watched store needs. */
struct pass_block {
    uint64_t block;
    uint64_t focus;
};

enum {
    UNDO_LINE_WORDS = 32,
    UNDO_LINE_BYTES = 4 * UNDO_LINE_WORDS,
};

/* An entry of the undo table: what the written bytes of one aligned line held before the pass. */
struct undo_line {
    uint64_t key; /* the line's address plus one, or 0 if the entry is free */
    /* For each 32-bit word of the line: its old bytes in the low half, and in the high half a mask
     * that has 0xff for each byte that was written. */
    uint64_t words[UNDO_LINE_WORDS];
};

/* Stores that are held back are counted for each granule of memory, in a hash table. A slot holds
 * the granule's number above a count, which stops growing at about the granule's count of lines. */
enum {
    HELD_GRANULE_BITS = 21,
    HELD_SLOTS = 1 << 15,
    HELD_COUNT_BITS = 24,
    HELD_MAX_COUNT = (1 << HELD_GRANULE_BITS) / UNDO_LINE_BYTES,
};

enum pass_stop { PASS_RUNNING, PASS_ABORTED, PASS_HOST_SILENT, PASS_DEADLOCKED };

/* A sorted array of pass_range in device memory. One more follows it, at UINT64_MAX. */
struct pass_ranges {
    uint64_t items;
    uint64_t count;
};

/* In device memory. Addresses are device addresses. */
struct pass_state {
    /* Set by the host. */
    uint64_t ring;
    uint64_t ring_rows;
    uint64_t control;
    uint64_t patience_ns;
    uint64_t shared_limit;

    struct pass_ranges mapped;  /* what may be accessed */
    struct pass_ranges saved;   /* what the host can restore, so that stores need no care */
    struct pass_ranges watched; /* where stores are reported */

    uint64_t blocks; /* pass_block, sorted */
    uint64_t block_count;
    uint64_t others_run; /* whether blocks that aren't recorded must still run */
    /* Whether only the first block checks the shared accesses that all blocks make. A fault then
     * stops the pass, which has to run again without this. */
    uint64_t spares_blocks;

    uint64_t hits;     /* a hash set of PASS_HIT_SLOTS hits */
    uint64_t coverage; /* if set, a bit for each watched unit replaces `hits` */
    uint64_t coverage_shift;

    uint64_t undo_lines; /* a hash table of undo_line */
    uint64_t undo_used;  /* the 32-bit indices of the entries that are in use */
    uint64_t undo_capacity;
    uint64_t held; /* HELD_SLOTS words */

    /* Changed by the device. */
    uint64_t cursor;
    uint64_t cursor_limit; /* how far the cursor is known to have room */
    uint64_t next_poll;
    uint64_t stop; /* a pass_stop */

    uint64_t undo_count;
    uint64_t is_holding;
    uint64_t has_unsaved_store; /* a lean watch copy sets this, in place of those two */

    uint64_t hit_count;
    uint64_t stored_start;
    uint64_t stored_end;
    uint64_t overwritten; /* with coverage: the lowest address that was stored to twice */
    uint64_t stuck_block; /* the first block with a loop that an abort ended */
    uint64_t shared_window;
    uint64_t local_window;

    uint64_t fault_count;
    uint64_t fault_block; /* this and the rest describe the first fault */
    uint64_t fault_thread;
    uint64_t fault_site;
    uint64_t fault_address;
};

/* One word of a tensor's declaration. */
struct pass_declared {
    uint64_t value; /* PASS_UNDECLARED until a thread gives one */
    uint64_t other; /* a different value that some thread gave, or PASS_UNDECLARED */
};
#define PASS_UNDECLARED 0xfeedfacecafe7474ULL

/* The failures of one TT_ASSERT. */
struct pass_assertion {
    uint64_t count;
    uint64_t first_block;
};

static_assert(sizeof(struct ring_control) == 24 && sizeof(struct pass_range) == 16 &&
                  sizeof(struct pass_block) == 16 && sizeof(struct pass_declared) == 16 &&
                  sizeof(struct undo_line) == 264 &&
                  sizeof(struct pass_state) == 41 * sizeof(uint64_t),
              "the device and the host must agree on these layouts");

#endif

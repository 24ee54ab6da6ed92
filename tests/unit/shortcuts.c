/* Code that is there only for speed, against the plain way to the same answer. */
#include <malloc.h>

#include "base/dense_map.h"
#include "base/parallel.h"
#include "history/history.h"
#include "unit/suites.h"

START_TEST(a_dense_map_agrees_with_a_plain_one) {
    struct dense_map dense = {0};
    struct map plain = {0};

    for (uint32_t i = 0; i < 20000; i++) {
        uint64_t first = hash_mix(1, i) % 3;
        uint64_t second = hash_mix(2, i) % 5000 - 2500; /* on both sides of 0 */
        ck_assert_uint_eq(dense_map_get(&dense, first, second), map_get(&plain, first, second));

        uint32_t *slot = dense_map_slot(&test_pool, &dense, first, second);
        ck_assert_uint_eq(*slot, map_get(&plain, first, second));
        *slot = i;
        *map_slot(&test_pool, &plain, first, second) = i;
    }
}
END_TEST

static void count_part(void *context, size_t part) {
    _Atomic unsigned *counts = context;
    counts[part]++;
}

START_TEST(each_part_of_a_loop_is_done_once) {
    static const size_t sizes[] = {0, 1, 2, 1000};
    size_t size = sizes[_i];
    _Atomic unsigned *counts = NEW(&test_pool, _Atomic unsigned, size + 1);

    parallel_for(size, count_part, counts);
    for (size_t part = 0; part <= size; part++)
        ck_assert_uint_eq(counts[part], part < size);
}
END_TEST

enum { POOLED_PARTS = 8, PART_LENGTH = 10000 };

struct pooled_loop {
    struct pool pool;
    index_list lists[POOLED_PARTS];
    size_t greedy_part;
};

static void fill_part(void *context, size_t part, struct pool *own) {
    struct pooled_loop *loop = context;
    if (part == loop->greedy_part)
        pool_allocate(own, SIZE_MAX, 2);
    for (uint32_t i = 0; i < PART_LENGTH; i++)
        PUSH(own, loop->lists[part], (uint32_t)part + i);
}

static bool fill_parts(void *context, struct failure *failure) {
    struct pooled_loop *loop = context;
    (void)failure;

    parallel_for_with_pools(&loop->pool, POOLED_PARTS, fill_part, loop);
    return true;
}

/* In the last round, no part is greedy. */
START_TEST(a_part_that_runs_out_of_memory_fails_its_loop_after_the_others) {
    struct pooled_loop loop = {.greedy_part = (size_t)_i};
    struct failure failure = {""};
    ck_assert(failure_guard(fill_parts, &loop, &failure) == (_i == POOLED_PARTS));
    ck_assert_str_eq(failure.message, _i == POOLED_PARTS ? "" : "out of memory");

    for (size_t part = 0; part < POOLED_PARTS; part++) {
        index_list list = loop.lists[part];
        ck_assert_uint_eq(list.count, part == loop.greedy_part ? 0 : PART_LENGTH);
        ck_assert(!list.count || LAST(list) == part + PART_LENGTH - 1);
    }
    pool_release(&loop.pool);
}
END_TEST

static size_t bytes_in_use(void) {
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

START_TEST(children_die_with_their_pool_though_one_was_released_before) {
    size_t before = bytes_in_use();
    struct pool pool = {0};
    struct pool *children[] = {pool_child(&pool), pool_child(&pool), pool_child(&pool)};
    pool_release(children[1]);
    for (size_t i = 0; i < COUNT_OF(children); i++)
        NEW(pool_child(children[i]), char, 1 << 20);

    pool_release(&pool);
    ck_assert_uint_eq(bytes_in_use(), before);
}
END_TEST

/* A history of one record, in which a warp loads from a 64-bit register plus an offset. */
struct one_load {
    struct ptx_operand base;
    struct ptx_operand operands[2];
    struct ptx_instruction instruction;
    struct ptx_register reg;
    struct ptx_kernel kernel;
    struct plan_site site;
    struct plan plan;
    struct log log;
    struct history history;
};

static const struct history *make_load(const uint64_t addresses[WARP_SIZE], int64_t offset) {
    struct one_load *load = NEW(&test_pool, struct one_load, 1);
    load->base.kind = OPERAND_REGISTER;
    load->operands[1] =
        (struct ptx_operand){.kind = OPERAND_ADDRESS, .value = offset, .parts = &load->base};
    load->instruction = (struct ptx_instruction){
        .opcode = OP_LD, .space = SPACE_GLOBAL, .operands = load->operands};
    load->reg.type = TYPE_B64;
    load->kernel.code.items = &load->instruction;
    load->kernel.registers.items = &load->reg;
    load->site.address_row = 1;
    load->plan.sites = &load->site;
    load->log.plan = &load->plan;

    PUSH(&test_pool, load->log.records, {.lanes = UINT32_MAX, .rows = 3});
    for (uint32_t half = 0; half < 2; half++) {
        uint32_t base = (uint32_t)(addresses[0] >> 32 * half);
        struct lane_words pattern;
        for (uint32_t lane = 0; lane < WARP_SIZE; lane++)
            pattern.lanes[lane] = (uint32_t)(addresses[lane] >> 32 * half) - base;
        PUSH(&test_pool, load->log.patterns, pattern);
        PUSH(&test_pool, load->log.rows, {base, half});
    }

    load->history = (struct history){.log = &load->log, .kernel = &load->kernel};
    return &load->history;
}

START_TEST(the_bounds_of_a_warp_hold_each_of_its_addresses) {
    static const uint64_t centres[] = {0, 0x7f0080000000, 0x7f0100000000, 0x7f0012345678};

    for (uint64_t round = 0; round < 2000; round++) {
        uint64_t spread = 1ULL << hash_mix(1, round) % 40;
        uint64_t centre = centres[round % COUNT_OF(centres)];
        int64_t offset = (int64_t)(hash_mix(2, round) % 64) - 32;
        uint64_t addresses[WARP_SIZE];
        for (uint32_t lane = 0; lane < WARP_SIZE; lane++)
            addresses[lane] = centre + hash_mix(round, lane) % spread - spread / 2;

        const struct history *history = make_load(addresses, offset);
        for (uint32_t lane = 0; lane < WARP_SIZE; lane++) {
            uint64_t start = addresses[lane] + (uint64_t)offset;
            if (start != UINT64_MAX &&
                !history_may_start_in(history, 0, 0, (struct pass_range){start, start + 1}))
                ck_abort_msg("round %d, lane %u", (int)round, lane);
        }

        /* They are of use only if they rule out what is far away. */
        struct pass_range far = {centre + (1 << 20), centre + (2 << 20)};
        if (centre == centres[3] && spread < 1 << 16)
            ck_assert(!history_may_start_in(history, 0, 0, far));
    }
}
END_TEST

Suite *shortcuts_suite(void) {
    Suite *suite = suite_create("shortcuts");
    TCase *all = add_case(suite, "shortcuts");
    tcase_add_test(all, a_dense_map_agrees_with_a_plain_one);
    tcase_add_loop_test(all, each_part_of_a_loop_is_done_once, 0, 4);
    tcase_add_loop_test(all, a_part_that_runs_out_of_memory_fails_its_loop_after_the_others, 0,
                        POOLED_PARTS + 1);
    tcase_add_test(all, children_die_with_their_pool_though_one_was_released_before);
    tcase_add_test(all, the_bounds_of_a_warp_hold_each_of_its_addresses);
    return suite;
}

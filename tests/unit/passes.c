/* Passes of small kernels on the executor. What a copy does only for speed is compared with a copy
 * that doesn't. */
#include <pthread.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "agent/connection.h"
#include "agent/cpu/device.h"
#include "base/system.h"
#include "replay/replay.h"
#include "unit/suites.h"

enum { BLOCKS = 4, THREADS = 64, OUT_BYTES = 1 << 16, SEEDS = 60 };

static struct failure failure;

/* Stands for a program whose launch is held. */
static void *serve_calls(void *launch) {
    struct message last;
    calls_serve(launch, NULL, &last);
    return NULL;
}

static void connect_to_executor(struct backend *backend, struct launch *launch) {
    int sockets[2];
    struct stat status;
    ck_assert(!socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) && !fstat(sockets[1], &status));

    *backend = (struct backend){.socket = sockets[0]};
    connection.backend = &cpu_backend;
    connection.socket = sockets[1];
    connection.socket_inode = status.st_ino;

    pthread_t thread;
    ck_assert(!pthread_create(&thread, NULL, serve_calls, launch));
}

struct held {
    const struct ptx_facts *facts;
    uint64_t out;
    struct launch launch;
    struct backend backend;
    struct replay replay;
};

/* The body has the numbers of its thread and block in `t` and `b`, a zero in `n`, the address of
 * 1 KiB of shared memory in `s`, and that of OUT_BYTES of global memory in `out`. */
static struct held *hold(const char *body) {
    static volatile sig_atomic_t never;
    const char *text = pool_format(
        &test_pool,
        ".version 8.0\n.target sm_90\n.address_size 64\n.entry k(.param .u64 pointer) {\n"
        ".reg .b32 t, b, n, s, at, x, turns<8>; .reg .b64 out, to; .reg .pred p;\n"
        ".shared .align 4 .b8 tile[1024];\n"
        "mov.u32 t, %%tid.x; mov.u32 b, %%ctaid.x; mov.u32 n, 0; mov.u32 s, tile;\n"
        "ld.param.u64 out, [pointer];\n%s\nret; }",
        body);

    struct held *held = NEW(&test_pool, struct held, 1);
    held->facts = facts_of(text);
    ck_assert(memory_open(&device.memory, &failure));

    held->out = memory_allocate(&device.memory, OUT_BYTES, MEMORY_PROGRAM);
    held->launch = (struct launch){.kernel = "k",
                                   .shape = {{BLOCKS, 1, 1}, {THREADS, 1, 1}, 0, false},
                                   .arguments = (const uint8_t *)&held->out,
                                   .argument_size = sizeof held->out};
    connect_to_executor(&held->backend, &held->launch);

    held->replay = (struct replay){
        .pool = &test_pool,
        .backend = &held->backend,
        .launch = &held->launch,
        .facts = held->facts,
        .regions = NEW(&test_pool, struct regions, 1),
        .limits = {.timeout = 20,
                   .patience = 20,
                   .ring_rows = RING_LONGEST_RESERVATION,
                   .log_bytes = UINT64_MAX},
        .interrupted = &never,
        .watch_copy = NEW(&test_pool, struct kernel_copy, 1),
        .record_copy = NEW(&test_pool, struct kernel_copy, 1),
    };
    regions_add_found(held->replay.regions, held->out, held->out + OUT_BYTES, false);
    ck_assert_msg(replay_open(&held->replay, &failure), "%s", failure.message);
    return held;
}

static struct pass_result run_pass(struct held *held, struct pass_request request) {
    struct pass_result result;
    ck_assert_msg(replay_run(&held->replay, &request, &result, &failure), "%s", failure.message);
    ck_assert_msg(!result.cut_reason, "%s", result.cut_reason);
    return result;
}

/* A log of the first two blocks. One warp of each is in the focus. */
static struct log *start_log(const struct held *held, uint32_t max_segments) {
    struct plan *plan = NEW(&test_pool, struct plan, 1);
    const struct ptx_kernel *kernel = held->facts->kernel;
    bool *targets = NEW(&test_pool, bool, kernel->code.count);
    for (size_t site = 0; site < kernel->code.count; site++)
        targets[site] = instrument_is_global_store(&kernel->code.items[site]);
    plan_build(&test_pool, held->facts, targets, plan);
    plan_find_stretches(&test_pool, plan, max_segments);
    plan->key += max_segments;

    struct log *log = NEW(&test_pool, struct log, 1);
    *log = (struct log){.pool = &test_pool, .plan = plan};
    PUSH(&test_pool, log->blocks, {.block = 0, .focus = 1});
    PUSH(&test_pool, log->blocks, {.block = 1, .focus = 2});
    return log;
}

START_TEST(a_dead_host_does_not_leave_the_kernel_spinning) {
    struct held *held = hold("again: add.u32 n, n, 1; setp.lt.u32 p, n, 100000000; @p bra again;");
    struct replay *replay = &held->replay;
    struct kernel_copy *copy = replay->record_copy;
    struct log *log = start_log(held, RING_LONGEST_STRETCH);
    struct instrument_request request = {.facts = held->facts,
                                         .plan = log->plan,
                                         .is_pointer = replay->is_pointer,
                                         .is_borrowed = replay->is_borrowed};
    struct pass_state state;
    replay->limits.patience = 0.1;

    ck_assert(kernel_copy_load(copy, &held->backend, &held->launch, &request, &failure) &&
              replay_prepare(replay, copy, &(struct pass_request){.log = log}, &state, &failure) &&
              backend_start(&held->backend, copy->module, &held->launch, &failure));
    while (backend_poll(&held->backend, copy->module, &failure) == BACKEND_RUNNING)
        clock_sleep(0.01);
    ck_assert(replay_read(replay, copy->addresses.state, &state, sizeof state, &failure));
    ck_assert_uint_eq(state.stop, PASS_HOST_SILENT);
}
END_TEST

/* ---- Random kernels ---- */

struct writer {
    struct text body;
    uint64_t random;
    unsigned label_count;
};

static unsigned pick(struct writer *writer, unsigned count) {
    writer->random = hash_mix(writer->random, count);
    return (unsigned)(writer->random % count);
}

static const char *pick_number(struct writer *writer) {
    static const char *const names[] = {"t", "t", "n", "b"};
    return names[pick(writer, COUNT_OF(names))];
}

static void write_test(struct writer *writer) {
    const char *number = pick_number(writer);
    text_add(&writer->body, "and.b32 x, %s, %u; setp.ne.u32 p, x, 0;\n", number,
             1 + pick(writer, 40));
}

/* Some of the accesses go out of bounds, in some threads or some blocks. */
static void write_step(struct writer *writer) {
    const char *number = pick_number(writer);
    switch (pick(writer, 4)) {
    case 0: text_add(&writer->body, "add.u32 n, n, %s;\n", number); break;
    case 1:
        text_add(&writer->body,
                 "mad.wide.u32 to, t, 4, out; xor.b32 x, n, 5; st.global.u32 [to], x;\n");
        break;
    default:
        write_test(writer);
        text_add(&writer->body, "and.b32 at, %s, 2; mad.lo.u32 at, at, %u, s; ", number,
                 pick(writer, 8) ? 2 : 1 << 19);
        text_add(&writer->body, "%sst.shared.u32 [at], n;\n", pick(writer, 3) ? "" : "@p ");
    }
}

static void write_statements(struct writer *writer, unsigned depth);

static void write_choice(struct writer *writer, unsigned depth) {
    unsigned label = writer->label_count++;
    write_test(writer);
    text_add(&writer->body, "@p bra else%u;\n", label);
    write_statements(writer, depth + 1);

    bool has_else = pick(writer, 2);
    if (has_else)
        text_add(&writer->body, "bra end%u;\n", label);
    text_add(&writer->body, "else%u:\n", label);
    if (has_else)
        write_statements(writer, depth + 1);
    text_add(&writer->body, "end%u:\n", label);
}

static void write_loop(struct writer *writer, unsigned depth) {
    unsigned label = writer->label_count++;
    text_add(&writer->body, "and.b32 turns%u, %s, 3;\nloop%u:\n", depth, pick_number(writer),
             label);
    write_statements(writer, depth + 1);
    text_add(&writer->body,
             "sub.s32 turns%u, turns%u, 1; setp.ge.s32 p, turns%u, 0; @p bra loop%u;\n", depth,
             depth, depth, label);
}

static void write_statements(struct writer *writer, unsigned depth) {
    enum { MAX_DEPTH = 3 };
    for (unsigned left = depth ? 1 + pick(writer, 2) : 8; left; left--) {
        unsigned kind = depth < MAX_DEPTH ? pick(writer, 12) : 0;
        if (kind < 6)
            write_step(writer);
        else if (kind < 10)
            write_choice(writer, depth);
        else if (kind == 10)
            write_loop(writer, depth);
        else
            text_add(&writer->body, "%s\n", depth ? "@p exit;" : "bar.sync 0;");
    }
}

static const char *random_body(int seed) {
    struct writer writer = {.body.pool = &test_pool, .random = (uint64_t)seed};
    write_test(&writer);
    write_statements(&writer, 0);
    return text_string(&writer.body);
}

/* Of all that one thread logged, in order. */
static uint64_t hash_thread(const struct log *log, uint32_t logged_warp, uint32_t lane) {
    uint64_t hash = 0;
    EACH(record, log->records) {
        if (record->logged_warp != logged_warp || !(record->lanes >> lane & 1))
            continue;
        hash = hash_mix(hash, record->segment + 1);
        for (uint32_t row = 1; row < record->rows; row++)
            hash = hash_mix(hash, log_word(log, record, row, lane));
    }

    EACH(stop, log->stops)
        if (stop->logged_warp == logged_warp && stop->lane == lane)
            hash = hash_mix(hash, stop->site);
    return hash;
}

START_TEST(stretches_change_nothing_in_what_a_thread_logs) {
    struct held *held = hold(random_body(_i));
    struct log *plain = start_log(held, 1);
    struct log *stretched = start_log(held, RING_LONGEST_STRETCH);
    run_pass(held, (struct pass_request){.log = plain});
    run_pass(held, (struct pass_request){.log = stretched});

    for (uint32_t block = 0; block < plain->blocks.count; block++) {
        for (uint32_t thread = 0; thread < THREADS; thread++) {
            uint32_t logged_warp = block * WARP_SIZE + thread / WARP_SIZE;
            uint64_t wanted = hash_thread(plain, logged_warp, thread % WARP_SIZE);
            ck_assert(wanted && wanted == hash_thread(stretched, logged_warp, thread % WARP_SIZE));
        }
    }
}
END_TEST

START_TEST(guarded_accesses_share_a_reservation_up_to_a_barrier) {
    struct held *held = hold("setp.lt.u32 p, t, 3;\n"
                             "@p bra one; st.shared.u32 [s], t;\n"
                             "one: @p bra two; st.shared.u32 [s+4], t;\n"
                             "two: bar.sync 0; st.global.u32 [out], t; membar.gl;");
    const struct plan *plan = start_log(held, RING_LONGEST_STRETCH)->plan;

    ck_assert_uint_eq(plan->stretches.items[0].count, 5);
    ck_assert_uint_eq(plan->stretches.items[1].count, 1);
}
END_TEST

/* Both copies watch one word. The full one checks every access in line, in every block. */
static struct pass_result compare_watch_copies(struct held *held, uint64_t watched_offset) {
    struct pass_request request = {0};
    PUSH(&test_pool, request.watched,
         {held->out + watched_offset, held->out + watched_offset + sizeof(uint32_t)});

    held->replay.wants_values = true;
    struct pass_result full = run_pass(held, request);
    held->replay.wants_values = false;
    struct pass_result lean = run_pass(held, request);
    ck_assert_int_eq(held->replay.watch_copy->code.kind, COPY_LEAN_WATCH);

    ck_assert_uint_eq(lean.fault_count, full.fault_count);
    ck_assert(lean.stored.start == full.stored.start && lean.stored.end == full.stored.end);
    ck_assert_uint_eq(lean.hits.count, full.hits.count);
    for (size_t i = 0; i < full.hits.count; i++)
        ck_assert_mem_eq(&lean.hits.items[i], &full.hits.items[i], sizeof *full.hits.items);
    return lean;
}

START_TEST(a_lean_watch_copy_reports_what_a_full_one_does) {
    compare_watch_copies(hold(random_body(_i)), 40);
}
END_TEST

/* In each, only blocks after the first go out of bounds. */
static const char *const later_faults[] = {
    "mad.lo.u32 at, b, 1048576, s; st.shared.u32 [at], t;",
    "setp.eq.u32 p, b, 3; @p st.shared.u32 [s+1048576], t;",
    "setp.ne.u32 p, b, 3; @p bra end; st.shared.u32 [s+1048576], t; end:",
    "setp.ne.u32 p, b, 3; @p exit; st.shared.u32 [s+1048576], t;",
    "setp.ne.u32 p, b, 3; @p bra end; add.u32 s, s, 1048576; end: st.shared.u32 [s], t;",
    "setp.eq.u32 p, b, 3; @p add.u32 s, s, 1048576; st.shared.u32 [s], t;",
    "again: st.shared.u32 [s], t; add.u32 s, s, 1048576; setp.ne.u32 p, b, 0; @p bra again;",
    "shfl.sync.idx.b32 n, b, 0, 31, -1; mad.lo.u32 at, n, 1048576, s; st.shared.u32 [at], t;",
};

START_TEST(a_fault_that_the_first_block_lacks_is_found) {
    ck_assert_uint_ge(compare_watch_copies(hold(later_faults[_i]), 0).fault_count, THREADS);
}
END_TEST

START_TEST(a_loop_that_only_its_fault_ends_is_ended_in_every_block) {
    struct held *held = hold("again: st.shared.u32 [s], t; add.u32 s, s, 4;"
                             "setp.ne.u32 p, s, 1; @p bra again;");

    ck_assert_uint_eq(compare_watch_copies(held, 0).fault_count, (uint64_t)BLOCKS * THREADS);
    ck_assert(held->replay.watch_copy->code.can_spare_blocks);
    ck_assert_double_lt(held->replay.pass_seconds, held->replay.limits.timeout);
}
END_TEST

/* Each thread stores to 32 rows of 1 KiB, and the odd ones also to some place beyond them. */
START_TEST(stores_that_share_a_routine_keep_their_sites_and_guards) {
    static const uint64_t last_offsets[] = {40 << 10, (40 << 10) + 2, UINT64_C(1) << 40};
    enum { ROWS = 32, ROW_BYTES = 1024, WATCHED_ROW = 20 };

    struct text body = {.pool = &test_pool};
    text_add(&body, "mad.lo.u32 n, b, %d, t; mad.wide.u32 to, n, 4, out;\n", THREADS);
    for (int row = 0; row < ROWS; row++)
        text_add(&body, "st.global.u32 [to+%d], t;\n", row * ROW_BYTES);
    text_add(&body,
             "and.b32 x, t, 1; setp.ne.u32 p, x, 0; add.s64 to, to, %llu;"
             "@p st.global.u32 [to], t;",
             (unsigned long long)last_offsets[_i]);

    struct held *held = hold(text_string(&body));
    struct pass_result result = compare_watch_copies(held, (uint64_t)WATCHED_ROW * ROW_BYTES);
    ck_assert_ptr_nonnull(strstr(held->replay.watch_copy->code.ptx, "__tt_store_"));
    ck_assert_uint_eq(result.hits.count, 1);
    ck_assert_uint_eq(result.fault_count, _i ? BLOCKS * THREADS / 2 : 0);
}
END_TEST

Suite *passes_suite(void) {
    Suite *suite = suite_create("passes");
    TCase *all = add_case(suite, "passes");
    tcase_add_test(all, a_dead_host_does_not_leave_the_kernel_spinning);
    tcase_add_loop_test(all, stretches_change_nothing_in_what_a_thread_logs, 0, SEEDS);
    tcase_add_test(all, guarded_accesses_share_a_reservation_up_to_a_barrier);
    tcase_add_loop_test(all, a_lean_watch_copy_reports_what_a_full_one_does, 0, SEEDS);
    tcase_add_loop_test(all, a_fault_that_the_first_block_lacks_is_found, 0,
                        COUNT_OF(later_faults));
    tcase_add_test(all, a_loop_that_only_its_fault_ends_is_ended_in_every_block);
    tcase_add_loop_test(all, stores_that_share_a_routine_keep_their_sites_and_guards, 0, 3);
    return suite;
}

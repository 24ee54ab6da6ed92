/* The executor: its vector routines against evaluate(), small kernels with known answers, and what
 * it does to the process that it lives in. */
#include <fenv.h>
#include <limits.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "agent/cpu/device.h"
#include "base/system.h"
#include "executor/machine.h"
#include "unit/suites.h"

static const char *const vector_mnemonics[] = {
#define LANES(name, mnemonics, ...) mnemonics,
#include "executor/lanes.def"
#undef LANES
};

/* A result and three sources, each with room for the widest row. */
enum { OPERAND_COUNT = 4, BANK_WORDS = OPERAND_COUNT * WARP_SIZE, ROUNDS = 200 };

/* A third of these are at an edge of some type, and the rest are random. */
static uint64_t awkward_bits(uint64_t seed) {
    static const uint64_t edges[] = {0,         1,          31,         32,
                                     64,        UINT64_MAX, 1U << 31,   1ULL << 63,
                                     INT32_MAX, 0x7f800000, 0x3f800000, 0x3ff0000000000000};
    uint64_t random = hash_mix(seed, 1);
    if (random % 3 == 0)
        return edges[random / 3 % COUNT_OF(edges)];
    return hash_mix(random, 2);
}

static uint32_t count_operands(enum ptx_opcode opcode) {
    switch (opcode) {
    case OP_MOV:
    case OP_CVT:
    case OP_NEG:
    case OP_NOT: return 2;
    case OP_MAD:
    case OP_FMA:
    case OP_PRMT:
    case OP_SELP: return 4;
    default: return 3;
    }
}

static struct row operand_row(const struct ptx_instruction *instruction, uint32_t operand) {
    return (struct row){
        .offset = operand * (uint32_t)row_bytes(WIDEST_SIZE),
        .bank = BANK_REGISTERS,
        .size = (uint8_t)row_size_for(ptx_operand_type(instruction, operand)),
    };
}

/* Which payload a NaN of doubles gets depends on the order in which the compiler put the sources.
 */
static bool words_agree(enum type type, uint64_t a, uint64_t b) {
    if (type == TYPE_F64 && isnan(double_from_bits(a)))
        return isnan(double_from_bits(b));
    return a == b;
}

static bool routines_agree(const struct op *op, op_routine *vector_routine, uint64_t round) {
    uint64_t wanted[BANK_WORDS];
    uint64_t got[BANK_WORDS];
    for (size_t i = 0; i < BANK_WORDS; i++)
        wanted[i] = awkward_bits(round << 16 | i);
    memcpy(got, wanted, sizeof got);

    uint32_t lanes = round % 2 ? ALL_LANES : (uint32_t)hash_mix(round, 3);
    run_evaluate(&(struct warp){.banks = {(char *)wanted}}, op, lanes);
    vector_routine(&(struct warp){.banks = {(char *)got}}, op, lanes);

    for (size_t i = 0; i < BANK_WORDS; i++) {
        if (!words_agree(op->instruction->type, wanted[i], got[i]))
            return false;
    }
    return true;
}

static void check_vector_routine(const char *mnemonic) {
    struct ptx_instruction instruction = {.guard = NONE};
    ptx_decode_mnemonic(&instruction, mnemonic);
    instruction.operand_count = count_operands(instruction.opcode);

    struct op op = {.run = run_evaluate, .instruction = &instruction};
    op.result = operand_row(&instruction, 0);
    for (uint32_t i = 1; i < OPERAND_COUNT; i++)
        op.in[i - 1] = operand_row(&instruction, i);

    for (enum vector_set set = VECTORS_PORTABLE; set <= lanes_best_set(); set++) {
        op_routine *vector_routine = lanes_routine(&op, set);
        ck_assert_msg(vector_routine, "%s has no vector routine", mnemonic);

        bool agrees = true;
        for (uint64_t round = 0; round < ROUNDS; round++)
            agrees &= routines_agree(&op, vector_routine, round);
        ck_assert_msg(agrees, "%s differs, with set %d", mnemonic, set);
    }
}

START_TEST(vector_routines_agree_with_evaluate) {
    char *mnemonics = pool_format(&test_pool, "%s", vector_mnemonics[_i]);
    while (mnemonics)
        check_vector_routine(strsep(&mnemonics, " "));
}
END_TEST

/* Reads the bits of a float, in hexadecimal, and moves past them. */
static double take_float(const char **text) {
    char *end;
    uint64_t bits = strtoul(*text, &end, 16);
    *text = end;
    return (double)float_from_bits(bits);
}

/* A line is a mnemonic, the word "about", and results. Returns how many it compared. The bound is
 * 2^-20 of the result, or of 1 for a smaller one; 2^-10 for tanh. */
static size_t compare_approximations(const char *got, const char *wanted) {
    double bound = text_starts_with(wanted, "tanh") ? 0x1p-10 : 0x1p-20;
    ck_assert(strncmp(got, wanted, strcspn(wanted, " ")) == 0);
    got = strstr(got, "about") + strlen("about");
    wanted = strstr(wanted, "about") + strlen("about");

    size_t count = 0;
    while (*wanted != '\n') {
        double ours = take_float(&got);
        double h100s = take_float(&wanted);
        ck_assert_double_le(fabs(ours - h100s), bound * fmax(fabs(h100s), 1));
        count++;
    }
    return count;
}

START_TEST(approximations_are_near_the_h100s) {
    const char *got = shell("run -- instructions | grep about").out;
    const char *wanted = shell("grep about \"$ROOT/tests/data/instructions.txt\"").out;

    size_t count = 0;
    while (*wanted) {
        count += compare_approximations(got, wanted);
        got = strchr(got, '\n') + 1;
        wanted = strchr(wanted, '\n') + 1;
    }
    ck_assert_uint_gt(count, 500);
}
END_TEST

/* A kernel `k(table, pointer)`, whose table is four words, and the memory that it runs in. */
struct small_kernel {
    struct device_memory memory;
    struct executor_module module;
    const struct program *program;
    uint32_t *out; /* some words of device memory */
};

/* The body finds the table's generic address in `table`, and the pointer in `out`. */
static void load_small_kernel(struct small_kernel *kernel, const char *body) {
    const char *text = pool_format(&test_pool,
                                   ".version 8.0\n.target sm_90\n.address_size 64\n"
                                   ".entry k(.param .align 8 .b8 p0[16], .param .u64 p1) {\n"
                                   ".reg .b64 table, out; .reg .b32 n; .reg .pred p;\n"
                                   "mov.b64 table, p0; cvta.param.u64 table, table;\n"
                                   "ld.param.u64 out, [p1];\n%s\nret; }",
                                   body);
    struct failure failure;
    ck_assert(memory_open(&kernel->memory, &failure));
    bool is_ready =
        executor_load(&kernel->module, &kernel->memory, text, MEMORY_MODULES, true, &failure) &&
        executor_decode(&kernel->module, "k", &kernel->program, &failure);
    ck_assert_msg(is_ready, "%s", failure.message);

    kernel->out = (uint32_t *)memory_allocate(&kernel->memory, 64, MEMORY_PROGRAM);
}

static struct grid *start_small_kernel(const struct small_kernel *kernel, void *pointer) {
    struct {
        uint32_t table[4];
        void *pointer;
    } arguments = {{10, 20, 30, 40}, pointer};
    struct launch_shape shape = {.grid = {1, 1, 1}, .block = {1, 1, 1}};

    struct grid *grid = executor_start(kernel->program, &shape, &arguments, -1);
    ck_assert_ptr_nonnull(grid);
    return grid;
}

static enum executor_fault finish_small_kernel(struct grid *grid) {
    struct failure failure;
    uint64_t faulting_block;
    return executor_finish(grid, &faulting_block, &failure);
}

static enum executor_fault run_small_kernel(const struct small_kernel *kernel, void *pointer) {
    return finish_small_kernel(start_small_kernel(kernel, pointer));
}

/* Each body leaves its answer in n. The answers of isspacep are those of the PTX manual. */
static const struct {
    const char *body;
    uint32_t answer;
} parameter_uses[] = {
    {"ld.u32 n, [table+12];", 40},
    {"cvta.to.param.u64 table, table; ld.param.u32 n, [table+4];", 20},
    {"cvta.to.global.u64 table, table; ld.global.u32 n, [table+8];", 30},
    {"isspacep.param p, table; selp.u32 n, 1, 2, p;", 1},
    {"isspacep.param::entry p, table; selp.u32 n, 1, 2, p;", 1},
    {"isspacep.global p, table; selp.u32 n, 1, 2, p;", 1},
    {"isspacep.const p, table; selp.u32 n, 1, 2, p;", 2},
    {"isspacep.shared p, table; selp.u32 n, 1, 2, p;", 2},
    {"isspacep.local p, table; selp.u32 n, 1, 2, p;", 2},
    {"isspacep.param p, out; selp.u32 n, 1, 2, p;", 2},
};

START_TEST(a_parameter_has_a_generic_address) {
    struct small_kernel kernel;
    load_small_kernel(&kernel,
                      pool_format(&test_pool, "%s st.u32 [out], n;", parameter_uses[_i].body));

    ck_assert_int_eq(run_small_kernel(&kernel, kernel.out), FAULT_NONE);
    ck_assert_uint_eq(kernel.out[0], parameter_uses[_i].answer);
}
END_TEST

static void *do_nothing(void *context) {
    return context;
}

/* Thread-local variables are taken from each thread's stack, so large ones leave no room in it. */
START_TEST(a_thread_with_a_small_stack_can_start) {
    size_t small_stack = (size_t)PTHREAD_STACK_MIN + (16 << 10);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    ck_assert_int_eq(pthread_attr_setstacksize(&attributes, small_stack), 0);

    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, &attributes, do_nothing, NULL), 0);
    pthread_join(thread, NULL);
    pthread_attr_destroy(&attributes);
}
END_TEST

/* 0.7 lies between two floats, nearer to the lower one. The loop makes the launch worth a wait. */
START_TEST(the_callers_floating_point_environment_is_its_own) {
    struct small_kernel kernel;
    fesetround(FE_UPWARD);
    feclearexcept(FE_ALL_EXCEPT);

    load_small_kernel(&kernel, ".reg .f32 x; mov.f32 x, 0.7; st.f32 [out], x;"
                               "add.rn.f32 x, x, 0f2f800000; st.f32 [out+4], x; mov.u32 n, 0;"
                               "again: add.u32 n, n, 1; setp.lt.u32 p, n, 100000; @p bra again;");
    struct grid *grid = start_small_kernel(&kernel, kernel.out);
    while (!executor_wait(grid, 0.1))
        continue;
    enum executor_fault fault = finish_small_kernel(grid);

    int raised = fetestexcept(FE_ALL_EXCEPT);
    int rounding = fegetround();
    fesetenv(FE_DFL_ENV);

    ck_assert_int_eq(fault, FAULT_NONE);
    ck_assert_int_eq(raised, 0);
    ck_assert_int_eq(rounding, FE_UPWARD);
    ck_assert_uint_eq(kernel.out[0], float_bits(0.7F));
    ck_assert_uint_eq(kernel.out[1], float_bits(0.7F));
}
END_TEST

/* Linux gives a signal that is sent to the process to any thread that doesn't block it. So
 * while this thread blocks one, it stays pending only if the workers block it too. */
START_TEST(workers_take_none_of_the_programs_signals) {
    struct small_kernel kernel;
    load_small_kernel(&kernel,
                      "st.volatile.u32 [out+4], 1;"
                      "again: ld.volatile.u32 n, [out]; setp.eq.u32 p, n, 0; @p bra again;");
    struct grid *grid = start_small_kernel(&kernel, kernel.out);
    while (!__atomic_load_n(&kernel.out[1], __ATOMIC_ACQUIRE))
        clock_sleep(0.001);

    sigset_t signals;
    sigset_t before;
    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &signals, &before);
    ck_assert(!sigismember(&before, SIGUSR1));
    kill(getpid(), SIGUSR1);

    __atomic_store_n(&kernel.out[0], 1, __ATOMIC_RELEASE);
    ck_assert_int_eq(finish_small_kernel(grid), FAULT_NONE);
    ck_assert_int_eq(sigtimedwait(&signals, NULL, &(struct timespec){0}), SIGUSR1);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}
END_TEST

/* The pointer is to a page of the host's that really is read-only. */
static const struct {
    const char *body;
    enum executor_fault fault;
} read_only_uses[] = {
    {"ld.u32 n, [out]; setp.ne.u32 p, n, 7; @p trap;", FAULT_NONE},
    {"ld.global.u32 n, [out]; setp.ne.u32 p, n, 7; @p trap;", FAULT_NONE},
    {"st.u32 [out], 1;", FAULT_ADDRESS},
    {"st.global.u32 [out], 1;", FAULT_ADDRESS},
    {"atom.global.add.u32 n, [out], 1;", FAULT_ADDRESS},
    {"st.u32 [table], 1;", FAULT_ADDRESS},
};

START_TEST(read_only_memory_is_read_and_never_written) {
    struct small_kernel kernel;
    load_small_kernel(&kernel, read_only_uses[_i].body);

    size_t size = (size_t)sysconf(_SC_PAGESIZE);
    uint32_t *page = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ck_assert_ptr_ne(page, MAP_FAILED);
    page[0] = 7;
    ck_assert_int_eq(mprotect(page, size, PROT_READ), 0);
    ck_assert(memory_share_host(&kernel.memory, (uintptr_t)page, size));
    memory_protect_host(&kernel.memory, (uintptr_t)page);

    ck_assert_int_eq(run_small_kernel(&kernel, page), read_only_uses[_i].fault);
}
END_TEST

Suite *executor_suite(void) {
    Suite *suite = suite_create("executor");
    TCase *all = add_case(suite, "executor");
    tcase_add_loop_test(all, vector_routines_agree_with_evaluate, 0, COUNT_OF(vector_mnemonics));
    tcase_add_test(all, approximations_are_near_the_h100s);
    tcase_add_loop_test(all, a_parameter_has_a_generic_address, 0, COUNT_OF(parameter_uses));
    tcase_add_test(all, a_thread_with_a_small_stack_can_start);
    tcase_add_test(all, the_callers_floating_point_environment_is_its_own);
    tcase_add_test(all, workers_take_none_of_the_programs_signals);
    tcase_add_loop_test(all, read_only_memory_is_read_and_never_written, 0,
                        COUNT_OF(read_only_uses));
    return suite;
}

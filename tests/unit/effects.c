/* What can't be undone is refused by name, and nothing else is. The CPU backend runs none of these
 * instructions, so the decisions are tested on their own. */
#include <string.h>

#include "replay/reach.h"
#include "replay/undo.h"
#include "unit/suites.h"

#define DEVICE_BUFFER UINT64_C(0x7f0000000000)
#define PINNED_BUFFER UINT64_C(0x7e0000000000)

static struct failure failure;

/* A kernel with one instruction of interest. %given is its pointer argument, %loaded a pointer that
 * it read from memory, and %map the address of a tensor map among its arguments. */
static const struct ptx_facts *kernel_with(const char *instruction) {
    const char *text = pool_format(&test_pool,
                                   ".version 8.7\n.target sm_90\n.address_size 64\n"
                                   ".extern .func cudaLaunchDeviceV2();\n"
                                   ".entry k(.param .u64 pointer, .param .align 8 .b8 map[128]) {\n"
                                   ".reg .b32 %%r; .reg .b64 %%given, %%loaded, %%map;\n"
                                   "ld.param.u64 %%given, [pointer];\n"
                                   "ld.global.u64 %%loaded, [%%given];\n"
                                   "mov.u64 %%map, map; cvta.param.u64 %%map, %%map;\n"
                                   "%s;\nret;\n}\n",
                                   instruction);
    return facts_of(text);
}

static const struct {
    const char *instruction;
    const char *name;
} irreversible[] = {
    {"sust.b.1d.b32.trap [%given, {%r}], {%r}", "surface"},
    {"sured.b.add.1d.u32.trap [%given, {%r}], %r", "surface"},
    {"multimem.st.global.b32 [%given], %r", "several GPUs"},
    {"multimem.red.global.add.u32 [%given], %r", "several GPUs"},
    {"st.mmio.relaxed.sys.global.u32 [%given], %r", "memory-mapped"},
    {"ld.mmio.relaxed.sys.global.u32 %r, [%given]", "memory-mapped"},
    {"call cudaLaunchDeviceV2, ()", "launches work from the device"},
};

START_TEST(what_cannot_be_undone_is_refused) {
    const struct ptx_facts *facts = kernel_with(irreversible[_i].instruction);
    ck_assert(!instrument_can_replay(&test_pool, facts->kernel, &failure));
    ck_assert_msg(strstr(failure.message, irreversible[_i].name), "%s", failure.message);
}
END_TEST

/* Whether a launch may be replayed, in a program that has one pinned and one device buffer. */
static bool can_undo(const char *instruction, uint64_t argument, uint64_t device_bytes) {
    struct regions *regions = NEW(&test_pool, struct regions, 1);
    PUSH(&regions->pool, regions->live,
         {.start = PINNED_BUFFER, .end = PINNED_BUFFER + 4096, .kind = REGION_HOST});
    PUSH(&regions->pool, regions->live,
         {.start = DEVICE_BUFFER, .end = DEVICE_BUFFER + device_bytes, .kind = REGION_DEVICE});

    const struct ptx_facts *facts = kernel_with(instruction);
    struct launch launch = {.arguments = (const uint8_t *)&argument,
                            .argument_size = sizeof argument};
    struct replay replay = {
        .pool = &test_pool,
        .launch = &launch,
        .facts = facts,
        .regions = regions,
        .is_pointer = NEW(&test_pool, bool, facts->kernel->argument_size),
        .is_borrowed = NEW(&test_pool, bool, facts->kernel->variables.count),
    };
    replay.is_pointer[0] = true;

    ck_assert_msg(instrument_can_replay(&test_pool, facts->kernel, &failure), "%s",
                  failure.message);
    bool is_possible = undo_is_possible(&replay, &failure);
    pool_release(&regions->pool);
    return is_possible;
}

static const char *const harmless[] = {
    "suld.b.1d.b32.trap {%r}, [%given, {%r}]",
    "st.shared::cluster.u32 [%r], %r",
    ("cp.async.bulk.tensor.1d.shared::cluster.global.mbarrier::complete_tx::bytes [%r], "
     "[%loaded, {%r}], [%r]"),
    "discard.global.L2 [%loaded], 128",

    /* These are spelled out as stores, each of which is checked. */
    "cp.async.bulk.global.shared::cta.bulk_group [%loaded], [%r], 16",
    "cp.reduce.async.bulk.tensor.1d.global.shared::cta.add.bulk_group [%map, {%r}], [%r]",
    "tensormap.replace.tile.rank.global.b1024.b32 [%given], 1",
};

START_TEST(what_writes_no_global_memory_unseen_is_never_refused) {
    ck_assert(can_undo(harmless[_i], PINNED_BUFFER, UINT64_C(60) << 30));
}
END_TEST

static const char *const through_arguments[] = {
    "cp.async.bulk.global.shared::cta.bulk_group.cp_mask [%given], [%r], 16, 1",
    "cp.reduce.async.bulk.tensor.3d.global.shared::cta.add.im2col_no_offs.bulk_group "
    "[%map, {%r, %r, %r}], [%r]",
    "tensormap.replace.tile.swizzle_atomicity.global.b1024.b32 [%given], 1",
    "yet.to.be.invented [%given], %r",
};

START_TEST(an_unchecked_write_needs_a_little_plain_device_memory) {
    ck_assert(can_undo(through_arguments[_i], DEVICE_BUFFER, 4096));

    ck_assert(!can_undo(through_arguments[_i], PINNED_BUFFER, 4096));
    ck_assert(strstr(failure.message, "pinned"));

    ck_assert(!can_undo(through_arguments[_i], DEVICE_BUFFER, UINT64_C(60) << 30));
    ck_assert(strstr(failure.message, "over the limit"));
}
END_TEST

static const char *const through_memory[] = {
    "cp.async.bulk.global.shared::cta.bulk_group.cp_mask [%loaded], [%r], 16, 1",
    "cp.async.bulk.tensor.3d.global.shared::cta.im2col_no_offs.bulk_group [%given, {%r, %r, %r}], "
    "[%r]",
};

START_TEST(an_unchecked_write_to_a_loaded_address_may_reach_pinned_memory) {
    ck_assert(!can_undo(through_memory[_i], DEVICE_BUFFER, 4096));
    ck_assert(strstr(failure.message, "pinned"));
}
END_TEST

/* Whether a fault at the kernel's last access counts as a finding, in a program that calls malloc.
 */
static bool is_a_crash(const char *instruction, uint64_t address) {
    const struct ptx_facts *facts = kernel_with(instruction);
    struct regions regions = {.has_device_heap = true};
    struct replay replay = {
        .pool = &test_pool,
        .facts = facts,
        .regions = &regions,
        .is_pointer = NEW(&test_pool, bool, facts->kernel->argument_size),
        /* No driver is asked about an address in the tracer's own memory. */
        .buffers.scratch = {address, 4},
    };
    replay.is_pointer[0] = true;

    struct pass_result result = {.fault_count = 1, .fault_address = address};
    for (uint32_t site = 0; site < facts->kernel->code.count; site++)
        if (ptx_is_access(&facts->kernel->code.items[site]))
            result.fault_site = site;

    bool was_legal;
    return reach_review_fault(&replay, &result, &was_legal, &failure) && !was_legal;
}

START_TEST(a_fault_that_may_be_in_the_heap_is_refused) {
    ck_assert(!is_a_crash("st.u32 [%loaded], %r", DEVICE_BUFFER));
    ck_assert(strstr(failure.message, "malloc"));

    ck_assert(is_a_crash("st.u32 [%loaded], %r", 0));
    ck_assert(is_a_crash("st.u32 [%loaded], %r", DEVICE_BUFFER + 1));
    ck_assert(is_a_crash("st.u32 [%given], %r", DEVICE_BUFFER));
}
END_TEST

START_TEST(a_module_that_declares_malloc_uses_the_heap) {
    ck_assert(regions_module_uses_heap(".extern .func free(.param .b64 p);\n"
                                       ".extern .func  (.param .b64 r) malloc\n(.param .b64 n);"));
    ck_assert(
        !regions_module_uses_heap(".extern .func (.param .b64 r) malloc_like(.param .b64 n);"));
}
END_TEST

START_TEST(an_aligned_parameter_is_where_ptxas_puts_it) {
    const char *text = ".version 8.7\n.target sm_90\n.address_size 64\n"
                       ".entry k(.param .u32 n, .param .align 64 .b8 map[128]) { ret; }\n";
    struct ptx_module module;
    struct ptx_kernel kernel;
    ck_assert(ptx_scan_module(&test_pool, text, &module, &failure) &&
              ptx_parse_kernel(&test_pool, &module, "k", &kernel, &failure));

    ptx_normalise(&test_pool, &kernel, true, 90);
    ck_assert_uint_eq(kernel.argument_size, 48 + 128);
}
END_TEST

Suite *effects_suite(void) {
    Suite *suite = suite_create("effects");
    TCase *all = add_case(suite, "effects");
    tcase_add_loop_test(all, what_cannot_be_undone_is_refused, 0, COUNT_OF(irreversible));
    tcase_add_loop_test(all, what_writes_no_global_memory_unseen_is_never_refused, 0,
                        COUNT_OF(harmless));
    tcase_add_loop_test(all, an_unchecked_write_needs_a_little_plain_device_memory, 0,
                        COUNT_OF(through_arguments));
    tcase_add_loop_test(all, an_unchecked_write_to_a_loaded_address_may_reach_pinned_memory, 0,
                        COUNT_OF(through_memory));
    tcase_add_test(all, a_fault_that_may_be_in_the_heap_is_refused);
    tcase_add_test(all, a_module_that_declares_malloc_uses_the_heap);
    tcase_add_test(all, an_aligned_parameter_is_where_ptxas_puts_it);
    return suite;
}

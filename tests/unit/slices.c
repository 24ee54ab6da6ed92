/* Slices are exact, whatever the shape, the data, the ring or the backend. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/map.h"
#include "base/number.h"
#include "unit/suites.h"

static const char *const kernels[] = {"sgemm_naive", "sgemm_tiled", "sgemm_register"};

static float next_float(const char **at) {
    char *end;
    uint64_t bits = strtoull(*at + strspn(*at, "|, "), &end, 10);
    *at = end;
    return float_from_bits(bits);
}

static void check_steps_give_the_stored_bits(void) {
    const char *steps = query(
        "trace.db",
        "SELECT a.bits, b.bits, e.bits FROM partial_sums s JOIN events e USING (event) "
        "JOIN edges x ON x.event = s.event AND x.position = 0 JOIN events a ON a.event = x.source "
        "JOIN edges y ON y.event = s.event AND y.position = 1 JOIN events b ON b.event = y.source "
        "ORDER BY step");
    const char *stored =
        query("trace.db", "SELECT bits FROM elements WHERE reproduced AND complete");
    float sum = 0;
    while (*steps) {
        float a = next_float(&steps), b = next_float(&steps);
        sum = fmaf(a, b, sum);
        ck_assert_uint_eq(float_bits(sum), float_bits(next_float(&steps)));
    }
    ck_assert_str_eq(stored, pool_format(&test_pool, "%u", float_bits(sum)));
}

START_TEST(a_slice_is_one_row_and_one_column) {
    uint64_t random = hash_mix((uint64_t)_i, 7);
    int m = 1 + (int)(random % 150), n = 1 + (int)(random >> 12 & 0xfff) % 150,
        k = 1 + (int)(random >> 24 & 0xfff) % 100;
    int row = (int)(random >> 36 & 0xfff) % m, column = (int)(random >> 48) % n;
    ck_assert(shell("run --trace-elem %d,%d -- %s m=%d n=%d k=%d seed=%d rough=1 ones=%d", row,
                    column, kernels[_i % 3], m, n, k, _i, _i / 3 % 3 == 0)
                  .status <= 1);
    ck_assert_str_eq(query("trace.db",
                           "SELECT tensor, count(*), count(DISTINCT coords), min(row), max(row), "
                           "min(col), max(col) FROM loads WHERE space = 'global' GROUP BY 1"),
                     pool_format(&test_pool, "A|%d|%d|%d|%d|0|%d, B|%d|%d|0|%d|%d|%d", k, k, row,
                                 row, k - 1, k, k, k - 1, column, column));
    ck_assert_str_eq(
        query("trace.db",
              "SELECT count(*), sum(a_col = b_row), (SELECT count(*) FROM findings) FROM terms"),
        pool_format(&test_pool, "%d|%d|0", k, k));
    check_steps_give_the_stored_bits();
}
END_TEST

/* A hash of a slice that doesn't depend on the order of the log. Where an instruction is
 * approximate, or blocks take work as they come, it covers only which inputs were used. */
static const char *digest(const char *how) {
    const char *rows =
        query("trace.db",
              strcmp(how, "inputs")
                  ? "SELECT e.kind, e.bits, e.block, e.thread, l.tensor, l.coords, (SELECT "
                    "count(*) FROM edges WHERE event = e.event) "
                    "FROM events e LEFT JOIN loads l USING (event) ORDER BY 1, 2, 3, 4, 5, 6, 7"
                  : "SELECT DISTINCT tensor, coords, bits FROM loads JOIN events USING (event) "
                    "WHERE space = 'global' ORDER "
                    "BY 1, 2");
    ck_assert_uint_gt(strlen(rows), 40);
    return pool_format(&test_pool, "%016" PRIx64, hash_bytes(rows, strlen(rows)));
}

START_TEST(a_tiny_ring_loses_nothing) {
    ck_assert(!shell("run --trace-elem 70,33 -- %s k=300", kernels[_i]).status);
    const char *roomy = digest("all"),
               *checked = query("trace.db", "SELECT value FROM info WHERE key = 'checked'");
    ck_assert(!shell("run --trace-elem 70,33 --ring-size 1 -- %s k=300", kernels[_i]).status);
    ck_assert_str_eq(digest("all"), roomy);
    ck_assert_str_eq(query("trace.db", "SELECT value FROM info WHERE key = 'checked'"), checked);
}
END_TEST

static const char *digest_line(int index) {
    return line_of(pool_format(&test_pool, "%s/tests/data/digests.txt", setting("ROOT")),
                   index + 1);
}

/* To renew a line of the file, run this on an H100 and take the digest that it reports. */
START_TEST(the_slice_is_the_h100s) {
    char program[64], element[32], how[16], wanted[32];
    ck_assert_int_eq(sscanf(digest_line(_i), "%63s %31s %15s %31s", program, element, how, wanted),
                     4);
    ck_assert(
        shell("run --trace-elem %s -- $(echo %s | tr , ' ') rough=1", element, program).status <=
        1);
    ck_assert_msg(!strcmp(digest(how), wanted), "digest: %s %s %s %s", program, element, how,
                  digest(how));
}
END_TEST

Suite *slices_suite(void) {
    Suite *suite = suite_create("slices");
    int digests = 0;
    while (*digest_line(digests))
        digests++;
    tcase_add_loop_test(add_case(suite, "shapes"), a_slice_is_one_row_and_one_column, 0, 27);
    tcase_add_loop_test(add_case(suite, "ring"), a_tiny_ring_loses_nothing, 0, COUNT_OF(kernels));
    tcase_add_loop_test(add_case(suite, "digests"), the_slice_is_the_h100s, 0, digests);
    return suite;
}

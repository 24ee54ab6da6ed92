/* Saving and loading. A trace from someone else is not trusted. */
#include "store/store.h"

#include <sqlite3.h>
#include <string.h>

#include "base/map.h"
#include "base/system.h"
#include "render/render.h"
#include "render/wording.h"
#include "store/draft.h"
#include "unit/suites.h"

static struct failure failure;

static void make_trace(void) {
    ck_assert_int_eq(shell("run --trace-elem 0,0 -- tile_index").status, 0);
}

static void make_good_trace(void) {
    ck_assert_int_eq(shell("run --trace-elem 0,0 -o good.db -- tile_index_fixed").status, 0);
}

static const struct {
    const char *sql;
    const char *message;
} damages[] = {
    {"PRAGMA user_version = 99", "use a newer tigertail"},
    {"PRAGMA application_id = 1", "not a tigertail trace"},
    {"UPDATE tt_edge_rows SET source = event + 1 WHERE event = 20", "cycle"},
    {"UPDATE tt_edge_rows SET role = 99 WHERE event = 20", "damaged"},
    {"UPDATE tt_roles SET name = 'cause' WHERE id = 1", "damaged"},
    {"UPDATE tt_families SET site = 9999 WHERE id = 3", "damaged"},
    {"UPDATE tt_event_rows SET family = 9999 WHERE id = 3", "damaged"},
    {"UPDATE tt_event_rows SET number = -1 WHERE id = 3", "damaged"},
    {"UPDATE tt_event_rows SET col = 1 << 58", "damaged"},
    {"DELETE FROM tt_event_rows WHERE id = 3", "damaged"},
    {"UPDATE tt_tensors SET stride_0 = 1 << 62", "damaged"},
    {"UPDATE tt_elements SET end_event = 1 << 30", "damaged"},
    {"UPDATE tt_findings SET confidence = 'sure'", "damaged"},
    {"DELETE FROM tt_launches", "damaged"},
    {"DROP TABLE tt_notes; CREATE VIEW tt_notes AS WITH RECURSIVE n(id) AS (SELECT 0 UNION ALL "
     "SELECT id + 1 FROM n) SELECT id, '' key, '' value FROM n",
     "damaged"},
};

START_TEST(damage_gets_a_clear_error) {
    make_trace();
    ck_assert_str_eq(query("trace.db", "%s", damages[_i].sql), "");

    struct outcome outcome = shell("tigertail why");
    ck_assert_int_eq(outcome.status, 2);
    ck_assert_msg(strstr(outcome.errors, damages[_i].message), "%s", outcome.errors);
}
END_TEST

START_TEST(a_file_that_is_cut_short_is_refused) {
    static const int sizes[] = {0, 50, 4096, 30000, 90000};
    make_trace();

    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        struct outcome outcome =
            shell("head -c %d trace.db >cut.db; tigertail why cut.db", sizes[i]);
        ck_assert_int_eq(outcome.status, 2);
    }
}
END_TEST

START_TEST(text_cannot_reach_the_terminal) {
    make_trace();
    query("trace.db", "UPDATE tt_lines SET text = char(27, 155, 7) || text;"
                      "UPDATE tt_findings SET message = char(27) || '[2J';"
                      "UPDATE tt_tensors SET name = char(27)");

    struct outcome outcome = shell("tigertail why; tigertail diff trace.db trace.db");
    ck_assert(strstr(outcome.out, "?[2J"));
    ck_assert(!strpbrk(outcome.out, "\033\007"));
    ck_assert(!strstr(outcome.out, "\xc2\x9b")); /* the one-character form of ESC [ */
}
END_TEST

static bool read_in_every_way(void *context, struct failure *why) {
    struct pool *pool = context;
    struct trace good;
    struct trace bad;
    struct difference difference;
    struct screen page = {.text = {.pool = pool}};
    if (!store_load(pool, "good.db", true, &good, why) ||
        !store_load(pool, "trace.db", true, &bad, why))
        return false;

    render_why(&page, &bad, "trace.db");
    render_json(&page.text, &bad, NULL);
    if (!blame_against_trace(&good, &bad, &difference, why))
        return false;

    word_findings(&bad);
    render_difference(&page, &bad, &difference);
    render_page(&page.text, &bad, &difference);

    return store_save("copy.db", &bad, why);
}

/* Each change leaves a file that SQLite accepts, so it gets as far as tigertail's own code. */
static const struct {
    const char *table;
    const char *assignment;
} changes[] = {
    {"tt_event_rows", "family = (SELECT family FROM tt_event_rows WHERE id = 7)"},
    {"tt_event_rows", "row = NULL, col = 'far', thread = -1"},
    {"tt_families", "type = ''"},
    {"tt_families", "type = 'b128'"},
    {"tt_families", "tensor = NULL"},
    {"tt_families", "offset = 1 << 55"},
    {"tt_families", "kind = 'matrix'"},
    {"tt_families", "kind = 'load'"},
    {"tt_families", "kind = 'divide'"},
    {"tt_sites", "line = 99999"},
    {"tt_sites", "file = NULL"},
    {"tt_tensors", "rank = 0"},
    {"tt_tensors", "stride_0 = 0"},
    {"tt_tensors", "extent_1 = 0"},
    {"tt_tensors", "extent_0 = -1"},
    {"tt_tensors", "space = 'global'"},
    {"tt_launches", "grid_x = 0"},
    {"tt_elements", "root = NULL"},
    {"tt_elements", "tensor = NULL, reproduced = 'no'"},
    {"tt_tiles", "high_0 = low_0 - 1"},
    {"tt_findings", "place_count = 0"},
};

START_TEST(changed_values_never_crash) {
    make_good_trace();
    make_trace();

    /* Every fifth row is changed, then every third, and then all of them. */
    for (int step = 5; step >= 1; step -= 2) {
        const char *error = query("trace.db", "UPDATE %s SET %s WHERE id %% %d = 0",
                                  changes[_i].table, changes[_i].assignment, step);
        ck_assert_str_eq(error, "");

        struct pool pool = {0};
        failure.message[0] = '\0';
        if (!failure_guard(read_in_every_way, &pool, &failure))
            ck_assert_str_ne(failure.message, "");
        pool_release(&pool);
    }
}
END_TEST

START_TEST(every_allocation_may_fail) {
    make_good_trace();
    make_trace();

    long nth = 1;
    for (;; nth++) {
        struct pool pool = {0};
        pool_fail_nth(nth);
        bool is_done = failure_guard(read_in_every_way, &pool, &failure);
        pool_fail_nth(0);
        pool_release(&pool);
        if (is_done)
            break;

        ck_assert_msg(strstr(failure.message, "out of memory"), "%s", failure.message);
        ck_assert(!file_exists("copy.db"));
    }

    ck_assert(file_exists("copy.db"));
    ck_assert_int_gt(nth, 10);
}
END_TEST

/* As an automatic extension, this runs for each database that the process opens. */
static int lower_length_limit(sqlite3 *database, char **error,
                              const struct sqlite3_api_routines *api) {
    (void)error;
    (void)api;
    sqlite3_limit(database, SQLITE_LIMIT_LENGTH, 4096);
    return SQLITE_OK;
}

START_TEST(an_output_may_be_longer_than_a_blob) {
    const char *traced = "--trace-elem 5,7 --trial-seconds 0 -- sgemm_naive m=64 n=64 rough=1";
    struct trace whole;
    ck_assert_int_eq(shell("run --save-output %s", traced).status, 0);
    ck_assert(store_load(&test_pool, "trace.db", true, &whole, &failure));
    ck_assert_str_eq(query("trace.db", "SELECT count(*) FROM tt_outputs"), "1");

    /* With the output there twice, a second frame has to follow the rows of the first. */
    PUSH(&test_pool, whole.outputs, whole.outputs.items[0]);
    sqlite3_auto_extension((void (*)(void))lower_length_limit);
    ck_assert_msg(store_save("split.db", &whole, &failure), "%s", failure.message);
    sqlite3_reset_auto_extension();
    ck_assert_str_eq(query("split.db", "SELECT count(tensor), count(*) > 4 FROM tt_outputs"),
                     "2|1");

    struct trace split;
    ck_assert_msg(store_load(&test_pool, "split.db", true, &split, &failure), "%s",
                  failure.message);
    ck_assert_uint_eq(split.outputs.count, 2);
    EACH(output, split.outputs) {
        ck_assert_uint_eq(output->size, whole.outputs.items[0].size);
        ck_assert_mem_eq(output->bytes, whole.outputs.items[0].bytes, output->size);
    }
    ck_assert_int_eq(shell("run --error-exitcode 9 --reference split.db %s", traced).status, 0);

    query("split.db", "DELETE FROM tt_outputs WHERE id = (SELECT max(id) FROM tt_outputs)");
    ck_assert(!store_load(&test_pool, "split.db", true, &split, &failure));
    ck_assert_msg(strstr(failure.message, "tt_outputs"), "%s", failure.message);
}
END_TEST

/* The release wrote its rows one at a time, and with the same derived columns. */
START_TEST(a_released_trace_is_saved_again_unchanged) {
    static const char *const tables[] = {"tt_events", "tt_edges", "tt_steps",    "tt_terms",
                                         "tt_lines",  "tt_sites", "tt_elements", "tt_tensors"};
    struct trace trace;
    shell("cp \"$ROOT/tests/data/format-1.db\" old.db");
    ck_assert(store_load(&test_pool, "old.db", true, &trace, &failure));
    ck_assert(store_save("new.db", &trace, &failure));

    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        const char *old_rows = query("old.db", "SELECT * FROM %s", tables[i]);
        const char *new_rows = query("new.db", "SELECT * FROM %s", tables[i]);
        ck_assert_msg(*old_rows && !strcmp(old_rows, new_rows), "%s differs", tables[i]);
    }
}
END_TEST

static void make_two_alike(struct trace *drafted, struct trace *finished) {
    make_trace();
    ck_assert(store_load(&test_pool, "trace.db", true, drafted, &failure));
    ck_assert(store_load(&test_pool, "trace.db", true, finished, &failure));
    finished->saved_launches.items[0].memory = drafted->saved_launches.items[0].memory;
}

START_TEST(a_draft_gives_the_file_that_saving_does) {
    static const char *const views[] = {"events",   "edges",        "elements",
                                        "weights",  "partial_sums", "terms",
                                        "findings", "info",         "tt_saved_memory"};
    struct trace drafted;
    struct trace finished;
    make_two_alike(&drafted, &finished);

    struct draft *draft = draft_start(&drafted);
    trace_set_note(&finished, "status", "7");
    ck_assert(draft_save(draft, "drafted.db", &finished));
    draft_free(draft);

    ck_assert(store_save("saved.db", &finished, &failure));
    ck_assert_str_eq(query("drafted.db", "PRAGMA integrity_check"), "ok");
    ck_assert(store_is_trace("drafted.db"));
    for (size_t i = 0; i < COUNT_OF(views); i++) {
        const char *rows = query("saved.db", "SELECT * FROM %s", views[i]);
        ck_assert_msg(*rows && !strcmp(rows, query("drafted.db", "SELECT * FROM %s", views[i])),
                      "%s differs", views[i]);
    }
}
END_TEST

enum late_change {
    LATE_BITS,
    LATE_EDGE,
    LATE_ROOT,
    LATE_STRIDE,
    LATE_OP,
    LATE_MEMORY,
    LATE_EVENT,
    LATE_CHANGES
};

START_TEST(a_draft_of_other_slices_is_not_saved) {
    struct trace drafted;
    struct trace finished;
    make_two_alike(&drafted, &finished);

    switch (_i) {
    case LATE_BITS: finished.events.items[5].bits++; break;
    case LATE_EDGE: LAST(finished.edges).source--; break;
    case LATE_ROOT: finished.elements.items[0].root--; break;
    case LATE_STRIDE: finished.tensors.items[0].strides[0]++; break;
    case LATE_OP: finished.sites.items[LAST(finished.events).site].op = "neg.f32"; break;
    case LATE_MEMORY: finished.saved_launches.items[0].memory.count--; break;
    default: PUSH(&test_pool, finished.events, LAST(finished.events)); break;
    }

    struct draft *draft = draft_start(&drafted);
    ck_assert(!draft_save(draft, "drafted.db", &finished));
    draft_free(draft);
    ck_assert(!file_exists("drafted.db"));
}
END_TEST

Suite *store_suite(void) {
    Suite *suite = suite_create("store");
    TCase *all = add_case(suite, "store");
    tcase_add_loop_test(all, damage_gets_a_clear_error, 0, COUNT_OF(damages));
    tcase_add_test(all, a_file_that_is_cut_short_is_refused);
    tcase_add_test(all, text_cannot_reach_the_terminal);
    tcase_add_loop_test(all, changed_values_never_crash, 0, COUNT_OF(changes));
    tcase_add_test(all, every_allocation_may_fail);
    tcase_add_test(all, an_output_may_be_longer_than_a_blob);
    tcase_add_test(all, a_released_trace_is_saved_again_unchanged);
    tcase_add_test(all, a_draft_gives_the_file_that_saving_does);
    tcase_add_loop_test(all, a_draft_of_other_slices_is_not_saved, 0, LATE_CHANGES);
    return suite;
}

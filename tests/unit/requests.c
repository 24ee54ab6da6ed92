/* What users type, and the files that they bring. */
#include <string.h>

#include "request/array.h"
#include "request/options.h"
#include "unit/suites.h"

static struct failure failure;

static const char *const same_element[] = {"255,64",    "255, 64",  "(255,64)",       "[255][64]",
                                           "C[255,64]", "C:255,64", " ( 255 , 64 ) ", "C[255][64]"};

START_TEST(reads_an_element_in_any_form) {
    struct element_spec spec;
    ck_assert(element_spec_parse(&test_pool, same_element[_i], &spec, &failure));
    ck_assert(spec.choice == ELEMENT_AT && spec.rank == 2 && spec.coords[0] == 255 &&
              spec.coords[1] == 64);
}
END_TEST

static const char *const bad_words[][2] = {{"--trace-elem=", "not an element"},
                                           {"--trace-elem=1,2,3,4,5", "at most 4"},
                                           {"--trace-elem=99999999999999999999", "not an element"},
                                           {"--trace-elem=mismatch", "--expect or --reference"},
                                           {"--tensor=C=arg1:f33:4", "--tensor"},
                                           {"--tensor=C=arg1:f32:4x*", "--tensor"},
                                           {"--expect=C[i,j] = A[i,k] *", "--expect"},
                                           {"--expect=C[i] = A[i*i]", "--expect"},
                                           {"--timeout=-1", "positive"},
                                           {"--backend=tpu", "auto, gpu or cpu"},
                                           {"--launch=first", "or 'last'"},
                                           {"-kregex:(", "regular expression"},
                                           {"--max-events", "needs a value"}};

START_TEST(names_what_is_wrong_with_an_option) {
    struct options options;
    const char *word = bad_words[_i][0];
    ck_assert(!options_parse(&test_pool, (word_list){&word, 1, 1}, &options, &failure));
    ck_assert_msg(strstr(failure.message, bad_words[_i][1]), "%s", failure.message);
}
END_TEST

START_TEST(refuses_deep_nesting_quickly) {
    struct text text = {.pool = &test_pool};
    struct expectation expectation;
    text_add(&text, "C[i] = ");
    for (int i = 0; i < 100000; i++)
        text_add(&text, "(");
    ck_assert(!expect_parse(&test_pool, text.items, &expectation, &failure));
}
END_TEST

/* The array [[0, 1, 2], [3, 4, 5]] of 16-bit integers, as numpy.save writes it. */
static struct text npy_of(int version, bool is_big_endian, bool is_fortran) {
    struct text file = {.pool = &test_pool};
    const char *header =
        pool_format(&test_pool, "{'descr': '%ci2', 'fortran_order': %s, 'shape': (2, 3), }   \n",
                    is_big_endian ? '>' : '<', is_fortran ? "True" : "False");
    text_append(
        &file,
        (char[]){'\x93', 'N', 'U', 'M', 'P', 'Y', (char)version, 0, (char)strlen(header), 0, 0, 0},
        version == 1 ? 10 : 12);
    text_add(&file, "%s", header);
    for (int i = 0; i < 6; i++) {
        char value = (char)(is_fortran ? i % 2 * 3 + i / 2 : i);
        text_append(&file,
                    (char[]){(char)(is_big_endian ? 0 : value), (char)(is_big_endian ? value : 0)},
                    2);
    }
    return file;
}

START_TEST(reads_npy_in_every_version_and_order) {
    struct text file = npy_of(1 + _i / 4, _i & 1, _i & 2);
    struct array array;
    ck_assert_msg(npy_parse(&test_pool, file.items, file.count, &array, &failure), "%s",
                  failure.message);
    ck_assert(array.rank == 2 && array.extents[0] == 2 && array.count == 6);
    for (uint64_t i = 0; i < 6; i++)
        ck_assert(array_value(&array, i) == (double)i);
    for (size_t size = 0; size < file.count; size++)
        ck_assert(!npy_parse(&test_pool, pool_string(&test_pool, file.items, size), size, &array,
                             &failure));
}
END_TEST

Suite *requests_suite(void) {
    Suite *suite = suite_create("requests");
    TCase *all = add_case(suite, "requests");
    tcase_add_loop_test(all, reads_an_element_in_any_form, 0, COUNT_OF(same_element));
    tcase_add_loop_test(all, names_what_is_wrong_with_an_option, 0, COUNT_OF(bad_words));
    tcase_add_test(all, refuses_deep_nesting_quickly);
    tcase_add_loop_test(all, reads_npy_in_every_version_and_order, 0, 12);
    return suite;
}

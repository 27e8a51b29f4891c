#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/random.h"
#include "data/tables/cells.h"
#include "tests/support/pipelines.h"

typedef struct {
    const char *text;
    double first, second;
} reading;

static gm_cell_value read_text(const char *text) { return gm_read_cell((gm_span){text, strlen(text)}); }

static bool same(double a, double b) { return a == b || (isnan(a) && isnan(b)); }

static void check_readings(const reading *cases, size_t count, gm_cell_kind kind) {
    for (const reading *c = cases; c < cases + count; c++) {
        gm_cell_value got = read_text(c->text);
        if (got.kind != kind || !same(got.readings[0], c->first) || !same(got.readings[1], c->second))
            fail_msg("'%s' is of kind %d, with %.17g and %.17g", c->text, got.kind, got.readings[0], got.readings[1]);
    }
}

static void numbers_have_their_readings(void **state) {
    (void)state;
    static const reading cases[] = {
        {"12", 12, 12},
        {"-1.5", -1.5, NAN},
        {"+1,5", NAN, 1.5},
        {"1.234", 1.234, 1234},
        {"-1,234", -1234, -1.234},
        {"0.234", 0.234, NAN},
        {"0,234", NAN, 0.234},
        {"1234.567", 1234.567, NAN},
        {"1,234,567", 1234567, NAN},
        {"1.234,5", NAN, 1234.5},
        {"1 234,5", NAN, 1234.5},
        {"1\u00A0234", 1234, 1234},
        {"1'234.5", 1234.5, NAN},
        {"12,34,567", 1234567, NAN},
        {"1.5E+03", 1500, NAN},
        {"2e-1", 0.2, 0.2},
        {".5", 0.5, NAN},
        {"−3", -3, -3},
        {"-$1,200.50", -1200.5, NAN},
        {"12,5 €", NAN, 12.5},
        {"(7)", -7, -7},
        {"12.5%", 0.125, NAN},
    };
    check_readings(cases, GM_COUNT(cases), GM_CELL_NUMBER);
}

/* The days are those of Python's date.toordinal, less that of 1970-01-01. */
static void dates_have_their_readings(void **state) {
    (void)state;
    static const reading cases[] = {
        {"2024-03-31", 19813, 19813},         {"31.03.2024", 19813, 19813},
        {"31/03/2024", 19813, NAN},           {"3/31/24", NAN, 19813},
        {"01/02/2024", 19754, 19724},         {"31-Mar-24", 19813, 19813},
        {"March 31, 2024", 19813, 19813},     {"2024-03-31T18:00:00+06:00", 19813.5, 19813.5},
        {"3/31/2024 6:00 PM", NAN, 19813.75}, {"1969-12-31", -1, -1},
    };
    check_readings(cases, GM_COUNT(cases), GM_CELL_DATE);
}

static void all_else_is_a_word(void **state) {
    (void)state;
    static const char *const words[] = {"1,23,4", "1.2.10", "12 34",      "1e482903", "0x1F",
                                        "inf",    "1e",     "3+",         "1-2",      "$",
                                        "(7",     "12 kg",  "2023-02-29", "May",      "2024-03-31 10:00+530"};
    for (size_t i = 0; i < GM_COUNT(words); i++)
        if (read_text(words[i]).kind != GM_CELL_WORD) fail_msg("'%s' is no word", words[i]);
}

static void the_fast_path_rounds_as_strtod_does(void **state) {
    (void)state;
    for (uint64_t i = 0; i < 20000; i++) {
        gm_label text = gm_format("%.*f", (int)(i % 13), (gm_random_real(1, i) - 0.5) * pow(10, (double)(i % 7)));
        assert_true(read_text(text.text).readings[0] == strtod(text.text, NULL));
    }
}

static void a_label_whose_score_is_no_float_is_refused(void **state) {
    (void)state;
    const char *small = "n,label\n1,0.001\n2,0.0025\n3,0.0035\n", *large = "n,label\n1,3e38\n";
    scratch_file("small.csv", small, strlen(small));
    scratch_file("large.csv", large, strlen(large));
    gm_stream *training = start_stream("tabular files=small.csv label=label | batch size=2", 0, NULL);
    assert_contains(stream_error("tabular files=large.csv label=label | batch size=2", gm_stream_spec(training)),
                    "line 2, column 2: 'label': '3e38' is too far from the labels of training");
    gm_stream_close(training);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_have_their_readings),
        cmocka_unit_test(dates_have_their_readings),
        cmocka_unit_test(all_else_is_a_word),
        cmocka_unit_test(the_fast_path_rounds_as_strtod_does),
        cmocka_unit_test(a_label_whose_score_is_no_float_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

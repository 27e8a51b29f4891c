#include <inttypes.h>
#include <string.h>

#include "data/files/csv.h"
#include "tests/support/testing.h"

#define READ(literal) show_records(literal, sizeof(literal) - 1, NULL)

static gm_text shown;

/* Each record as "LINE:cell/cell ", and then any error. */
static const char *show_records(const char *bytes, size_t size, const char *encoding) {
    gm_error err;
    gm_csv csv = {.encoding = encoding};
    assert_ok(gm_reader_open(scratch_file("a.csv", bytes, size), &csv.reader, &err), &err);
    gm_text_clear(&shown);
    gm_status status = gm_csv_open(&csv, &err);
    while (status == GM_OK && (status = gm_csv_next(&csv, &err)) == GM_OK && csv.cells.count > 0) {
        gm_text_add(&shown, "%" PRId64 ":", csv.line);
        for (size_t i = 0; i < csv.cells.count; i++) {
            assert_int_equal(strlen(csv.cells.items[i].bytes), csv.cells.items[i].size);
            gm_text_add(&shown, "%s%c", csv.cells.items[i].bytes, i + 1 < csv.cells.count ? '/' : ' ');
        }
    }
    if (status == GM_OK) assert_int_equal(csv.position.offset, size);
    if (status != GM_OK) gm_text_add(&shown, "%s", err.text);
    gm_reader_close(csv.reader);
    gm_csv_close(&csv);
    return gm_text_get(&shown);
}

static void delimiters_are_found(void **state) {
    (void)state;
    assert_string_equal(READ("a,b\n1,2"), "1:a/b 2:1/2 ");
    assert_string_equal(READ("a|b\n1|\n"), "1:a/b 2:1/ ");
    assert_string_equal(READ("1\t\t\n\t2\t3\n"), "1:1// 2:/2/3 ");
    assert_string_equal(READ("a;b\n1,5;2,5\n3,5;4,5\n"), "1:a/b 2:1,5/2,5 3:3,5/4,5 ");
    assert_string_equal(READ("a,b\nx;y;z,1\nu;v;w,2\n"), "1:a/b 2:x;y;z/1 3:u;v;w/2 ");
    assert_string_equal(READ("Sales, 2024\n\na;b\n1;2\n"), "1:Sales, 2024 3:a/b 4:1/2 ");
    assert_string_equal(READ("\xEF\xBB\xBFsep=:\r\na:b,c\r\n1:2,3\r\n"), "2:a/b,c 3:1/2,3 ");
    assert_string_equal(READ("a\n1\n"), "1:a 2:1 ");
}

static void quotes_and_blanks_go(void **state) {
    (void)state;
    assert_string_equal(READ("a, \"b,\"\"c\"\"\" \r\n\"x\r\ny\",\xC2\xA0z \r\n,\r\n5\" nail,\"\""),
                        "1:a/b,\"c\" 2:x\ny/z 5:5\" nail/ ");
    assert_string_equal(READ("a\tb\r\"Hi\" he said\t2\r"), "1:a/b 2:\"Hi\" he said/2 ");
}

static void encodings_give_utf8(void **state) {
    (void)state;
    const char *wanted = "1:a/é 2:€/1 ";
    assert_string_equal(READ("\xEF\xBB\xBF\"a\",é\n€,1\n"), wanted);
    assert_string_equal(READ("a,\xE9\n\x80,1\n"), wanted);
    assert_string_equal(READ("\xFF\xFE\x61\0\t\0\xE9\0\r\0\n\0\xAC\x20\t\0\x31\0"), wanted);
    assert_string_equal(READ("\0a\0;\0\xE9\0\n\x20\xAC\0;\0\x31\0\n"), wanted);
    assert_string_equal(show_records("a,\xE9\n\xA4,1\n", 8, "ISO-8859-15"), wanted);
}

static void faults_have_places(void **state) {
    (void)state;
    assert_contains(READ("a,b\n1,\"2\n3,4\n"), "a.csv', line 2: a quote opens a cell, and none closes it");
    assert_contains(READ("a,b\n\"x\ny\",\"2\n3,\"4\"\n"), "a.csv', line 3, column 2: a quote is left open");
    assert_contains(READ("a,b\n1,\x81\n"), "line 2: the byte 0x81 is not valid UTF-8 or Windows-1252; set encoding");
    assert_contains(READ("a,b\n1,\0\n"), "line 2: there is a zero byte");
    assert_contains(READ("\xFF\xFE\0\0a\0\0\0"), "is UTF-32");
    assert_contains(READ("\xFF\xFE\x61\0b"), "is cut off within a character");
    assert_contains(show_records("a", 1, "klingon"), "there is no encoding 'klingon'");
}

static void a_record_may_outgrow_the_readers_buffer(void **state) {
    (void)state;
    gm_text text = {0};
    gm_text_add(&text, "a;b\r\n\"%0300000d\";\xE9\r\n7;8\r\n", 1);
    assert_int_equal(strlen(show_records(text.bytes, text.size, NULL)), 300000 + 18);
    assert_contains(gm_text_get(&shown), "01/é 3:7/8 ");
    gm_text_free(&text);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(delimiters_are_found),
        cmocka_unit_test(quotes_and_blanks_go),
        cmocka_unit_test(encodings_give_utf8),
        cmocka_unit_test(faults_have_places),
        cmocka_unit_test(a_record_may_outgrow_the_readers_buffer),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    gm_text_free(&shown);
    return failed;
}

#include <string.h>

#include "data/files/tf_example.h"
#include "data/files/tfrecord_file.h"
#include "tests/support/pipelines.h"

#define SPAN(literal) ((gm_span){literal, sizeof(literal) - 1})
#define LABEL_IS_1 "\x0a\x10\x0a\x0e\x0a\x05label\x12\x05\x1a\x03\x0a\x01\x01"
#define RECORD "\x12\0\0\0\0\0\0\0\x24\x1f\x64\x25" LABEL_IS_1 "\xf5\xd6\x54\x7b"

static gm_error err;

/* The number of records in the file, or -1 after an error. */
static int64_t count_records(const char *path) {
    gm_tfrecords records = {0};
    gm_span payload;
    gm_status status;
    assert_ok(gm_reader_open(path, &records.reader, &err), &err);
    while ((status = gm_tfrecords_next(&records, &payload, &err)) == GM_OK && payload.bytes) {
        assert_int_equal(payload.size, sizeof LABEL_IS_1 - 1);
        assert_memory_equal(payload.bytes, LABEL_IS_1, payload.size);
    }
    gm_reader_close(records.reader);
    gm_text_free(&records.room);
    return status == GM_OK ? records.number : -1;
}

static void records_read_plain_and_packed(void **state) {
    (void)state;
    assert_int_equal(count_records(scratch_file("plain", RECORD RECORD, 2 * SPAN(RECORD).size)), 2);
    for (int i = 0; i < 3; i++) append_gzip("packed", RECORD, SPAN(RECORD).size);
    assert_int_equal(count_records(scratch_path("packed")), 3);
}

static void every_changed_or_missing_byte_is_found(void **state) {
    (void)state;
    size_t size = SPAN(RECORD).size;
    for (size_t at = size; at < 2 * size; at++) {
        char bytes[] = RECORD RECORD;
        bytes[at] ^= 4;
        assert_int_equal(count_records(scratch_file("changed", bytes, 2 * size)), -1);
        assert_contains(err.text, "changed', record 2 at byte 34: it is damaged");
        if (at == size) continue;
        assert_int_equal(count_records(scratch_file("short", RECORD RECORD, at)), -1);
        assert_contains(err.text, "record 2 at byte 34: the file ends within it");
    }
    assert_int_equal(count_records(scratch_file("text", "label,age,height\n", 17)), -1);
    assert_contains(err.text, "is no TFRecord file");
}

static void lists_read_packed_or_not_among_unknown_fields(void **state) {
    (void)state;
    /* clang-format off */
    gm_span record = SPAN("\x18\x07\x0a\x3f"
        "\x0a\x16\x0a\x01i\x12\x11\x1a\x0f\x0a\x02\xac\x02\x08\xfd\xff\xff\xff\xff\xff\xff\xff\xff\x01"
        "\x0a\x12\x12\x0d\x12\x0b\x0d\0\0\x80\x3f\x0a\x04\0\0\0\xc0\x0a\x01x"
        "\x0a\x0c\x0a\x01s\x12\x07\x0a\x05\x0a\x03yes"
        "\x0a\x03\x0a\x01n");
    /* clang-format on */
    gm_tf_example example = {0};
    assert_ok(gm_read_tf_example(record, &example, &err), &err);
    assert_int_equal(gm_find_tf_feature(&example, "i")->count, 2);
    assert_memory_equal(example.ints.items, ((int64_t[]){300, -3}), 2 * sizeof(int64_t));
    assert_int_equal(gm_find_tf_feature(&example, "x")->kind, GM_TF_FLOATS);
    assert_memory_equal(example.floats.items, ((float[]){1, -2}), 2 * sizeof(float));
    assert_memory_equal(example.bytes.items[0].bytes, "yes", 3);
    assert_int_equal(gm_find_tf_feature(&example, "n")->kind, GM_TF_NONE);
    assert_null(gm_find_tf_feature(&example, "label"));
    while (--record.size > 2) assert_int_equal(gm_read_tf_example(record, &example, &err), GM_E_DATA);
    gm_pool_free(&example.pool);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(records_read_plain_and_packed),
        cmocka_unit_test(every_changed_or_missing_byte_is_found),
        cmocka_unit_test(lists_read_packed_or_not_among_unknown_fields),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

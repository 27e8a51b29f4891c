/* Every example of these files holds its own number, so the order in which a stream gives them can be seen. */
#include <stdio.h>
#include <string.h>

#include "core/base/checksum.h"
#include "core/base/text.h"
#include "tests/support/pipelines.h"

enum { ROWS = 300, FILES = 5, ALL = FILES * ROWS, BATCH = 7 };

#define STREAM "criteo files=part-* dense_features=1 vocab_sizes=9999 buffer_bytes=4096"
#define BATCHES " | batch size=7"

static void add_checked(gm_text *text, const void *bytes, size_t size) {
    gm_text_append(text, bytes, size);
    gm_text_append(text, &(uint32_t){gm_masked_crc32c(bytes, size)}, 4);
}

static void add_tfrecord(gm_text *text, int number) {
    char example[] = "\x0a\x2a\x0a\x0e\x0a\x05label\x12\x05\x1a\x03\x0a\x01\x01"
                     "\x0a\x0b\x0a\x02I1\x12\x05\x1a\x03\x0a\x01\x00"
                     "\x0a\x0b\x0a\x02\x43\x31\x12\x05\x1a\x03\x08..";
    size_t size = sizeof example - 1;
    example[size - 2] = (char)(number | 0x80);
    example[size - 1] = (char)(number >> 7);
    add_checked(text, &(uint64_t){size}, 8);
    add_checked(text, example, size);
}

/* TSV, TFRecord, CSV, and the first two packed; an empty file lies between them. */
static int write_files(void **state) {
    (void)state;
    for (int file = 0; file < FILES; file++) {
        gm_text text = {0};
        if (file == 2) gm_text_add(&text, "C1;Id;I1;Label\r\n");
        for (int number = file * ROWS; number < (file + 1) * ROWS; number++) {
            if (file % 3 == 0)
                gm_text_add(&text, "0\t%.*s\t%d\n%s", number % 9, "12345678", number, number % 50 ? "" : "\n");
            if (file % 3 == 1) add_tfrecord(&text, number);
            if (file == 2) gm_text_add(&text, "%d;\"a\nb\";;1\r\n", number);
        }
        if (file < 3) scratch_file(gm_format("part-%d", file).text, text.bytes, text.size - (file == 0));
        if (file >= 3) append_gzip(gm_format("part-%d", file).text, text.bytes, text.size);
        gm_text_free(&text);
    }
    scratch_file("part-1-empty", "", 0);
    return 0;
}

/* Gives how many numbers there were, up to `most`. */
static int take_numbers(gm_stream *stream, int32_t *numbers, int most) {
    int count = 0;
    while (count < most) {
        gm_batch batch = next_batch(stream);
        for (int i = 0; i < batch.size && count < most; i++) numbers[count++] = ((int32_t *)batch.columns[1].data)[i];
        if (batch.size == 0 || gm_is_end(&batch.next)) break;
        assert_true(batch.size == BATCH || next_batch(stream).size == 0);
    }
    return count;
}

static void assert_each_once(const int32_t *numbers, int count) {
    bool seen[ALL] = {0};
    for (int i = 0; i < count; i++) {
        assert_in_range(numbers[i], 0, count - 1);
        assert_false(seen[numbers[i]]);
        seen[numbers[i]] = true;
    }
}

static void an_evaluation_gives_every_example_in_order(void **state) {
    (void)state;
    gm_stream *model = start_stream(STREAM BATCHES, 0, NULL);
    assert_int_equal(gm_stream_spec(model)->examples, INT64_MAX);
    for (int buffer = 1024; buffer < 1000000; buffer += buffer / 3) {
        gm_label pipeline = gm_format(STREAM " buffer_bytes=%d" BATCHES, buffer);
        gm_stream *stream = start_stream(pipeline.text, 0, gm_stream_spec(model));
        for (int round = 0; round < 2; round++) {
            int32_t numbers[ALL + 1] = {0};
            gm_error err;
            assert_int_equal(take_numbers(stream, numbers, ALL + 1), ALL);
            for (int i = 0; i < ALL; i++) assert_int_equal(numbers[i], i);
            assert_ok(gm_stream_seek(stream, &(gm_cursor){{0}}, &err), &err);
        }
        gm_stream_close(stream);
    }
    gm_stream_close(model);
}

static void each_shuffled_pass_has_every_example_once(void **state) {
    (void)state;
    static int32_t numbers[3 * ALL + 1];
    gm_stream *stream = start_stream(STREAM " | shuffle" BATCHES " passes=3", 1, NULL);
    assert_int_equal(take_numbers(stream, numbers, 3 * ALL + 1), 3 * ALL);
    gm_stream_close(stream);
    int neighbours = 0, same_file = 0;
    for (int pass = 0; pass < 3; pass++) assert_each_once(numbers + (size_t)pass * ALL, ALL);
    for (int i = 0; i < ALL; i++) {
        neighbours += numbers[i + 1] == numbers[i] + 1;
        same_file += numbers[i] / ROWS == numbers[ALL + i] / ROWS;
    }
    assert_in_range(neighbours, 0, ALL / 20);
    assert_in_range(same_file, 0, ALL * 3 / 4);
}

static void a_new_stream_goes_on_from_every_cursor(void **state) {
    (void)state;
    gm_stream *unbroken = start_stream(STREAM " | shuffle" BATCHES, 2, NULL);
    gm_cursor cursor = {{0}};
    for (int i = 0; i < 2 * ALL / BATCH; i++) {
        gm_error err;
        gm_stream *resumed = start_stream(STREAM " | shuffle" BATCHES, 2, NULL);
        assert_ok(gm_stream_seek(resumed, &cursor, &err), &err);
        gm_batch expected = next_batch(unbroken), batch = next_batch(resumed);
        assert_int_equal(batch.size, BATCH);
        assert_memory_equal(batch.columns[1].data, expected.columns[1].data, BATCH * sizeof(int32_t));
        assert_memory_equal(&batch.next, &expected.next, sizeof cursor);
        cursor = batch.next;
        gm_stream_close(resumed);
    }
    gm_stream_close(unbroken);
}

static void a_subset_is_the_first_examples_in_every_pass(void **state) {
    (void)state;
    for (int count = 3; count < ALL; count *= 13) {
        int32_t numbers[ALL] = {0};
        gm_stream *stream =
            start_stream(gm_format(STREAM " | subset max_examples=%d | shuffle" BATCHES, count).text, 3, NULL);
        assert_int_equal(take_numbers(stream, numbers, 2 * count), 2 * count);
        assert_each_once(numbers, count);
        assert_each_once(numbers + count, count);
        gm_stream_close(stream);
    }
    assert_contains(stream_error(STREAM " | subset to=0.5" BATCHES, NULL), "set only max_examples");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_evaluation_gives_every_example_in_order),
        cmocka_unit_test(each_shuffled_pass_has_every_example_once),
        cmocka_unit_test(a_new_stream_goes_on_from_every_cursor),
        cmocka_unit_test(a_subset_is_the_first_examples_in_every_pass),
    };
    return cmocka_run_group_tests(tests, write_files, NULL);
}

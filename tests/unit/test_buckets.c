/* The order of parallel text: shuffle windows, weighted files, buckets, passes, and each rank's rows. */
#include <stdlib.h>
#include <string.h>

#include "core/parallel/mesh.h"
#include "data/tokenizers/codec.h"
#include "tests/support/pipelines.h"

enum { MOST = 2000 };

/* Pair i has the number first + i as the first word of its source. Lengths run from `shortest` to `longest`, and count
 * the target's end. */
static void write_pairs(const char *name, int first, int count, int shortest, int longest) {
    gm_text text = {0};
    for (int i = 0; i < count; i++) {
        gm_text_add(&text, "%d", first + i);
        for (int word = 1; word < shortest + i * 7 % (longest - shortest + 1); word++) gm_text_add(&text, " a");
        gm_text_add(&text, "\t");
        for (int word = 1; word < shortest + i * i % (longest - shortest + 1); word++) gm_text_add(&text, " b");
        gm_text_add(&text, "\n");
    }
    scratch_file(name, text.bytes, text.size);
    gm_text_free(&text);
}

static int number_in(const gm_stream *stream, const gm_batch *batch, int64_t row) {
    int32_t id = *(const int32_t *)gm_example_of(batch->columns[0], row).data;
    gm_span word = gm_token_of(gm_stream_spec(stream)->columns[0].vocabulary, id);
    return (int)strtol(gm_format("%.*s", (int)word.size, word.bytes).text, NULL, 10);
}

static int64_t width_of(const gm_batch *batch, int column) { return batch->columns[column].type.axes[1].size; }

static int64_t length_in(const gm_batch *batch, int column, int64_t row) {
    const int32_t *ids = gm_example_of(batch->columns[column], row).data;
    int64_t length = 0;
    while (length < width_of(batch, column) && ids[length] >= 0) length++;
    return length;
}

static void read_numbers(const char *stages, int count, int *numbers) {
    gm_stream *stream = start_stream(gm_format("parallel_text %s | batch size=1", stages).text, 5, NULL);
    for (int i = 0; i < count; i++) {
        gm_batch batch = next_batch(stream);
        numbers[i] = number_in(stream, &batch, 0);
    }
    gm_stream_close(stream);
}

static void assert_each_once(const int *numbers, int count) {
    int seen[MOST] = {0};
    for (int i = 0; i < count; i++) assert_true(numbers[i] < count && seen[numbers[i]]++ == 0);
}

static void a_token_batch_has_the_rows_that_opennmt_gives(void **state) {
    (void)state;
    write_pairs("pairs", 0, 600, 25, 25);
    const struct {
        const char *options;
        int64_t rows, width;
    } cases[] = {{"size=3072", 122, 25},
                 {"size=3072 size_multiple=8", 120, 25},
                 {"size=3072 bucket_width=2", 118, 25},
                 {"size=3072 bucket_width=2 size_multiple=8", 112, 25},
                 {"size=3072 bucket_width=2 pad_to_boundary=true", 118, 26},
                 {"size=10", 1, 25},
                 {"size=10 size_multiple=8", 8, 25}};
    for (size_t i = 0; i < GM_COUNT(cases); i++) {
        gm_stream *stream =
            start_stream(gm_format("parallel_text files=pairs | batch unit=tokens %s", cases[i].options).text, 0, NULL);
        assert_int_equal(gm_stream_spec(stream)->batch_size, cases[i].rows);
        for (int64_t seen = 0; seen < 600;) {
            gm_batch batch = next_batch(stream);
            assert_true(batch.size == cases[i].rows || batch.size == 600 % cases[i].rows);
            assert_true(width_of(&batch, 0) == cases[i].width && width_of(&batch, 1) == cases[i].width);
            seen += batch.size;
        }
        gm_stream_close(stream);
    }
}

static bool is_foretold(const gm_data_spec *spec, const gm_batch *batch) {
    for (const gm_batch_shape *shape = spec->shapes.items; shape < spec->shapes.items + spec->shapes.count; shape++)
        if (batch->size <= shape->rows && width_of(batch, 0) <= shape->lengths[0] &&
            width_of(batch, 1) <= shape->lengths[1])
            return true;
    return false;
}

static void buckets_keep_the_limit_and_lose_nothing(void **state) {
    (void)state;
    write_pairs("pairs", 0, 1000, 1, 40);
    gm_stream *stream = start_stream(
        "parallel_text files=pairs | shuffle | batch size=200 unit=tokens bucket_window=400 passes=2", 3, NULL);
    const gm_data_spec *spec = gm_stream_spec(stream);
    for (size_t i = 0; i < spec->shapes.count; i++)
        for (int c = 0; c < 2; c++) assert_true(spec->shapes.items[i].rows * spec->shapes.items[i].lengths[c] <= 200);
    int numbers[MOST], count = 0, short_batches = 0;
    int64_t used = 0, room = 0;
    for (gm_batch batch = {0}; !gm_is_end(&batch.next);) {
        batch = next_batch(stream);
        assert_true(batch.size > 0 && is_foretold(spec, &batch));
        int64_t width = GM_MAX(width_of(&batch, 0), width_of(&batch, 1)), longest[2] = {0};
        short_batches += batch.size != 200 / width;
        room += batch.size * width;
        for (int64_t row = 0; row < batch.size; row++) {
            numbers[count++] = number_in(stream, &batch, row);
            used += GM_MAX(length_in(&batch, 0, row), length_in(&batch, 1, row));
            for (int c = 0; c < 2; c++) longest[c] = GM_MAX(longest[c], length_in(&batch, c, row));
        }
        assert_true(longest[0] == width_of(&batch, 0) && longest[1] == width_of(&batch, 1));
    }
    assert_int_equal(count, 2000);
    assert_each_once(numbers, 1000);
    assert_each_once(numbers + 1000, 1000);
    assert_memory_not_equal(numbers, numbers + 1000, sizeof(int[1000]));
    assert_true(short_batches <= 6 && used > room * 95 / 100); /* Three windows in each pass. */
    assert_int_equal(next_batch(stream).size, 0);
    gm_stream_close(stream);
}

/* With runs of 4 that start at 0, 3 and 6, OpenNMT-tf reads two of 10 lines twice. */
static void a_shuffle_window_reads_each_line_once_in_a_pass(void **state) {
    (void)state;
    int numbers[MOST];
    write_pairs("pairs", 0, 10, 1, 1);
    for (int window = 1; window <= 11; window++) {
        read_numbers(gm_format("files=pairs | shuffle window=%d", window).text, 200, numbers);
        for (size_t pass = 0; pass < 20; pass++) assert_each_once(numbers + 10 * pass, 10);
        assert_memory_not_equal(numbers, numbers + 100, sizeof(int[100]));
    }
    write_pairs("pairs", 0, 1000, 1, 1);
    read_numbers("files=pairs | shuffle window=50", 1000, numbers);
    int jumps = 0, in_order = 0;
    for (int i = 1; i < 1000; i++) {
        int apart = abs(numbers[i] - numbers[i - 1]);
        assert_true(GM_MIN(apart, 1000 - apart) < 50 || (i % 50 == 0 && ++jumps));
        in_order += numbers[i] == numbers[i - 1] + 1;
    }
    assert_true(jumps > 12 && in_order < 50);
}

static void files_are_drawn_by_weight_times_size(void **state) {
    (void)state;
    int numbers[MOST];
    write_pairs("small", 0, 100, 1, 1);
    write_pairs("large", 100, 300, 1, 1);
    read_numbers("files=small,large weights=3,1", 1200, numbers);
    int taken[2] = {0};
    for (int i = 0; i < 1200; i++) {
        int large = numbers[i] >= 100;
        assert_int_equal(numbers[i], large ? 100 + taken[1] % 300 : taken[0] % 100); /* Each repeats in order. */
        taken[large]++;
        assert_true(abs(taken[0] - taken[1]) <= 1);
    }
    int uses[400] = {0};
    read_numbers("files=small,large weights=3,1 | shuffle", 1200, numbers);
    for (int i = 0; i < 1200; i++) uses[numbers[i]]++;
    for (int i = 0; i < 400; i++) assert_int_equal(uses[i], i < 100 ? 6 : 2);
    write_pairs("third", 400, 7, 1, 1);
    read_numbers("files=small,large,third", 407, numbers);
    assert_each_once(numbers, 407);
}

#define MIXED                                                                                                          \
    "parallel_text files=small,large weights=3,1 | shuffle window=64 | batch size=90 unit=tokens bucket_window=70"

static void assert_same_rows(const gm_batch *a, const gm_batch *b, gm_range rows) {
    assert_memory_equal(&a->next, &b->next, sizeof a->next);
    for (int c = 0; c < 2; c++) {
        assert_true(gm_type_equal(&a->columns[c].type, &b->columns[c].type));
        assert_memory_equal(gm_example_of(a->columns[c], rows.first).data,
                            gm_example_of(b->columns[c], rows.first).data,
                            (size_t)(rows.count * width_of(a, c)) * sizeof(int32_t));
    }
}

static void every_position_can_be_sought_and_prefetch_changes_nothing(void **state) {
    (void)state;
    write_pairs("small", 0, 100, 1, 20);
    write_pairs("large", 100, 300, 1, 30);
    gm_stream *plain = start_stream(MIXED, 1, NULL), *ahead = start_stream(MIXED " | prefetch", 1, NULL);
    gm_stream *seeker = start_stream(MIXED, 1, NULL);
    gm_error err;
    gm_cursor position = {{0}};
    for (int i = 0; i < 250; i++) {
        /* No replay would ever reach that pass. */
        assert_ok(gm_stream_seek(seeker, &(gm_cursor){{INT64_MAX / 4, 71}}, &err), &err);
        assert_true(next_batch(seeker).size > 0);
        assert_ok(gm_stream_seek(seeker, &position, &err), &err);
        gm_batch expected = next_batch(plain), fetched = next_batch(ahead), sought = next_batch(seeker);
        assert_same_rows(&expected, &fetched, (gm_range){0, expected.size});
        assert_same_rows(&expected, &sought, (gm_range){0, expected.size});
        position = expected.next;
    }
    assert_true(position.at[0] >= 2);
    gm_stream_close(plain);
    gm_stream_close(ahead);
    gm_stream_close(seeker);
}

static void a_rank_fills_only_its_rows_of_the_same_batches(void **state) {
    (void)state;
    const gm_rule rule = {"batch", GM_MESH_DATA};
    const gm_mesh mesh = {{4, 1}, {1, 0}, .rules = {&rule, 1}};
    write_pairs("pairs", 0, 300, 1, 30);
    const char *pipeline = "parallel_text files=pairs | shuffle | batch size=90 unit=tokens passes=1";
    gm_stream *whole = start_stream(pipeline, 0, NULL), *part;
    gm_error err;
    assert_ok(gm_stream_open(pipeline_of(pipeline), &(gm_data_options){.training = true, .mesh = &mesh}, &part, &err),
              &err);
    assert_ok(gm_stream_seek(part, &(gm_cursor){{0}}, &err), &err);
    int split = 0;
    for (gm_batch expected = {0}; !gm_is_end(&expected.next);) {
        expected = next_batch(whole);
        gm_batch own = next_batch(part);
        gm_range rows = gm_own_examples(&mesh, expected.size);
        assert_true(rows.count > 0);
        assert_same_rows(&expected, &own, rows);
        split += rows.first > 0;
        for (int c = 0; c < 2; c++) {
            /* The start of the room is another rank's, and was wiped below. */
            if (rows.first > 0) assert_int_equal(*(int32_t *)own.columns[c].data, 0);
            *(int32_t *)own.columns[c].data = 0;
        }
    }
    assert_true(split > 20);
    gm_stream_close(whole);
    gm_stream_close(part);
}

static void any_data_may_end(void **state) {
    (void)state;
    scratch_file("t", "abcdefghij\n", 11);
    gm_stream *stream = start_stream("text file=t length=1 | shuffle | batch size=8 passes=2 | prefetch", 0, NULL);
    for (int i = 0; i < 5; i++) {
        gm_batch batch = next_batch(stream);
        assert_int_equal(batch.size, i < 2 ? 8 : i == 2 ? 4 : 0);
        assert_int_equal(gm_is_end(&batch.next), i >= 2);
    }
    gm_error err;
    assert_ok(gm_stream_seek(stream, &GM_END_OF_DATA, &err), &err);
    assert_int_equal(next_batch(stream).size, 0);
    assert_contains(stream_error("text file=t length=1 | batch size=8 passes=1", gm_stream_spec(stream)), "one pass");
    assert_contains(stream_error("text file=t length=1 | batch size=8 unit=tokens", NULL),
                    "but text gives all the same");
    gm_stream_close(stream);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_token_batch_has_the_rows_that_opennmt_gives),
        cmocka_unit_test(buckets_keep_the_limit_and_lose_nothing),
        cmocka_unit_test(a_shuffle_window_reads_each_line_once_in_a_pass),
        cmocka_unit_test(files_are_drawn_by_weight_times_size),
        cmocka_unit_test(every_position_can_be_sought_and_prefetch_changes_nothing),
        cmocka_unit_test(a_rank_fills_only_its_rows_of_the_same_batches),
        cmocka_unit_test(any_data_may_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

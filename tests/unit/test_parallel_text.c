#include <string.h>

#include "data/tokenizers/codec.h"
#include "tests/support/pipelines.h"

#define WRITE(name, literal) scratch_file(name, literal, sizeof(literal) - 1)
#define BOM "\xEF\xBB\xBF"
#define PAIRS "parallel_text source=s target=t"

static gm_text shown;

static void show_row(const gm_column *column, gm_array row) {
    for (int64_t i = 0; i < gm_elements(&row.type); i++) {
        int32_t id = ((const int32_t *)row.data)[i];
        assert_true(id >= -1 && id < column->classes);
        gm_add_escaped(&shown, id < 0 ? (gm_span){"_", 1} : gm_token_of(column->vocabulary, id));
        gm_text_add(&shown, " ");
    }
}

/* The first batch: "source > target | " for each row, with "_" for padding. */
static const char *first_batch(const char *pipeline, const gm_data_spec *model) {
    gm_stream *stream = start_stream(pipeline, 0, model);
    gm_batch batch = next_batch(stream);
    gm_text_clear(&shown);
    for (int64_t row = 0; row < batch.size; row++) {
        for (int side = 0; side < 2; side++) {
            show_row(&gm_stream_spec(stream)->columns[side], gm_example_of(batch.columns[side], row));
            gm_text_add(&shown, side ? "| " : "> ");
        }
    }
    gm_stream_close(stream);
    return gm_text_get(&shown);
}

static void pairs_read_the_same_however_they_were_saved(void **state) {
    (void)state;
    const char *expected = "a b > x </s> _ | c _ > y z </s> | d _ > </s> _ _ | ";
    WRITE("s", "a b\nc\nd\n");
    WRITE("t", "x\ny z\n\n");
    assert_string_equal(first_batch(PAIRS " | batch size=9 passes=1", NULL), expected);
    assert_string_equal(first_batch(PAIRS " | batch size=1", NULL), "a b > x </s> | ");
    WRITE("s", BOM "a b\r\nc\r\nd");
    append_gzip("t.gz", "x\r\ny z\r\n\r\n", 10);
    assert_string_equal(first_batch("parallel_text source=s target=t.gz | batch size=9 passes=1", NULL), expected);
    WRITE("tabs", BOM "a b\tx\r\n \r\nc\ty z\r\nd\t\n\n");
    assert_string_equal(first_batch("parallel_text files=tabs | batch size=9 passes=1", NULL), expected);
}

static void only_lf_ends_a_line(void **state) {
    (void)state;
    WRITE("s", "a\rb\nc\u2028d\ne\0f\ng\x0b\x0c\xc2\x85h\n");
    WRITE("t", "w\nx\ny\nz\n");
    assert_string_equal(first_batch(PAIRS " | batch size=9 passes=1", NULL),
                        "a b > w </s> | c d > x </s> | e\\x00f _ > y </s> | g h > z </s> | ");
    WRITE("s", "a\rb");
    WRITE("t", "w");
    assert_string_equal(first_batch(PAIRS " | batch size=9 passes=1", NULL), "a b > w </s> | ");
    gm_text long_line = {0};
    gm_text_add(&long_line, "a\rb\rc%100000s\nd\n", "");
    scratch_file("s", long_line.bytes, long_line.size);
    gm_text_free(&long_line);
    WRITE("t", "w\nx\n");
    assert_string_equal(first_batch(PAIRS " | batch size=9 passes=1", NULL), "a b c > w </s> | d _ _ > x </s> | ");
    WRITE("s", "a\rb\rc\r");
    assert_contains(stream_error(PAIRS " | batch size=1", NULL), "s', line 1: only LF ends a line");
}

static void a_line_may_be_longer_than_the_reader_holds(void **state) {
    (void)state;
    gm_text text = {0};
    for (int i = 0; i < 50000; i++) gm_text_add(&text, "ab ");
    gm_text_add(&text, "\tx\nc\ty\n");
    scratch_file("tabs", text.bytes, text.size);
    gm_stream *stream = start_stream("parallel_text files=tabs | batch size=1", 0, NULL);
    assert_int_equal(next_batch(stream).columns[0].type.axes[1].size, 50000);
    assert_int_equal(next_batch(stream).columns[0].type.axes[1].size, 1);
    gm_stream_close(stream);
    gm_text_free(&text);
}

static void sources_get_a_prefix_and_markers(void **state) {
    (void)state;
    WRITE("s", "ab\n\n");
    WRITE("t", "x\ny\n");
    assert_string_equal(first_batch(PAIRS " source_markers=end | batch size=9 passes=1", NULL), "ab </s> > x </s> | ");
    assert_string_equal(first_batch(PAIRS " source_markers=both prefix=p: tokenizer=characters | batch size=1", NULL),
                        "<s> p : a b </s> > x </s> | ");
    gm_stream *training = start_stream(PAIRS " prefix=p: | batch size=1", 0, NULL);
    assert_int_equal(gm_stream_spec(training)->examples, 1);
    assert_contains(stream_error(PAIRS " | batch size=1", gm_stream_spec(training)), "another prefix");
    assert_contains(stream_error(PAIRS " prefix=p: source_markers=end | batch size=1", gm_stream_spec(training)),
                    "other markers");
    gm_stream_close(training);
}

static void sides_have_their_own_vocabularies_or_one(void **state) {
    (void)state;
    WRITE("tabs", "a b\tb cd\n");
    gm_stream *apart = start_stream("parallel_text files=tabs | batch size=1", 0, NULL);
    gm_stream *joint = start_stream("parallel_text files=tabs joint_vocabulary=true | batch size=1", 0, NULL);
    assert_ptr_equal(gm_stream_spec(joint)->columns[0].vocabulary, gm_stream_spec(joint)->columns[1].vocabulary);
    WRITE("other", "cd\ta\n");
    const char *other = "parallel_text files=other | batch size=1";
    assert_string_equal(first_batch(other, gm_stream_spec(apart)), "<unk> > <unk> </s> | ");
    assert_string_equal(first_batch(other, gm_stream_spec(joint)), "cd > a </s> | ");
    assert_string_equal(first_batch("parallel_text files=other target_tokenizer=characters | batch size=1", NULL),
                        "cd > a </s> | ");
    assert_contains(
        stream_error("parallel_text files=other target_tokenizer=characters | batch size=1", gm_stream_spec(apart)),
        "set target_tokenizer = words {}");
    gm_stream_close(apart);
    gm_stream_close(joint);
}

static void add_line(gm_text *text, int words) {
    for (int i = 0; i < words; i++) gm_text_add(text, "w ");
    gm_text_add(text, "\n");
}

static void the_length_filter_reports_and_spares_evaluation(void **state) {
    (void)state;
    gm_text source = {0}, target = {0};
    const int lengths[][2] = {{100, 99}, {101, 1}, {1, 100}, {0, 1}, {1, 0}, {1, 200}};
    for (size_t i = 0; i < GM_COUNT(lengths); i++) add_line(&source, lengths[i][0]), add_line(&target, lengths[i][1]);
    scratch_file("s", source.bytes, source.size);
    scratch_file("t", target.bytes, target.size);
    const char *pipeline = PAIRS " max_source_length=100 max_target_length=100 | batch size=9";
    stream_messages();
    gm_stream *training = start_stream(pipeline, 0, NULL);
    assert_contains(stream_messages(),
                    "s': kept 2 of 6 pairs; dropped 1 with a source longer than max_source_length, 100 (the first on "
                    "line 2); dropped 2 with a target longer than max_target_length, 100 (the first on line 3); "
                    "dropped 1 with an empty source (the first on line 4)\n");
    assert_int_equal(gm_stream_spec(training)->columns[1].type.axes[0].size, 100);
    gm_stream *evaluation = start_stream(pipeline, 0, gm_stream_spec(training));
    gm_batch batch = next_batch(evaluation);
    assert_true(batch.size == 6 && batch.columns[1].type.axes[1].size == 201);
    assert_string_equal(stream_messages(), "");
    assert_contains(stream_error(PAIRS " | subset to=0.5 | batch size=1", NULL), "would overlap");
    gm_stream_close(evaluation);
    gm_stream_close(training);
    gm_text_free(&source);
    gm_text_free(&target);
}

static void a_filter_that_leaves_little_warns_and_one_that_leaves_nothing_fails(void **state) {
    (void)state;
    gm_text text = {0};
    for (int i = 0; i < 1230; i++) add_line(&text, i < 6 ? 40 : 60);
    scratch_file("s", text.bytes, text.size);
    stream_messages();
    first_batch("parallel_text source=s target=s max_source_length=50 | batch size=1", NULL);
    const char *messages = stream_messages();
    assert_contains(messages, "warning: '");
    assert_contains(messages, "kept 6 of 1,230 pairs; dropped 1,224 with a source longer");
    assert_contains(stream_error("parallel_text source=s target=s max_source_length=30 | batch size=1", NULL),
                    "s': kept none of 1,230 pairs; dropped 1,230 with a source longer than max_source_length, 30 (the "
                    "first on line 1)");
    gm_text_free(&text);
}

static void evaluation_keeps_each_row_s_index_and_text(void **state) {
    (void)state;
    WRITE("one", "a\tX  one\r\na a a\tX two\n");
    WRITE("two", "\t\na a\tX four");
    const char *targets[] = {"X  one", "X two", "", "X four"};
    const int64_t longest_first[] = {0, 1, 3, 2};
    gm_stream *training = start_stream("parallel_text files=one | batch size=1", 0, NULL);
    gm_stream *stream = start_stream("parallel_text files=one,two | batch size=4 bucket_width=1 | prefetch", 0,
                                     gm_stream_spec(training));
    gm_batch batch = next_batch(stream);
    assert_int_equal(batch.size, 4);
    gm_error err;
    for (int row = 0; row < 4; row++) {
        assert_int_equal(batch.indices[row], longest_first[row]);
        gm_text_clear(&shown);
        assert_ok(gm_stream_text(stream, batch.indices[row], "target", &shown, &err), &err);
        assert_string_equal(gm_text_get(&shown), targets[batch.indices[row]]);
    }
    assert_int_equal(gm_stream_text(training, 0, "target", &shown, &err), GM_E_CONFIG);
    gm_stream_close(stream);
    gm_stream_close(training);
}

/* Far more than a spool holds in memory. */
static void a_large_corpus_comes_back_whole(void **state) {
    (void)state;
    enum { LINES = 60000 };
    gm_text text = {0};
    for (int i = 0; i < LINES; i++) gm_text_add(&text, "%d a b c d e f\t%d\n", i % 997, i % 991);
    scratch_file("tabs", text.bytes, text.size);
    gm_stream *training = start_stream("parallel_text files=tabs | batch size=1", 0, NULL);
    const gm_data_spec *spec = gm_stream_spec(training);
    gm_stream *stream = start_stream("parallel_text files=tabs | batch size=1", 0, spec);
    gm_error err;
    for (int i = 0; i < LINES; i++) {
        gm_text_clear(&shown);
        show_row(&spec->columns[1], gm_example_of(next_batch(training).columns[1], 0));
        assert_ok(gm_stream_text(stream, i, "input", &shown, &err), &err);
        assert_string_equal(gm_text_get(&shown), gm_format("%d </s> %d a b c d e f", i % 991, i % 997).text);
    }
    gm_stream_close(stream);
    gm_stream_close(training);
    gm_text_free(&text);
}

static void bad_pairs_are_explained(void **state) {
    (void)state;
    WRITE("s", "a\nb\n");
    WRITE("t", "x\ny\nz\n\n");
    WRITE("latin", "x\ncaf\xE9\n");
    WRITE("tabs", "a\tx\nb\ty\t1\n");
    WRITE("mark", BOM "\n");
    WRITE("spare", "x\ny\n\n");
    const char *cases[][2] = {
        {"source=s target=t", "t', line 3: it has no partner, as this file has 4 lines and '"},
        {"source=s target=spare", "s' has 2; the extra ones are blank"},
        {"source=t target=s", "t', line 3: it has no partner"},
        {"source=s target=latin", "latin', line 2: the byte 0xE9 is not valid UTF-8"},
        {"source=latin target=s prefix=p", "latin', line 2: the byte 0xE9 is not valid UTF-8"},
        {"files=tabs", "tabs', line 2: expected a source, one tab and a target, but it has 2 tabs"},
        {"files=s", "s', line 1: expected a source, one tab and a target, but it has no tabs"},
        {"files=mark", "mark' is empty"},
        {"source=s,s target=s", "they name 2 and 1"},
        {"source=s,s target=s,s weights=1,2,3", "one item for each file, 2, but it has 3"},
    };
    for (size_t i = 0; i < GM_COUNT(cases); i++)
        assert_contains(stream_error(gm_format("parallel_text %s | batch size=1", cases[i][0]).text, NULL),
                        cases[i][1]);
    assert_contains(stream_error("parallel_text source=s,s target=s,s weights=1,2 | batch size=1 passes=1", NULL),
                    "no last pass");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pairs_read_the_same_however_they_were_saved),
        cmocka_unit_test(only_lf_ends_a_line),
        cmocka_unit_test(a_line_may_be_longer_than_the_reader_holds),
        cmocka_unit_test(sources_get_a_prefix_and_markers),
        cmocka_unit_test(sides_have_their_own_vocabularies_or_one),
        cmocka_unit_test(the_length_filter_reports_and_spares_evaluation),
        cmocka_unit_test(a_filter_that_leaves_little_warns_and_one_that_leaves_nothing_fails),
        cmocka_unit_test(evaluation_keeps_each_row_s_index_and_text),
        cmocka_unit_test(a_large_corpus_comes_back_whole),
        cmocka_unit_test(bad_pairs_are_explained),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

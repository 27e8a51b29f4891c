#include <string.h>

#include "data/files/lines.h"
#include "data/tokenizers/tokenizer.h"
#include "tests/support/pipelines.h"

#define WRITE(name, literal) scratch_file(name, literal, sizeof(literal) - 1)
#define BOM "\xEF\xBB\xBF"

static gm_text shown;

static void show_ids(const gm_vocabulary *vocabulary, const int32_t *ids, int64_t count, const char *between) {
    for (int64_t i = 0; i < count; i++) {
        assert_true(ids[i] >= -1 && ids[i] < vocabulary->count);
        const int64_t *at = &vocabulary->offsets[GM_MAX(ids[i], 0)];
        gm_text_add(&shown, "%s", i ? between : "");
        if (ids[i] < 0) gm_text_add(&shown, "_");
        if (ids[i] >= 0) gm_text_append(&shown, vocabulary->bytes + at[0], (size_t)(at[1] - at[0]));
    }
}

/* One column of one pass, as tokens, with "|" after each example and "_" for padding. */
static const char *show_pass(const char *source, const gm_data_spec *model, int column, const char *between) {
    gm_stream *stream = start_stream(gm_format("%s | batch size=1", source).text, 0, model);
    const gm_data_spec *spec = gm_stream_spec(stream);
    gm_text_clear(&shown);
    for (int64_t i = 0; i < spec->examples; i++) {
        gm_array ids = next_batch(stream).columns[column];
        show_ids(spec->columns[column].vocabulary, ids.data, gm_elements(&ids.type), between);
        gm_text_add(&shown, "|");
    }
    gm_stream_close(stream);
    return gm_text_get(&shown);
}

static const char *inputs(const char *source, const gm_data_spec *model) { return show_pass(source, model, 0, ""); }
static const char *targets(const char *source, const gm_data_spec *model) { return show_pass(source, model, 1, ""); }

static const char *vocabulary_of(const char *tokenizer) {
    gm_stream *stream =
        start_stream(gm_format("text file=t length=1 tokenizer=%s | batch size=1", tokenizer).text, 0, NULL);
    const gm_vocabulary *vocabulary = gm_stream_spec(stream)->columns[0].vocabulary;
    gm_text_clear(&shown);
    for (int32_t id = 0; id < vocabulary->count; id++) {
        show_ids(vocabulary, &id, 1, "");
        gm_text_add(&shown, id == vocabulary->unknown ? "?," : ",");
    }
    gm_stream_close(stream);
    return gm_text_get(&shown);
}

static void training_takes_whole_windows(void **state) {
    (void)state;
    WRITE("t", "abcdefghi\n");
    assert_string_equal(inputs("text file=t length=4", NULL), "abcd|efgh|");
    assert_string_equal(targets("text file=t length=4", NULL), "bcde|fghi|");
    assert_string_equal(targets("text file=t length=9", NULL), "bcdefghi\n|");
    assert_string_equal(targets("text file=t length=3 stride=1 to=0.6", NULL), "bcd|cde|def|");
    assert_string_equal(inputs("text file=t length=3 from=0.6", NULL), "ghi|");
    assert_contains(stream_error("text file=t length=10 | batch size=1", NULL),
                    "has 10 tokens, and one example needs 11");
    assert_contains(stream_error("text file=t length=4 from=0.6 | batch size=1", NULL), "4 tokens between from and to");
}

static void evaluation_counts_every_token_once(void **state) {
    (void)state;
    WRITE("t", "abcdefghi\n");
    gm_stream *training = start_stream("text file=t length=8 | batch size=1", 0, NULL);
    const gm_data_spec *model = gm_stream_spec(training);
    assert_string_equal(targets("text file=t length=4", model), "bcde|fghi|\n___|");
    assert_string_equal(targets("text file=t length=4 stride=2", model), "bcde|__fg|__hi|__\n_|");
    assert_string_equal(inputs("text file=t length=4 stride=2 to=0.9", model), "abcd|cdef|efgh|");
    assert_string_equal(targets("text file=t length=8 from=0.8", model), "\n_______|");
    assert_contains(stream_error("text file=t length=9 | batch size=1", model), "was built for i32[length 8]");
    assert_contains(stream_error("text file=t length=8 from=0.9 | batch size=1", model), "is too short");
    gm_stream_close(training);
}

static void vocabularies_come_from_the_whole_file(void **state) {
    (void)state;
    WRITE("t", "bé😀a");
    assert_string_equal(vocabulary_of("characters"), "\n,a,b,é,😀,\xEF\xBF\xBD?,");
    assert_string_equal(targets("text file=t length=1 to=0.4", NULL), "é|");
    assert_string_equal(targets("text file=t length=2 to=0.4 tokenizer=bytes", NULL), "é|");
    WRITE("t", " the cat\tthe\xC2\xA0<unk>\n\nà\xE3\x80\x80the dog cat ");
    assert_string_equal(vocabulary_of("words"), "<unk>?,\n,the,cat,dog,à,");
    assert_string_equal(show_pass("text file=t length=10 tokenizer=words", NULL, 1, ","),
                        "cat,the,<unk>,\n,\n,à,the,dog,cat,\n|");
    assert_string_equal(stream_messages(), "");
    assert_string_equal(vocabulary_of("words min_count=2"), "<unk>?,\n,the,cat,");
    assert_contains(stream_messages(),
                    "lacks 2 of 11 tokens, which are read as unknown; the first is 'à' (U+00E0), on line 3");
    assert_string_equal(vocabulary_of("words size=3"), "<unk>?,\n,the,");
    assert_contains(stream_messages(), "note: ");
}

static void evaluation_borrows_the_vocabulary_and_reports_unknowns_once(void **state) {
    (void)state;
    WRITE("t", "abc\n");
    WRITE("other", "ca\nxbz\n");
    gm_stream *training = start_stream("text file=t length=3 | batch size=1", 0, NULL);
    const gm_data_spec *model = gm_stream_spec(training);
    assert_string_equal(targets("text file=other length=3", model), "a\n\xEF\xBF\xBD|b\xEF\xBF\xBD\n|");
    assert_contains(stream_messages(), "lacks 2 of 7 tokens, which are read as unknown; the first is 'x', on line 2\n");

    gm_error err;
    gm_stream *stream = start_stream("text file=other length=3 | batch size=1", 0, model);
    assert_contains(stream_messages(), "warning: ");
    assert_ok(gm_stream_seek(stream, &(gm_cursor){{0}}, &err), &err);
    assert_string_equal(stream_messages(), "");
    gm_stream_close(stream);
    assert_contains(stream_error("text file=t length=3 tokenizer=words | batch size=1", model),
                    "text.tokenizer: is words, but the model's vocabulary is of characters");
    gm_stream_close(training);

    training = start_stream("synthetic shape=3 vocab_size=9 | batch size=1", 0, NULL);
    assert_contains(stream_error("text file=t length=3 | batch size=1", gm_stream_spec(training)),
                    "not trained on text");
    gm_stream_close(training);
}

static void text_reads_the_same_however_it_was_saved(void **state) {
    (void)state;
    const char *forms[] = {"a b\n\nc\n", "a b\n\nc",     BOM "a b\r\n\r\nc\r\n", "a b\r\n\nc\r",
                           "a b\r\rc\r", "a b\r\r\n\nc", BOM "a b\n\n" BOM "c"};
    for (size_t i = 0; i < 2 * GM_COUNT(forms); i++) {
        const char *form = forms[i / 2];
        scratch_file("t", form, i % 2 ? 0 : strlen(form));
        if (i % 2) append_gzip("t", form, strlen(form));
        assert_string_equal(inputs("text file=t length=1", NULL), "a| |b|\n|\n|c|");
        assert_string_equal(targets("text file=t length=1 tokenizer=bytes", NULL), " |b|\n|\n|c|\n|");
        assert_string_equal(targets("text file=t length=1 tokenizer=words", NULL), "b|\n|\n|c|\n|");
    }
    WRITE("t", "a\rb\xE2\x80\xA8"
               "c\n");
    assert_string_equal(targets("text file=t length=5", NULL), "\rb\xE2\x80\xA8"
                                                               "c\n|");
}

/* Lines of every length around that of a piece, so that a cut falls in each place of a character and of a CRLF. */
static void long_lines_lose_nothing(void **state) {
    (void)state;
    for (int lead = 0; lead < 10; lead++) {
        gm_text line = {0};
        gm_text_add(&line, "x%.*s", lead, "abcdefghij");
        while (line.size < (size_t)GM_MAX_PEEK - 7 + (size_t)lead) gm_text_add(&line, "😀");
        int64_t characters = 1 + lead + ((int64_t)line.size - 1 - lead) / 4;
        gm_text_add(&line, lead % 2 ? "\r\n" : "");
        scratch_file("t", line.bytes, line.size);
        line.size -= lead % 2 ? 2 : 0;
        gm_text_add(&line, "\n|");
        assert_string_equal(targets(gm_format("text file=t length=%d", (int)characters).text, NULL), line.bytes + 1);
        gm_text_free(&line);
    }
}

static void large_vocabularies_keep_their_ids(void **state) {
    (void)state;
    const int counts[] = {254, 255, 65534, 65535}; /* With the two special tokens, on both sides of 2^8 and 2^16. */
    for (size_t i = 0; i < GM_COUNT(counts); i++) {
        gm_text line = {0};
        for (int word = 0; word < counts[i]; word++) gm_text_add(&line, "%sw%d", word ? " " : "", word);
        scratch_file("t", line.bytes, line.size);
        gm_text_add(&line, "|");
        gm_label source = gm_format("text file=t length=%d tokenizer=words", counts[i]);
        assert_string_equal(show_pass(source.text, NULL, 0, " "), line.bytes);
        gm_text_free(&line);
    }
}

static void bad_text_is_explained(void **state) {
    (void)state;
    const char *pipeline = "text file=t length=1 | batch size=1";
    const char *invalid[] = {"caf\xE9", "\x80", "\xC0\xAF", "\xED\xA0\x80", "\xF4\x90\x80\x80", "\xE2\x82"};
    for (size_t i = 0; i < GM_COUNT(invalid); i++) {
        gm_label text = gm_format("a\r\nb\n%s", invalid[i]);
        scratch_file("t", text.text, strlen(text.text));
        assert_contains(stream_error(pipeline, NULL), "/t', line 3: the byte 0x");
    }
    assert_string_equal(targets("text file=t length=6 tokenizer=bytes", NULL), "\nb\n\xE2\x82\n|");
    const char wide[][5] = {"\xFF\xFEh\0", "\xFE\xFF\0h", "h\0i\0", "\0h\0i", "\n\0h\0"};
    for (size_t i = 0; i < GM_COUNT(wide); i++) {
        scratch_file("t", wide[i], 4);
        assert_contains(stream_error(pipeline, NULL), "is UTF-16 text; save it as UTF-8");
    }
    WRITE("t", "\xFF\xFE\0\0h\0\0\0");
    assert_contains(stream_error(pipeline, NULL), "is UTF-32 text");
    WRITE("t", "");
    assert_contains(stream_error(pipeline, NULL), "is empty");
    WRITE("t", BOM);
    assert_contains(stream_error(pipeline, NULL), "is empty");
    assert_contains(stream_error("text file=absent length=1 | batch size=1", NULL), "text.file: cannot read");
}

static void a_file_that_changes_before_it_is_loaded_is_refused(void **state) {
    (void)state;
    WRITE("t", "abcdef\n");
    gm_error err;
    gm_stream *stream;
    gm_objects pipeline = pipeline_of("text file=t length=2 | batch size=1");
    assert_ok(gm_stream_open(pipeline, &(gm_data_options){.training = true}, &stream, &err), &err);
    WRITE("t", "abc\n");
    assert_int_equal(gm_stream_seek(stream, &(gm_cursor){{0}}, &err), GM_E_DATA);
    assert_contains(err.text, "changed while it was read");
    gm_stream_close(stream);
}

static void damaged_vocabularies_are_refused(void **state) {
    (void)state;
    const int64_t offsets[] = {0, 1, 2};
    const gm_vocabulary bad[] = {{"morse", 2, "ab", offsets, .unknown = 0},
                                 {"words", 2, "aa", offsets, .unknown = 0},
                                 {"words", 2, "ab", offsets, .unknown = 2},
                                 {"bytes", 2, "ab", offsets, .unknown = -1}};
    const char *causes[] = {"tokenizer 'morse'", "a token twice", "no token for unknown", "no token for unknown"};
    for (size_t i = 0; i < GM_COUNT(bad); i++) {
        gm_error err;
        gm_codec codec;
        assert_int_equal(gm_codec_open(&codec, &bad[i], &err), GM_E_DATA);
        assert_contains(err.text, causes[i]);
        gm_codec_close(&codec);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(training_takes_whole_windows),
        cmocka_unit_test(evaluation_counts_every_token_once),
        cmocka_unit_test(vocabularies_come_from_the_whole_file),
        cmocka_unit_test(evaluation_borrows_the_vocabulary_and_reports_unknowns_once),
        cmocka_unit_test(text_reads_the_same_however_it_was_saved),
        cmocka_unit_test(long_lines_lose_nothing),
        cmocka_unit_test(large_vocabularies_keep_their_ids),
        cmocka_unit_test(bad_text_is_explained),
        cmocka_unit_test(a_file_that_changes_before_it_is_loaded_is_refused),
        cmocka_unit_test(damaged_vocabularies_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* shuffle, batch and prefetch, the order of stages, and the synthetic source. */
#include <pthread.h>
#include <signal.h>
#include <string.h>

#include "core/config/tree.h"
#include "core/train/stage.h"
#include "tests/support/pipelines.h"

/* A source whose examples are their own indices. */
typedef struct {
    int64_t examples, broken;
    int64_t reads;
    bool signals_blocked;
} counting;

static gm_status counting_open(gm_stage *stage, gm_error *err) {
    (void)err;
    stage->spec = (gm_data_spec){
        1, {{"input", .type = GM_SCALAR(GM_I32)}}, .examples = ((counting *)stage->object->self)->examples};
    return GM_OK;
}

static gm_status counting_read(gm_stage *stage, gm_pick *picks, int64_t count, const gm_array *columns, gm_error *err) {
    counting *self = stage->object->self;
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    self->signals_blocked = sigismember(&mask, SIGINT) && sigismember(&mask, SIGTERM) && sigismember(&mask, SIGUSR1);
    self->reads += count;
    for (int64_t i = 0; i < count; i++) {
        if (self->broken && picks[i].index == self->broken) return gm_fail(err, GM_E_DATA, "a broken example");
        ((int32_t *)columns[0].data)[i] = (int32_t)picks[i].index;
    }
    return GM_OK;
}

static const gm_component counting_component = {
    .name = "counting",
    .methods = &(const gm_stage_methods){GM_STAGE_SOURCE, .open = counting_open, .read = counting_read},
};

static void seek(gm_stream *stream, gm_cursor cursor) {
    gm_error err;
    assert_ok(gm_stream_seek(stream, &cursor, &err), &err);
}

static gm_stream *count_through(counting *source, const char *stages, bool training, uint64_t seed) {
    gm_objects pipeline = pipeline_of(gm_format("synthetic | %s", stages).text);
    *pipeline.items[0] = (gm_object){&counting_component, .self = source};
    gm_error err;
    gm_stream *stream;
    assert_ok(gm_stream_open(pipeline, &(gm_data_options){seed, .training = training}, &stream, &err), &err);
    seek(stream, (gm_cursor){{0}});
    return stream;
}

static const int32_t *indices_of(gm_batch batch) { return batch.columns[0].data; }

static gm_label show(gm_batch batch) {
    gm_label label = {{0}};
    assert_int_equal(batch.columns[0].type.axes[0].size, batch.size);
    for (int64_t i = 0; i < batch.size; i++)
        label = gm_format("%s%s%d", label.text, i ? " " : "", indices_of(batch)[i]);
    return label;
}

#define assert_next(stream, expected) assert_string_equal(show(next_batch(stream)).text, expected)

static void training_batches_are_full_and_run_on_across_passes(void **state) {
    (void)state;
    gm_stream *stream = count_through(&(counting){.examples = 3}, "batch size=7", true, 0);
    assert_next(stream, "0 1 2 0 1 2 0");
    assert_next(stream, "1 2 0 1 2 0 1");
    gm_stream_close(stream);
}

static void evaluation_ends_with_a_short_batch(void **state) {
    (void)state;
    const char *pipelines[] = {"batch size=2", "batch size=2 | prefetch",
                               "batch size=2 | prefetch batches=1 | prefetch"};
    for (size_t i = 0; i < GM_COUNT(pipelines); i++) {
        gm_stream *stream = count_through(&(counting){.examples = 5}, pipelines[i], false, 0);
        for (int pass = 0; pass < 2; pass++) {
            const char *expected[] = {"0 1", "2 3", "4", "", "", ""};
            for (size_t j = 0; j < GM_COUNT(expected); j++) assert_next(stream, expected[j]);
            seek(stream, (gm_cursor){{0}});
        }
        gm_stream_close(stream);
    }
}

static void every_pass_of_a_shuffle_has_every_example_once(void **state) {
    (void)state;
    const int counts[] = {1, 2, 3, 63, 64, 65, 256, 257, 1000, 4097};
    for (size_t i = 0; i < GM_COUNT(counts); i++) {
        gm_label stages = gm_format("shuffle | batch size=%d", counts[i]);
        gm_stream *stream = count_through(&(counting){.examples = counts[i]}, stages.text, true, 7);
        int uses[4097] = {0};
        for (int pass = 0; pass < 3; pass++) {
            const int32_t *order = indices_of(next_batch(stream));
            for (int j = 0; j < counts[i]; j++) {
                assert_in_range(order[j], 0, counts[i] - 1);
                assert_int_equal(uses[order[j]]++, pass);
            }
        }
        gm_stream_close(stream);
    }
}

static void a_shuffle_reaches_every_order_equally_often(void **state) {
    (void)state;
    gm_stream *stream = count_through(&(counting){.examples = 4}, "shuffle | batch size=4", true, 1);
    int uses[256] = {0}, orders = 0;
    for (int pass = 0; pass < 24000; pass++) {
        const int32_t *order = indices_of(next_batch(stream));
        uses[order[0] * 64 + order[1] * 16 + order[2] * 4 + order[3]]++;
    }
    for (int i = 0; i < 256; i++) {
        orders += uses[i] > 0;
        if (uses[i]) assert_in_range(uses[i], 875, 1125); /* Four standard deviations. */
    }
    assert_int_equal(orders, 24);
    gm_stream_close(stream);
}

/* Stored runs resume through these orders. */
static void a_shuffle_depends_on_seed_and_pass_and_never_changes(void **state) {
    (void)state;
    gm_stream *stream = count_through(&(counting){.examples = 10}, "shuffle | batch size=10", true, 0);
    assert_next(stream, "2 7 9 5 4 0 6 3 8 1");
    assert_next(stream, "0 7 3 9 1 5 2 4 6 8");
    gm_stream_close(stream);
    stream = count_through(&(counting){.examples = 10}, "shuffle | batch size=10", true, 1);
    assert_next(stream, "8 7 4 9 2 5 1 6 0 3");
    gm_stream_close(stream);
}

static void a_cursor_resumes_the_same_batches_with_or_without_prefetch(void **state) {
    (void)state;
    counting sources[3] = {{.examples = 11}, {.examples = 11}, {.examples = 11}};
    gm_stream *plain = count_through(&sources[0], "shuffle | batch size=4", true, 3);
    gm_stream *ahead = count_through(&sources[1], "shuffle | batch size=4 | prefetch batches=3", true, 3);
    gm_stream *resumed = count_through(&sources[2], "shuffle | batch size=4 | prefetch", true, 3);
    for (int step = 0; step < 200; step++) {
        gm_batch expected = next_batch(plain), batch = next_batch(ahead);
        assert_next(resumed, show(expected).text);
        seek(resumed, batch.next);
        assert_string_equal(show(batch).text, show(expected).text);
        assert_memory_equal(&batch.next, &expected.next, sizeof batch.next);
    }
    gm_stream_close(plain);
    gm_stream_close(ahead);
    gm_stream_close(resumed);
    assert_false(sources[0].signals_blocked);
    assert_true(sources[1].signals_blocked);
}

static void a_seek_reads_nothing_however_far_it_goes(void **state) {
    (void)state;
    counting source = {.examples = 2000000000};
    gm_stream *stream = count_through(&source, "shuffle | batch size=4", true, 0);
    seek(stream, (gm_cursor){{1000000000, 1999999999}});
    gm_cursor next = next_batch(stream).next;
    assert_int_equal(source.reads, 4);
    assert_int_equal(next.at[0], 1000000001);
    assert_int_equal(next.at[1], 3);

    gm_error err;
    gm_batch batch;
    assert_int_equal(gm_stream_seek(stream, &(gm_cursor){{0, -1}}, &err), GM_E_DATA);
    assert_contains(err.text, "no position in the data");
    assert_int_equal(gm_stream_next(stream, &batch, &err), GM_E_DATA);
    gm_stream_close(stream);
}

static void prefetch_gives_an_error_in_its_turn(void **state) {
    (void)state;
    gm_stream *stream = count_through(&(counting){9, .broken = 5}, "batch size=2 | prefetch batches=8", true, 0);
    assert_next(stream, "0 1");
    assert_next(stream, "2 3");
    for (int again = 0; again < 2; again++) {
        gm_error err;
        gm_batch batch;
        assert_int_equal(gm_stream_next(stream, &batch, &err), GM_E_DATA);
        assert_string_equal(err.text, "a broken example");
    }
    seek(stream, (gm_cursor){{0, 6}});
    assert_next(stream, "6 7");
    gm_stream_close(stream);
}

static void keep_complaint(gm_checker *checker, const char *field, const char *text) {
    gm_error_set(checker->context, "%s: %s", field ? field : "all", text);
}

static gm_error complaint_about(const char *description) {
    gm_error heard = {{0}};
    gm_objects pipeline = pipeline_of(description);
    gm_checker checker = {keep_complaint, &heard, pipeline.items[0]};
    if (checker.object->component->check) checker.object->component->check(checker.object->self, &checker);
    gm_check_pipeline(pipeline, "data", &checker);
    return heard;
}

static void wrong_pipelines_are_explained(void **state) {
    (void)state;
    const char *cases[][2] = {
        {"shuffle | batch", "data: a pipeline starts with a source, such as idx or text, not with shuffle"},
        {"idx | shuffle", "data: the pipeline makes no batches"},
        {"idx | batch | batch", "makes batches twice"},
        {"idx | batch | shuffle", "shuffle works on examples, so it must come before batch"},
        {"idx | prefetch | batch", "prefetch works on batches, so it must come after batch"},
        {"idx | text | batch", "text is a source, so it must come first, but it is stage 2"},
        {"text length=4 stride=5 | batch", "stride: is 5, which would skip text"},
        {"text length=4 from=0.5 to=0.5 | batch", "from: is 0.5, which is not below to, 0.5"},
        {"synthetic shape=4 low=1 | batch", "low: is 1, which is not below high, 1"},
        {"synthetic shape=4 vocab_size=2 high=2 | batch", "are for features"},
        {"synthetic shape=4 classes=2 vocab_size=2 | batch", "set either classes"},
        {"synthetic shape=4,4 vocab_size=2 | batch", "shape: tokens have one extent"},
        {"synthetic classes=2 | batch", "shape: expected 1 to 5 extents, got 0"},
        {"synthetic shape=1,1,1,1,1,1 classes=2 | batch", "shape: expected 1 to 5 extents, got 6"},
        {"synthetic shape=65536,65536 classes=2 | batch", "shape: one example may hold at most"},
    };
    for (size_t i = 0; i < GM_COUNT(cases); i++) assert_contains(complaint_about(cases[i][0]).text, cases[i][1]);
    assert_string_equal(complaint_about("idx | shuffle | batch | prefetch").text, "");
}

static void a_batch_too_large_for_memory_is_refused_with_its_size(void **state) {
    (void)state;
    assert_contains(stream_error("synthetic shape=2147483647 vocab_size=2 | batch size=2147483647", NULL),
                    "batch.size: a batch of i32[batch 2147483647, length 2147483647] needs 8.0 EiB");
}

static void synthetic_features_are_uniform_and_follow_the_seed(void **state) {
    (void)state;
    const char *pipeline = "synthetic shape=2,3 classes=4 examples=4000 | batch size=4000";
    gm_stream *streams[] = {start_stream(pipeline, 1, NULL), start_stream(pipeline, 1, NULL),
                            start_stream(pipeline, 2, NULL)};
    gm_batch batch = next_batch(streams[0]);
    assert_string_equal(gm_show_type(&batch.columns[0].type).text, "f32[batch 4000, height 2, width 3]");
    const float *features = batch.columns[0].data;
    int quarters[4] = {0}, classes[4] = {0};
    for (int i = 0; i < 4000; i++) {
        int32_t target = ((int32_t *)batch.columns[1].data)[i];
        assert_in_range(target, 0, 3);
        assert_true(features[6 * i + 5] >= 0 && features[6 * i + 5] < 1);
        quarters[(int)(4 * features[6 * i + 5])]++;
        classes[target]++;
    }
    for (int i = 0; i < 4; i++) {
        assert_in_range(quarters[i], 890, 1110);
        assert_in_range(classes[i], 890, 1110);
    }
    next_batch(streams[1]); /* The second pass is the first again. */
    assert_memory_equal(features, next_batch(streams[1]).columns[0].data, 24000 * sizeof(float));
    assert_memory_not_equal(features, next_batch(streams[2]).columns[0].data, 6 * sizeof(float));
    for (size_t i = 0; i < GM_COUNT(streams); i++) gm_stream_close(streams[i]);
}

static void synthetic_tokens_have_the_next_as_target(void **state) {
    (void)state;
    gm_stream *stream = start_stream("synthetic shape=100 vocab_size=5 | batch size=2", 0, NULL);
    assert_int_equal(gm_stream_spec(stream)->columns[0].classes, 5);
    gm_batch batch = next_batch(stream);
    const int32_t *input = batch.columns[0].data, *target = batch.columns[1].data;
    int seen = 0;
    for (int i = 0; i < 200; i++) seen |= 1 << input[i] | 1 << target[i];
    assert_int_equal(seen, 0x1F);
    assert_memory_equal(input + 101, target + 100, 99 * sizeof *input);
    assert_memory_not_equal(input, input + 100, 100 * sizeof *input);
    gm_stream_close(stream);
}

static void threads_make_the_same_batches_as_one(void **state) {
    (void)state;
    const char *const pipelines[] = {
        "synthetic shape=7,3 classes=5 examples=1000 | subset from=0.1 | shuffle window=300 | batch size=401",
        "synthetic shape=9 vocab_size=50 examples=1000 | shuffle | batch size=401",
        "synthetic_ranking vocab_sizes=9,90 multi_hot_sizes=1,3 | batch size=401"};
    for (size_t i = 0; i < GM_COUNT(pipelines); i++) {
        gm_stream *alone = start_stream(pipelines[i], 1, NULL), *shared = start_stream(pipelines[i], 1, NULL);
        gm_stream_use_threads(shared, 3);
        for (int step = 0; step < 4; step++) {
            gm_batch expected = next_batch(alone), made = next_batch(shared);
            for (int c = 0; c < gm_stream_spec(alone)->count; c++)
                assert_memory_equal(made.columns[c].data, expected.columns[c].data, gm_bytes(&made.columns[c].type));
        }
        gm_stream_close(alone);
        gm_stream_close(shared);
    }
}

static void a_deep_prefetch_keeps_the_order(void **state) {
    (void)state;
    counting source = {.examples = 1000};
    gm_stream *stream = count_through(&source, "batch size=1 | prefetch batches=7", true, 0);
    for (int32_t i = 0; i < 100; i++) assert_int_equal(indices_of(next_batch(stream))[0], i);
    gm_stream_close(stream);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(training_batches_are_full_and_run_on_across_passes),
        cmocka_unit_test(evaluation_ends_with_a_short_batch),
        cmocka_unit_test(every_pass_of_a_shuffle_has_every_example_once),
        cmocka_unit_test(a_shuffle_reaches_every_order_equally_often),
        cmocka_unit_test(a_shuffle_depends_on_seed_and_pass_and_never_changes),
        cmocka_unit_test(a_cursor_resumes_the_same_batches_with_or_without_prefetch),
        cmocka_unit_test(a_seek_reads_nothing_however_far_it_goes),
        cmocka_unit_test(prefetch_gives_an_error_in_its_turn),
        cmocka_unit_test(a_deep_prefetch_keeps_the_order),
        cmocka_unit_test(threads_make_the_same_batches_as_one),
        cmocka_unit_test(wrong_pipelines_are_explained),
        cmocka_unit_test(a_batch_too_large_for_memory_is_refused_with_its_size),
        cmocka_unit_test(synthetic_features_are_uniform_and_follow_the_seed),
        cmocka_unit_test(synthetic_tokens_have_the_next_as_target),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

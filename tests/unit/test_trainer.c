#include <math.h>
#include <string.h>

#include "core/base/json.h"
#include "core/config/tree.h"
#include "core/train/hook.h"
#include "core/train/trainer.h"
#include "tests/support/testing.h"

/* Through the text that a checkpoint holds. */
static void restart(gm_progress *progress) {
    gm_error err;
    gm_text text = {0};
    json_t *json = gm_progress_to_json(progress);
    gm_json_write(&text, json, GM_JSON_LINE);
    json_decref(json);
    gm_progress_free(progress);
    json = json_loads(gm_text_get(&text), 0, NULL);
    assert_ok(gm_progress_from_json(json, progress, &err), &err);
    json_decref(json);
    gm_text_free(&text);
}

/* One letter for each evaluation: 'S' if the run would stop there. The run restarts before each. */
static gm_label verdicts(const char *metric, int64_t evaluations, double margin, const double *values, size_t count) {
    gm_pool pool = {0};
    gm_error err;
    gm_value fields[] = {
        {GM_VALUE_STRING, .s = metric}, {GM_VALUE_INT, .i = evaluations}, {GM_VALUE_REAL, .r = margin}};
    gm_instance instance = {.component = &gm_early_stopping, .path = "train.hooks.1", .values = fields};
    gm_object *hook;
    assert_ok(gm_build(&pool, &instance, &hook, &err), &err);
    gm_train train = {.steps = 100, .hooks = {(gm_object *[]){hook, hook}, 2}};
    gm_progress progress = {0};
    gm_label result = {{0}};
    for (size_t i = 0; i < count; i++) {
        restart(&progress);
        gm_metrics metrics = {2, (gm_metric[]){{"other", -values[i]}, {metric, values[i]}}};
        assert_ok(gm_progress_keep(&progress, &progress.eval, 0, metrics, &err), &err);
        assert_ok(gm_progress_tell_hooks(&progress, &train, GM_AFTER_EVALUATION, NULL, &err), &err);
        result.text[i] = gm_progress_outcome(&progress, &train) == GM_EARLY_STOPPED ? 'S' : '.';
    }
    gm_progress_free(&progress);
    gm_pool_free(&pool);
    return result;
}

#define VERDICTS(metric, evaluations, margin, ...)                                                                     \
    verdicts(metric, evaluations, margin, (double[]){__VA_ARGS__}, GM_COUNT(((double[]){__VA_ARGS__}))).text

static void test_early_stopping_compares_with_the_value_before_the_last_few(void **state) {
    (void)state;
    assert_string_equal(VERDICTS("loss", 2, 0, 3, 2, 2.5, 2.4), "...S");
    assert_string_equal(VERDICTS("loss", 2, 0, 1, 3, 2.5, 2.6), "..S."); /* Not with the best so far. */
    assert_string_equal(VERDICTS("loss", 2, 0, 1, 2, 3), "..S");
    assert_string_equal(VERDICTS("loss", 1, 0, 1, 1), ".S");
    assert_string_equal(VERDICTS("loss", 1, 0.5, 4, 3, 2.5), "..S");
    assert_string_equal(VERDICTS("loss", 1, 0, 0.1 + 0.2, 0.3), "..");
    assert_string_equal(VERDICTS("loss", INT64_MAX, 0, 1, 2), "..");
    assert_string_equal(VERDICTS("accuracy", 1, 0, 0.1, 0.2, 0.15), "..S");
    assert_string_equal(VERDICTS("perplexity", 1, 0, INFINITY, 9, INFINITY), "..S");
}

static void test_the_cursor_keeps_all_its_bits(void **state) {
    (void)state;
    gm_cursor cursor = {{INT64_MAX, INT64_MIN, [GM_CURSOR_SIZE - 1] = (1LL << 53) + 1}};
    gm_progress progress = {.cursor = cursor};
    restart(&progress);
    assert_memory_equal(&progress.cursor, &cursor, sizeof cursor);
    gm_progress_free(&progress);
}

static void test_step_times_leave_out_the_warm_up(void **state) {
    (void)state;
    static gm_step_times times;
    static const double seconds[] = {100, 90, 1, 50, 2}, medians[] = {100, 90, 1, 25.5, 2};
    assert_true(isnan(gm_step_times_median(&times)));
    for (size_t i = 0; i < GM_COUNT(seconds); i++) {
        gm_step_times_add(&times, seconds[i]);
        assert_true(gm_step_times_median(&times) == medians[i]);
    }
}

static void test_step_times_sample_the_whole_of_a_long_run(void **state) {
    (void)state;
    static gm_step_times times;
    for (int i = 0; i < 1000000; i++) gm_step_times_add(&times, i);
    assert_in_range((uint64_t)gm_step_times_median(&times), 460000, 540000);
}

static void test_recent_times_are_the_mean_and_spread_of_the_last_steps(void **state) {
    (void)state;
    static gm_step_times times;
    assert_true(isnan(gm_step_times_recent(&times, 8).mean));
    static const double seconds[] = {100, 90, 2, 4, 4, 4, 5, 5, 7, 9};
    for (size_t i = 0; i < GM_COUNT(seconds); i++) gm_step_times_add(&times, seconds[i]);
    gm_recent_times all = gm_step_times_recent(&times, 50), two = gm_step_times_recent(&times, 2);
    assert_true(all.steps == 8 && all.mean == 5 && all.spread == 2);
    assert_true(two.steps == 2 && two.mean == 8 && two.spread == 1);
    while (times.steps <= GM_TIME_SAMPLES) gm_step_times_add(&times, (double)times.steps);
    two = gm_step_times_recent(&times, 2);
    assert_true(two.mean == GM_TIME_SAMPLES - 0.5 && two.spread == 0.5);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_early_stopping_compares_with_the_value_before_the_last_few),
        cmocka_unit_test(test_the_cursor_keeps_all_its_bits),
        cmocka_unit_test(test_step_times_leave_out_the_warm_up),
        cmocka_unit_test(test_step_times_sample_the_whole_of_a_long_run),
        cmocka_unit_test(test_recent_times_are_the_mean_and_spread_of_the_last_steps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

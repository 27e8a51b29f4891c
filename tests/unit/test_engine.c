/* Tracing, fusion, planning and the random draws. */
#include <string.h>

#include "core/ops/arithmetic/op.h"
#include "core/ops/cross_entropy/op.h"
#include "core/ops/dense/op.h"
#include "core/ops/embedding/op.h"
#include "core/ops/gradient.h"
#include "core/ops/scalar.h"
#include "tests/support/engines.h"
#include "tests/support/testing.h"

#define MATRIX(m, n) GM_TYPE(GM_F32, {"batch", m}, {"embed", n})

static gm_pool pool;

static const gm_plan *plan_of(gm_engine *engine, gm_job job) {
    gm_error err;
    const gm_plan *plan;
    assert_ok(gm_engine_plan(engine, job, &plan, &err), &err);
    return plan;
}

/* With a context, the values in between are results too, which rules fusion out. */
static void trace_branch(const void *context, gm_graph *g, const gm_val *in) {
    gm_pass_of(g)->clock = in[2];
    gm_val product = gm_dense(g, in[0], in[1], GM_ABSENT), activated = gm_activate(g, product, GM_SILU);
    gm_val dropped = gm_dropout(g, activated, 0.5);
    gm_output(g, "y", gm_add(g, in[0], dropped));
    const gm_val between[] = {product, activated, dropped};
    for (size_t i = 0; context && i < GM_COUNT(between); i++) gm_output(g, "between", between[i]);
}

static void test_an_epilogue_fuses_unless_its_values_are_read(void **state) {
    (void)state;
    gm_engine engine = open_engine((engine_setup){0});
    gm_array in[] = {random_array(&pool, MATRIX(5, 21), 0, 1),
                     random_array(&pool, MATRIX(21, 21), 0, 2),
                     {GM_CLOCK_TYPE, &(gm_clock){0}}};
    gm_job fused = {trace_branch, NULL, in, 3}, apart = {trace_branch, "apart", in, 3};
    assert_int_equal(plan_of(&engine, fused)->count, 1);
    assert_int_equal(plan_of(&engine, apart)->count, 4);
    assert_memory_equal(run_job(&engine, fused).arrays[0].data, run_job(&engine, apart).arrays[0].data,
                        sizeof(float[5][21]));
    assert_true(plan_of(&engine, fused)->flops == 2 * 5 * 21 * 21);
    close_engine(&engine);
}

static void trace_change_between(const void *context, gm_graph *g, const gm_val *in) {
    (void)context;
    gm_val weight = gm_declare_cache(g, MATRIX(2, 2)), before = gm_dense(g, in[0], weight, GM_ABSENT);
    gm_blend(g, weight, in[0], gm_fill(g, GM_BLEND_TYPE, 1));
    gm_output(g, "y", gm_add(g, before, in[0]));
}

static void test_fusion_moves_no_node_past_an_update(void **state) {
    (void)state;
    gm_engine engine = open_engine((engine_setup){0});
    gm_array x = random_array(&pool, MATRIX(2, 2), 0, 1);
    assert_memory_equal(run_job(&engine, (gm_job){trace_change_between, NULL, &x, 1}).arrays[0].data, x.data,
                        sizeof(float[2][2]));
    close_engine(&engine);
}

static void trace_chain(const void *context, gm_graph *g, const gm_val *in) {
    gm_val x = in[0];
    gm_activate(g, x, GM_TANH); /* Read by nothing. */
    for (int i = 0; i < *(const int *)context; i++)
        x = gm_dense(g, x, gm_declare(g, "w", MATRIX(16, 16), GM_ONES), GM_ABSENT);
    gm_output(g, "y", x);
}

static void test_plans_are_cached_and_reuse_memory(void **state) {
    (void)state;
    gm_engine engine = open_engine((engine_setup){0});
    const int layers = 100;
    gm_job job = {trace_chain, &layers, &(gm_array){.type = MATRIX(64, 16)}, 1};
    const gm_plan *plan = plan_of(&engine, job);
    assert_int_equal(plan->arena_bytes, 2 * sizeof(float[64][16]));
    assert_int_equal(count_calls(plan, "activate"), 0);
    assert_int_equal(engine.variables.all.count, 1);
    assert_null(engine.variables.all.items[0]->tensor.data);
    assert_ptr_equal(plan_of(&engine, job), plan);
    job.inputs = &(gm_array){.type = MATRIX(3, 16)};
    assert_ptr_not_equal(plan_of(&engine, job), plan);
    close_engine(&engine);
}

static int traces;

static void trace_counted(const void *context, gm_graph *g, const gm_val *in) {
    (void)context;
    traces++;
    gm_output(g, "y", gm_add(g, in[0], in[0]));
}

static void test_the_plans_that_went_unused_longest_are_dropped(void **state) {
    (void)state;
    enum { SHAPES = 3000 };
    gm_engine engine = open_engine((engine_setup){0});
    engine.plan_budget = 1 << 18;
    gm_array x = random_array(&pool, MATRIX(SHAPES, 1), 0, 1), often = {MATRIX(1, 2), x.data},
             kept = {MATRIX(1, 3), x.data};
    plan_of(&engine, (gm_job){trace_counted, NULL, &kept, 1});
    gm_engine_keep_plan(&engine);
    int64_t most_bytes = plan_of(&engine, (gm_job){trace_counted, NULL, &x, 1})->arena_bytes;
    for (int64_t rows = 1; rows <= SHAPES; rows++) {
        x.type = MATRIX(rows, 1);
        const float *y = run_job(&engine, (gm_job){trace_counted, NULL, &x, 1}).arrays[0].data;
        run_job(&engine, (gm_job){trace_counted, NULL, &often, 1});
        assert_true(y[rows - 1] == 2 * ((const float *)x.data)[rows - 1]);
        assert_true(engine.programs.count < 200 && gm_engine_arena_bytes(&engine) == most_bytes);
    }
    plan_of(&engine, (gm_job){trace_counted, NULL, &kept, 1});
    assert_int_equal(traces, SHAPES + 3); /* Only the largest was traced twice. */
    close_engine(&engine);
}

static void test_arena_blocks_never_overlap(void **state) {
    (void)state;
    gm_arena arena = {.pool = &pool};
    gm_arena_place live[32] = {{0}};
    for (uint32_t turn = 0; turn < 5000; turn++) {
        gm_arena_place *span = &live[gm_random_bits(1, turn) % GM_COUNT(live)];
        assert_true(gm_arena_give_back(&arena, *span));
        *span = gm_arena_take(&arena, 1 + gm_random_bits(2, turn) % 100);
        assert_true(span->offset >= 0 && span->offset + span->size <= arena.size);
        for (const gm_arena_place *other = live; other < live + GM_COUNT(live); other++)
            assert_true(other == span || !other->size || other->offset >= span->offset + span->size ||
                        span->offset >= other->offset + other->size);
    }
    for (size_t i = 0; i < GM_COUNT(live); i++) assert_true(gm_arena_give_back(&arena, live[i]));
    assert_int_equal(arena.gaps.count, 1);
    assert_int_equal(arena.gaps.items[0].size, arena.size);
    assert_true(arena.size < 100 * (int64_t)GM_COUNT(live));
}

static void trace_lookup_gradient(const void *context, gm_graph *g, const gm_val *in) {
    (void)context;
    gm_val table = gm_declare(g, "table", MATRIX(70000, 2), GM_ZEROS);
    gm_gradient gradient;
    gm_backward(g, gm_cross_entropy(g, gm_embed(g, table, in[0]), in[1]).loss, &table, 1, &gradient);
    gradient = gm_merge_rows(g, gm_type_of(g, table), gradient);
    gm_output(g, "rows", gradient.rows);
    gm_output(g, "values", gradient.values);
}

static void test_a_lookup_has_a_sparse_gradient(void **state) {
    (void)state;
    gm_engine engine = open_engine((engine_setup){0});
    gm_type five = GM_TYPE(GM_I32, {"batch", 5});
    gm_array in[] = {{five, (int32_t[]){65537, 258, -1, 65537, 2}}, {five, (int32_t[]){0, 1, 0, 0, 0}}};
    gm_job job = {trace_lookup_gradient, NULL, in, 2};
    gm_error err;
    assert_true(plan_of(&engine, job)->arena_bytes < 1000);
    assert_ok(gm_engine_allocate(&engine, &err), &err);
    assert_ok(gm_variables_initialize(&engine.variables, &err), &err);
    gm_results results = run_job(&engine, job);
    assert_memory_equal(results.arrays[0].data, ((int32_t[]){2, 258, 65537, -1, -1}), sizeof(int32_t[5]));
    const float expected[] = {-0.5F, 0.5F, 0.5F, -0.5F, -1, 1, 0, 0, 0, 0}, *values = results.arrays[1].data;
    for (size_t i = 0; i < GM_COUNT(expected); i++) assert_float_equal(values[i], expected[i], 1e-6);
    close_engine(&engine);
}

static void trace_fault(const void *context, gm_graph *g, const gm_val *in) {
    const char *fault = context;
    gm_val x = in[0];
    if (strcmp(fault, "product") == 0) x = gm_dense(g, x, x, GM_ABSENT);
    if (strcmp(fault, "reshape") == 0) x = gm_reshape(g, x, MATRIX(4, 4));
    if (strcmp(fault, "huge") == 0) x = gm_declare(g, "w", MATRIX(INT64_MAX, INT64_MAX), GM_ZEROS);
    gm_declare(g, "v", MATRIX(1, 2), GM_ZEROS);
    if (strcmp(fault, "twice") == 0) x = gm_declare(g, "v", MATRIX(2, 1), GM_ZEROS);
    if (strcmp(fault, "loss") == 0) gm_backward(g, x, NULL, 0, NULL);
    gm_output(g, "y", gm_add(g, x, gm_fill(g, MATRIX(9, 9), 0)));
}

static void test_the_first_error_is_kept(void **state) {
    (void)state;
    const char *const cases[][2] = {
        {"product", "dense: cannot multiply f32[batch 2, embed 3] by f32[batch 2, embed 3]"},
        {"reshape", "cannot reshape f32[batch 2, embed 3] to f32[batch 4, embed 4]"},
        {"huge", "too large for memory"},
        {"twice", "'v' is f32[batch 1, embed 2] in one use and f32[batch 2, embed 1] in another"},
        {"loss", "should be one number"},
        {"sum", "add: the second operand is f32[batch 9, embed 9], but should be f32[batch 2, embed 3]"},
    };
    for (size_t i = 0; i < GM_COUNT(cases); i++) {
        gm_error err = failure_of((gm_job){trace_fault, cases[i][0], &(gm_array){.type = MATRIX(2, 3)}, 1});
        assert_contains(err.text, cases[i][1]);
    }
}

static void trace_two_masks(const void *context, gm_graph *g, const gm_val *in) {
    gm_pass_of(g)->clock = in[0];
    for (int i = 0; i < 2; i++) gm_output(g, "mask", gm_dropout(g, gm_fill(g, *(const gm_type *)context, 1), 0.25));
}

static double share_dropped_in_both(const float *a, const float *b, int count) {
    int both = 0;
    for (int i = 0; i < count; i++) both += a[i] == 0 && b[i] == 0;
    return (double)both / count;
}

static void test_dropout_draws_are_independent_and_follow_the_example(void **state) {
    (void)state;
    enum { ROW = 500, ALL = 200 * ROW };
    gm_engine engine = open_engine((engine_setup){0});
    gm_clock clock = gm_clock_at(1, 0);
    gm_job job = {trace_two_masks, &MATRIX(200, ROW), &(gm_array){GM_CLOCK_TYPE, &clock}, 1};
    gm_results masks = run_job(&engine, job);
    const float *first = gm_pool_copy(&pool, masks.arrays[0].data, sizeof(float[ALL]));
    for (int i = 0; i < ALL; i++) assert_true(first[i] == 0 || first[i] == (float)(1 / 0.75));
    assert_float_equal(share_dropped_in_both(first, first, ALL), 0.25, 0.006);
    assert_float_equal(share_dropped_in_both(first, masks.arrays[1].data, ALL), 0.0625, 0.003);
    assert_float_equal(share_dropped_in_both(first, first + 1, ALL - 1), 0.0625, 0.003);
    assert_float_equal(share_dropped_in_both(first, first + ROW, ALL - ROW), 0.0625, 0.003);
    clock = gm_clock_at(2, 0);
    assert_float_equal(share_dropped_in_both(first, run_job(&engine, job).arrays[0].data, ALL), 0.0625, 0.003);
    clock = gm_clock_at(1, 150);
    assert_memory_equal(first + 150 * ROW, run_job(&engine, job).arrays[0].data, sizeof(float[50][ROW]));
    close_engine(&engine);
}

static void test_normal_draws_have_the_right_moments(void **state) {
    (void)state;
    const int count = 200000;
    double moments[5] = {0};
    for (int i = 0; i < count; i++)
        for (int power = 1; power <= 4; power++)
            moments[power] += pow(gm_random_normal(gm_key_with(0, 1), i), power) / count;
    assert_float_equal(moments[1], 0, 0.01);
    assert_float_equal(moments[2], 1, 0.015);
    assert_float_equal(moments[3], 0, 0.04);
    assert_float_equal(moments[4], 3, 0.1);
}

static void test_exp_follows_the_c_library(void **state) {
    (void)state;
    for (int i = -8700; i <= 8800; i++)
        assert_true(fabs(gm_exp((float)i / 100) / exp((double)((float)i / 100)) - 1) < 3e-7);
    assert_true(gm_exp(-INFINITY) == 0 && gm_exp(0) == 1 && isnan(gm_exp(NAN)));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_an_epilogue_fuses_unless_its_values_are_read),
        cmocka_unit_test(test_fusion_moves_no_node_past_an_update),
        cmocka_unit_test(test_plans_are_cached_and_reuse_memory),
        cmocka_unit_test(test_the_plans_that_went_unused_longest_are_dropped),
        cmocka_unit_test(test_arena_blocks_never_overlap),
        cmocka_unit_test(test_a_lookup_has_a_sparse_gradient),
        cmocka_unit_test(test_the_first_error_is_kept),
        cmocka_unit_test(test_dropout_draws_are_independent_and_follow_the_example),
        cmocka_unit_test(test_normal_draws_have_the_right_moments),
        cmocka_unit_test(test_exp_follows_the_c_library),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    gm_pool_free(&pool);
    return failures;
}

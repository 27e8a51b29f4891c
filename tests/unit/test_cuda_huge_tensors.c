/* Index arithmetic past 2^32 elements. The emulator runs only the last blocks of each grid, on memory that is not
 * really there. The end of each huge result must equal what the CPU makes of the ends of the inputs alone. */
#include <string.h>

#include "core/ops/arithmetic/op.h"
#include "core/ops/attention/op.h"
#include "core/ops/clip/op.h"
#include "core/ops/convolution/op.h"
#include "core/ops/cross_entropy/op.h"
#include "core/ops/dense/op.h"
#include "core/ops/dispatch/op.h"
#include "core/ops/embedding/op.h"
#include "core/ops/expert_product/op.h"
#include "core/ops/matmul/op.h"
#include "core/ops/noise/op.h"
#include "core/ops/norm/op.h"
#include "core/ops/pool/op.h"
#include "core/ops/transpose/op.h"
#include "core/ops/update/op.h"
#include "tests/support/engines.h"
#include "tests/support/testing.h"

enum { BATCH = (1 << 25) + 3, LENGTH = 4, WIDTH = 32, MOST_INPUTS = 5 };

static gm_pool pool;

typedef struct {
    gm_trace *trace;
    size_t count;
    gm_type huge[MOST_INPUTS];
    gm_array ends[MOST_INPUTS];  /* What stands at the end of each huge input. */
    gm_array small[MOST_INPUTS]; /* The CPU's inputs. */
    gm_precision precision;
} comparison;

static char *end_of(const gm_plan *plan, const gm_engine *engine, gm_val x, const gm_type *end) {
    gm_type whole = gm_type_of(plan->graph, x);
    return (char *)gm_plan_address(plan, engine->arena, x) + gm_bytes(&whole) - gm_bytes(end);
}

static const gm_plan *run_huge(gm_engine *engine, const comparison *c) {
    gm_error err;
    gm_array outlines[MOST_INPUTS] = {{.data = NULL}};
    for (size_t i = 0; i < c->count; i++) outlines[i].type = c->huge[i];
    const gm_plan *plan;
    assert_ok(gm_engine_plan(engine, (gm_job){c->trace, NULL, outlines, c->count}, &plan, &err), &err);
    assert_ok(gm_engine_allocate(engine, &err), &err);
    gm_plan_bind((gm_plan *)plan, engine->arena);
    gm_device *device = engine->variables.device;
    for (size_t i = 0; i < c->count; i++) {
        void *to = end_of(plan, engine, plan->graph->inputs.items[i], &c->ends[i].type);
        assert_ok(device->upload(device, to, c->ends[i].data, (size_t)gm_bytes(&c->ends[i].type), &err), &err);
    }
    void *replay = NULL;
    assert_ok(device->run(device, plan->calls, plan->count, &replay, &err), &err);
    device->forget(device, replay);
    return plan;
}

static void check_end(gm_engine *engine, const gm_plan *plan, gm_result result, gm_array expected, double tolerance) {
    gm_error err;
    gm_device *device = engine->variables.device;
    size_t bytes = (size_t)gm_bytes(&expected.type);
    float *got = gm_pool_alloc(&pool, bytes, 1);
    assert_ok(device->download(device, got, end_of(plan, engine, result.value, &expected.type), bytes, &err), &err);
    assert_ok(device->wait(device, &err), &err);
    if (expected.type.dtype == GM_I32) {
        assert_memory_equal(got, expected.data, bytes);
        return;
    }
    const float *wanted = expected.data;
    double error = 0, size = 0;
    for (size_t i = 0; i < bytes / sizeof *got; i++) {
        error += fabsf(got[i] - wanted[i]);
        size += fabsf(wanted[i]);
    }
    if (!(error < tolerance * size)) fail_msg("%s is off by %g in %g", result.name, error, size);
}

static void compare(const comparison *c) {
    gm_error err;
    gm_engine cpu = open_engine((engine_setup){0}), gpu = open_engine((engine_setup){.cuda = true, .no_reuse = true});
    cpu.precision = gpu.precision = c->precision;
    gm_job job = {c->trace, NULL, c->small, c->count};
    const gm_plan *plan;
    assert_ok(gm_engine_plan(&cpu, job, &plan, &err), &err);
    assert_ok(gm_engine_allocate(&cpu, &err), &err);
    assert_ok(gm_variables_initialize(&cpu.variables, &err), &err);
    gm_results expected = run_job(&cpu, job);
    plan = run_huge(&gpu, c);
    for (size_t i = 0; i < expected.count; i++)
        check_end(&gpu, plan, plan->graph->results.items[i], expected.arrays[i],
                  c->precision == GM_PRECISION_FP32 ? 1e-5 : 1e-3);
    close_engine(&cpu);
    close_engine(&gpu);
}

/* Random inputs, of which the first two are a batch and its labels. */
static void keep_the_last_example(comparison *c) {
    enum { PADDED = 1024 };
    for (size_t i = 0; i < c->count; i++) {
        gm_type type = c->huge[i];
        if (i < 2) type.axes[0].size = 1;
        c->small[i] = c->ends[i] = random_array(&pool, type, WIDTH, i);
    }
    /* The other examples that the last blocks reach are padding, so that sums over the batch are the last one's. */
    static int32_t labels[PADDED * LENGTH];
    memset(labels, -1, sizeof labels);
    memcpy(labels + (PADDED - 1) * LENGTH, c->small[1].data, sizeof(int32_t[LENGTH]));
    c->ends[1] = (gm_array){GM_TYPE(GM_I32, {"batch", PADDED}, c->huge[1].axes[1]), labels};
}

/* Inputs: x, labels, a matrix, a vector, the clock. */
static void trace_layers(const void *context, gm_graph *g, const gm_val *in) {
    (void)context;
    gm_pass_of(g)->clock = in[4];
    gm_val x = gm_normalize(g, in[0], in[3], in[3], (gm_norm_attrs){1e-5F, true});
    x = gm_add(g, in[0], gm_dropout(g, gm_activate(g, gm_dense(g, x, in[2], in[3]), GM_GELU), 0.25));
    gm_precision precision = gm_pass_of(g)->precision;
    gm_pass_of(g)->precision = GM_PRECISION_FP32; /* The CPU never rounds in attention. */
    gm_val y = gm_attend(g, x, x, x, (gm_attention_options){.heads = 2, .causal = true, .dropout = 0.25});
    gm_pass_of(g)->precision = precision;
    y = gm_dropout(g, gm_activate(g, gm_add(g, x, gm_multiply(g, y, gm_fill(g, gm_type_of(g, y), 2))), GM_TANH), 0.25);
    gm_val loss = gm_cross_entropy(g, y, in[1]).loss, cache = gm_declare(g, "cache", gm_type_of(g, y), GM_ZEROS);
    gm_output(g, "the loss", loss);
    gm_output(g, "the positions", gm_positions(g, y, GM_ABSENT));
    gm_gradient gradients[4];
    gm_backward(g, loss, in, 4, gradients);
    gm_output(g, "the input's gradient", gradients[0].values);
    gm_output(g, "the matrix's gradient", gradients[2].values);
    gm_output(g, "the vector's gradient", gradients[3].values);
    gm_cache_write(g, cache, y, gm_positions(g, loss, GM_ABSENT));
    gm_output(g, "the cache", cache);
}

static void test_the_last_example_of_a_huge_batch(void **state) {
    (void)state;
    gm_axis length = {"length", LENGTH}, width = {"embed", WIDTH};
    comparison c = {trace_layers, 5,
                    .huge = {GM_TYPE(GM_F32, {"batch", BATCH}, length, width),
                             GM_TYPE(GM_I32, {"batch", BATCH}, length), GM_TYPE(GM_F32, width, width),
                             GM_TYPE(GM_F32, width), GM_CLOCK_TYPE}};
    keep_the_last_example(&c);
    c.ends[4].data = &(gm_clock){.step_low = 1};
    c.small[4].data = &(gm_clock){.step_low = 1, .first_example = BATCH - 1};
    compare(&c);
    c.precision = GM_PRECISION_FP16;
    compare(&c);
}

/* Inputs: images, labels, a kernel, a bias. */
static void trace_images(const void *context, gm_graph *g, const gm_val *in) {
    (void)context;
    gm_val x = gm_activate(g, gm_convolve(g, in[0], in[2], in[3], 1, 1), GM_TANH);
    x = gm_pool_to_size(g, gm_pool_largest(g, x, (gm_windows){.size = 2, .stride = 1}), 2, 2);
    x = gm_reshape(g, x, GM_TYPE(GM_F32, gm_type_of(g, x).axes[0], {"length", LENGTH}, {"embed", WIDTH}));
    x = gm_matmul(g, gm_matmul(g, x, gm_transpose(g, x, 1, 2)), x);
    gm_output(g, "the result", x);
    gm_gradient gradients[4];
    gm_backward(g, gm_cross_entropy(g, x, in[1]).loss, in, 4, gradients);
    gm_output(g, "the images' gradient", gradients[0].values);
    gm_output(g, "the kernel's gradient", gradients[2].values);
    gm_output(g, "the bias's gradient", gradients[3].values);
}

static void test_the_last_image_of_a_huge_batch(void **state) {
    (void)state;
    gm_axis batch = {"batch", BATCH}, width = {"embed", WIDTH}, depth = {"mlp", WIDTH};
    comparison c = {
        trace_images, 4,
        .huge = {GM_TYPE(GM_F32, batch, {"height", 2}, {"width", 2}, depth), GM_TYPE(GM_I32, batch, {"length", LENGTH}),
                 GM_TYPE(GM_F32, {"kernel_height", 1}, {"kernel_width", 2}, depth, width), GM_TYPE(GM_F32, width)}};
    keep_the_last_example(&c);
    compare(&c);
}

/* Inputs: a table, ids, labels. */
static void trace_table(const void *context, gm_graph *g, const gm_val *in) {
    (void)context;
    gm_type type = gm_type_of(g, in[0]);
    gm_val table = gm_declare(g, "table", type, GM_ZEROS);
    gm_blend(g, table, in[0], gm_fill(g, GM_BLEND_TYPE, 1));
    gm_update u = {.weight = table,
                   .factor = gm_fill(g, GM_SCALAR(GM_F32), 1),
                   .rates = gm_fill(g, GM_RATES_TYPE, 0.5F),
                   .state = {gm_declare(g, "first", type, GM_ZEROS), gm_declare(g, "second", type, GM_ZEROS)}};
    gm_backward(g, gm_cross_entropy(g, gm_embed(g, table, in[1]), in[2]).loss, &table, 1, &u.gradient);
    gm_update_adagrad(g, u, (gm_adagrad_attrs){1e-2F});
    u.gradient = (gm_gradient){.values = gm_make_dense(g, table, u.gradient)};
    gm_output(g, "the sum of squares", gm_sum_squares(g, u.gradient.values, GM_ABSENT));
    gm_update_adamw(g, u, (gm_adamw_attrs){0.9F, 0.99F, 1e-2F, 0.1F, 0.1F, 0.01F});
    gm_output(g, "the table", table);
}

static void test_the_last_rows_of_a_huge_table(void **state) {
    (void)state;
    enum { ROWS = (1 << 27) + 5, LAST = 3 };
    gm_type ids = GM_TYPE(GM_I32, {"batch", 4});
    comparison c = {trace_table, 3, .huge = {GM_TYPE(GM_F32, {"vocab", ROWS}, {"embed", WIDTH}), ids, ids}};
    c.small[0] = c.ends[0] = random_array(&pool, GM_TYPE(GM_F32, {"vocab", LAST}, {"embed", WIDTH}), 0, 1);
    c.small[1] = (gm_array){ids, (int32_t[]){2, 0, 2, 0}};
    c.ends[1] = (gm_array){ids, (int32_t[]){ROWS - 1, ROWS - LAST, ROWS - 1, ROWS - LAST}};
    c.small[2] = c.ends[2] = (gm_array){ids, (int32_t[]){1, 5, 31, 8}};
    compare(&c);
}

/* Inputs: x, logits, a weight, a bias, the clock. With one expert, the last group's slots are the last of all. */
static void trace_experts(const void *context, gm_graph *g, const gm_val *in) {
    (void)context;
    gm_pass_of(g)->clock = in[4];
    gm_routes routes = gm_route(g, in[1], in[1], GM_ABSENT, (gm_route_attrs){.k = 1, .capacity = LENGTH});
    gm_val slots = gm_dispatch(g, gm_add_noise(g, in[0], 0.5), &routes);
    gm_val y = gm_combine_slots(g, gm_expert_product(g, slots, &routes, in[2], in[3], GM_GELU), &routes, in[1]);
    gm_output(g, "the tokens", y);
    gm_output(g, "the gates' gradient",
              gm_emit(g, &gm_op_combine_back, GM_IN(slots, routes.tokens, routes.places, y), NULL).out[0]);
}

static void test_the_last_group_of_a_huge_mixture(void **state) {
    (void)state;
    gm_axis groups = {"batch", BATCH}, length = {"length", LENGTH}, width = {"embed", WIDTH}, one = {"expert", 1};
    comparison c = {trace_experts, 5,
                    .huge = {GM_TYPE(GM_F32, groups, length, width), GM_TYPE(GM_F32, groups, length, one),
                             GM_TYPE(GM_F32, one, width, {"mlp", WIDTH}), GM_TYPE(GM_F32, one, width), GM_CLOCK_TYPE}};
    for (size_t i = 0; i < c.count; i++) {
        gm_type type = c.huge[i];
        if (i < 2) type.axes[0].size = 1;
        c.small[i] = c.ends[i] = random_array(&pool, type, WIDTH, i);
    }
    c.ends[4].data = &(gm_clock){.step_low = 5};
    c.small[4].data = &(gm_clock){.step_low = 5, .first_example = BATCH - 1};
    compare(&c);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_last_example_of_a_huge_batch), cmocka_unit_test(test_the_last_image_of_a_huge_batch),
        cmocka_unit_test(test_the_last_group_of_a_huge_mixture), cmocka_unit_test(test_the_last_rows_of_a_huge_table)};
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    gm_pool_free(&pool);
    return failures;
}

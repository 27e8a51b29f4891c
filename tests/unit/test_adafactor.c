/* Adafactor on chosen numbers, and where a mesh keeps its state. tests/e2e/test_adafactor.py covers its options. */
#include <math.h>
#include <string.h>

#include "bindings/lua/experiment.h"
#include "core/ops/clip/op.h"
#include "core/partition/partition.h"
#include "core/train/train.h"
#include "tests/support/engines.h"
#include "tests/support/testing.h"

typedef struct {
    gm_experiment *experiment;
    const gm_object *optimizer;
    gm_engine engine;
    gm_type type; /* Of the one parameter, "w". */
    int64_t step;
} rig;

/* The inputs are the gradient, the factor and the rates. */
static void trace_update(const void *context, gm_graph *g, const gm_val *in) {
    const rig *r = context;
    gm_update update = {gm_declare(g, "w", r->type, GM_ZEROS), {.values = in[0]}, in[1], in[2], {{0}}};
    ((const gm_optimizer_methods *)r->optimizer->component->methods)->trace(r->optimizer->self, g, "w", update);
}

static gm_job job_of(rig *r, gm_array *inputs, float *gradient, float *factor, gm_rates *rates) {
    inputs[0] = (gm_array){r->type, gradient};
    inputs[1] = (gm_array){GM_SCALAR(GM_F32), factor};
    inputs[2] = (gm_array){GM_RATES_TYPE, rates};
    return (gm_job){trace_update, r, inputs, 3};
}

static void open_rig(rig *r, const char *options, gm_type type, const gm_mesh *mesh) {
    gm_error text, err;
    gm_error_set(&text,
                 "train.model = classifier { body = mlp { hidden = { 2 } } } train.steps = 1 "
                 "train.data = synthetic { shape = { 2 } } | batch { size = 2 } "
                 "train.optimizer = adafactor { lr = 0.1, %s }",
                 options);
    gm_text problems = {0};
    *r = (rig){.engine = open_engine((engine_setup){.cuda = testing_cuda() && !mesh}), .type = type};
    gm_experiment_load(&(gm_experiment_request){.text = text.text, .text_name = "a.lua"}, &r->experiment, &problems);
    assert_string_equal(gm_text_get(&problems), "");
    r->optimizer = ((const gm_train *)gm_experiment_train(r->experiment)->self)->optimizer;
    r->engine.variables.cutter.mesh = mesh;
    r->engine.partition = mesh ? gm_partition : NULL;
    gm_array inputs[3];
    const gm_plan *plan;
    assert_ok(gm_engine_plan(&r->engine, job_of(r, inputs, NULL, NULL, NULL), &plan, &err), &err);
}

static void close_rig(rig *r) {
    close_engine(&r->engine);
    gm_experiment_free(r->experiment);
}

static gm_tensor *find(const rig *r, const char *name) {
    for (size_t i = 0; i < r->engine.variables.all.count; i++)
        if (strcmp(r->engine.variables.all.items[i]->name, name) == 0) return &r->engine.variables.all.items[i]->tensor;
    return NULL;
}

static void start_from_1_to_6(rig *r, const char *options) {
    gm_error err;
    open_rig(r, options, GM_TYPE(GM_F32, {"embed", 2}, {"mlp", 3}), NULL);
    assert_ok(gm_engine_allocate(&r->engine, &err), &err);
    assert_ok(gm_variables_initialize(&r->engine.variables, &err), &err);
    assert_ok(gm_tensor_write(find(r, "w"), 0, (float[]){1, 2, 3, 4, 5, 6}, sizeof(float[6]), &err), &err);
}

static void update(rig *r, float factor, float *gradient) {
    const gm_optimizer_methods *methods = r->optimizer->component->methods;
    gm_rates rates = methods->rates(r->optimizer->self, (gm_moment){.step = ++r->step});
    gm_array inputs[3];
    run_job(&r->engine, job_of(r, inputs, gradient, &factor, &rates));
}

typedef struct {
    float at[6];
} values;

static values read_values(const rig *r, const char *name) {
    gm_error err;
    values got = {{0}};
    const gm_tensor *tensor = find(r, name);
    if (tensor) assert_ok(gm_tensor_read(tensor, 0, got.at, (size_t)gm_bytes(&tensor->type), &err), &err);
    return got;
}

static void assert_values(const rig *r, const char *name, values expected) {
    values got = read_values(r, name);
    for (size_t i = 0; i < GM_COUNT(got.at); i++)
        if (!(fabsf(got.at[i] - expected.at[i]) <= 1.5e-6F))
            fail_msg("%s[%zu] is %.7f, not %.7f", name, i, got.at[i], expected.at[i]);
}

static float first_gradient[] = {0.1F, -0.2F, 0.3F, 0.4F, 0.5F, -0.6F};
static float second_gradient[] = {0.3F, 0.1F, -0.2F, -0.1F, 0.2F, 0.4F};

static void test_two_updates_give_the_known_values(void **state) {
    (void)state;
    rig r;
    start_from_1_to_6(&r, "min_dim_size_to_factor = 2");
    update(&r, 1, first_gradient);
    assert_values(&r, "w/v_row", (values){{0.046667F, 0.256667F}});
    assert_values(&r, "w/v_col", (values){{0.085F, 0.145F, 0.225F}});
    assert_values(&r, "w", (values){{0.759188F, 2.368751F, 2.555965F, 3.589270F, 4.606911F, 6.378674F}});
    update(&r, 1, second_gradient);
    assert_values(&r, "w", (values){{0.107238F, 2.168036F, 2.838844F, 3.710705F, 4.382596F, 6.062535F}});
    close_rig(&r);
}

static void test_a_skipped_update_changes_nothing(void **state) {
    (void)state;
    static const char *const names[] = {"w", "w/m", "w/v", "w/v_row", "w/v_col"};
    for (int least = 2; least <= 3; least++) {
        rig r;
        start_from_1_to_6(&r,
                          gm_format("beta1 = 0.5, weight_decay_rate = 0.1, min_dim_size_to_factor = %d", least).text);
        update(&r, 1, first_gradient);
        values before[GM_COUNT(names)];
        for (size_t i = 0; i < GM_COUNT(names); i++) before[i] = read_values(&r, names[i]);
        update(&r, GM_SKIP_UPDATE, (float[]){1, INFINITY, 1, NAN, 1, 1});
        for (size_t i = 0; i < GM_COUNT(names); i++) assert_values(&r, names[i], before[i]);
        close_rig(&r);
    }
}

static void test_nans_spread_unless_they_are_skipped(void **state) {
    (void)state;
    float gradient[] = {1, NAN, 1, -2, 2, 2};
    rig r;
    start_from_1_to_6(&r, "min_dim_size_to_factor = 2");
    update(&r, 1, gradient);
    assert_true(isnan(read_values(&r, "w").at[5]));
    close_rig(&r);

    start_from_1_to_6(&r, "skip_nan_updates = true, min_dim_size_to_factor = 2");
    update(&r, 1, gradient);
    assert_values(&r, "w", (values){{1, 2, 3, 4, 5, 6}});
    assert_values(&r, "w/v_row", (values){{0, 4}});
    assert_values(&r, "w/v_col", (values){{2.5F, 0, 2.5F}});
    close_rig(&r);

    start_from_1_to_6(
        &r, "skip_nan_updates = true, beta1 = 0.5, clipping_threshold = 0, multiply_by_parameter_scale = false");
    update(&r, 1, gradient);
    assert_values(&r, "w", (values){{0.95F, 2, 2.95F, 4.05F, 4.95F, 5.95F}});
    assert_values(&r, "w/m", (values){{0.05F, 0, 0.05F, -0.05F, 0.05F, 0.05F}});
    assert_values(&r, "w/v", (values){{1, 0, 1, 4, 4, 4}});
    close_rig(&r);
}

/* As for the rows of an embedding that no batch has used. */
static void test_gradients_of_zero_move_nothing(void **state) {
    (void)state;
    for (int least = 2; least <= 3; least++) {
        rig r;
        start_from_1_to_6(&r, gm_format("epsilon1 = 1e-37, min_dim_size_to_factor = %d", least).text);
        for (int step = 0; step < 200; step++) update(&r, 1, (float[]){0, 0, 0, 0, 0, 1e8F});
        values got = read_values(&r, "w");
        assert_memory_equal(got.at, ((float[]){1, 2, 3, 4, 5}), sizeof(float[5]));
        assert_true(got.at[5] < 6);
        close_rig(&r);
    }
}

/* "model,-"; "" for a tensor that every rank holds whole, and "absent" for one that is not kept. */
static gm_label sharding(const rig *r, const char *name) {
    const gm_tensor *tensor = find(r, name);
    if (!tensor) return gm_format("absent");
    if (gm_type_equal(&tensor->type, &tensor->part)) return (gm_label){""};
    const int *axes = tensor->mesh_axes;
    return gm_format("%s,%s", axes[0] < 0 ? "-" : gm_mesh_axis_names[axes[0]],
                     axes[1] < 0 ? "-" : gm_mesh_axis_names[axes[1]]);
}

static void test_the_state_is_sharded_as_in_t5x(void **state) {
    (void)state;
    static const gm_rule rules[] = {
        {"batch", GM_MESH_DATA}, {"embed", GM_NO_MESH_AXIS}, {"vocab", GM_MESH_MODEL}, {"mlp", GM_MESH_MODEL}};
    gm_mesh mesh = {.sizes = {2, 2}, .ranks = (int[]){0, 1, 2, 3}, .rules = {rules, GM_COUNT(rules)}};
    const gm_type types[] = {GM_TYPE(GM_F32, {"vocab", 16}, {"embed", 16}),
                             GM_TYPE(GM_F32, {"embed", 32}, {"mlp", 16})};
    for (int i = 0; i < 8; i++) {
        bool factored = i & 2, momentum = i & 4;
        const char *expected = i & 1 ? "-,model" : "model,-";
        gm_label options = gm_format("min_dim_size_to_factor = 8, factored = %s, beta1 = %s, logical_factor_rules = "
                                     "{ 'batch=none', 'embed=row', 'vocab=column', 'mlp=column' }",
                                     factored ? "true" : "false", momentum ? "0.1" : "0");
        rig r;
        open_rig(&r, options.text, types[i & 1], &mesh);
        assert_string_equal(sharding(&r, "w").text, expected);
        assert_string_equal(sharding(&r, "w/m").text, momentum ? expected : "absent");
        assert_string_equal(sharding(&r, "w/v").text, factored ? "absent" : expected);
        assert_string_equal(sharding(&r, "w/v_row").text, factored ? "" : "absent");
        assert_string_equal(sharding(&r, "w/v_col").text, factored ? "" : "absent");
        close_rig(&r);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_two_updates_give_the_known_values),
        cmocka_unit_test(test_a_skipped_update_changes_nothing),
        cmocka_unit_test(test_nans_spread_unless_they_are_skipped),
        cmocka_unit_test(test_gradients_of_zero_move_nothing),
        cmocka_unit_test(test_the_state_is_sharded_as_in_t5x),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

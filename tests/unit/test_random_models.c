/* Models of ops drawn at random, on meshes and under rules drawn at random, must train as they do on one rank. This
 * reaches what lies between ops: views, terms, fusion, recomputation and buckets. GIMLET_TEST_MODELS says how many. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/graph/recompute.h"
#include "core/ops/activation/op.h"
#include "core/ops/adafactor/op.h"
#include "core/ops/arithmetic/op.h"
#include "core/ops/attention/op.h"
#include "core/ops/axes/op.h"
#include "core/ops/bag/op.h"
#include "core/ops/clip/op.h"
#include "core/ops/convolution/op.h"
#include "core/ops/cross_entropy/op.h"
#include "core/ops/dense/op.h"
#include "core/ops/dispatch/op.h"
#include "core/ops/distance_buckets/op.h"
#include "core/ops/elementwise/op.h"
#include "core/ops/embedding/op.h"
#include "core/ops/expert_product/op.h"
#include "core/ops/gradient.h"
#include "core/ops/matmul/op.h"
#include "core/ops/move_columns/op.h"
#include "core/ops/noise/op.h"
#include "core/ops/norm/op.h"
#include "core/ops/pool/op.h"
#include "core/ops/rotary/op.h"
#include "core/ops/shift_ids/op.h"
#include "core/ops/soft_cross_entropy/op.h"
#include "core/ops/transpose/op.h"
#include "core/ops/unpadded/op.h"
#include "core/ops/update/op.h"
#include "core/optim/optimizer.h"
#include "tests/support/engines.h"
#include "tests/support/testing.h"
#include "tests/support/thread_mesh.h"

enum { USUAL_MODELS = 300, MOST_LAYERS = 12, MOST_WEIGHTS = 3 * MOST_LAYERS + 3, MOST_RULES = 8, VOCABULARY = 7 };
enum { DIVISIBLE = 6, MOST_ELEMENTS = 4000 }; /* Every axis of every mesh below divides the first. */

static const char *const names[] = {"batch", "length", "embed", "mlp", "vocab", "expert"};

static int draw(gm_key *key, int64_t choices) { return (int)((*key = gm_key_with(*key, 1)) % (uint64_t)choices); }

typedef struct {
    gm_graph *g;
    gm_key key;
    gm_val ids, weights[MOST_WEIGHTS], earlier[MOST_LAYERS + 1];
    int weight_count, earlier_count;
} builder;

static gm_axis new_axis(builder *b) {
    const char *name = names[1 + draw(&b->key, GM_COUNT(names) - 1)];
    return (gm_axis){name, gm_may_be_uneven(name) && draw(&b->key, 2) ? 1 + draw(&b->key, 5) : DIVISIBLE};
}

/* Perhaps an earlier one. An axis that a parameter may not have, or a mesh might refuse, gets a name with no rule. */
static gm_val weight_of(builder *b, gm_type type) {
    for (int i = 0; i < b->weight_count; i++) {
        gm_type earlier = gm_type_of(b->g, b->weights[i]);
        if (gm_type_equal(&earlier, &type) && !draw(&b->key, 3)) return b->weights[i];
    }
    for (int i = 0; i < type.rank; i++) {
        bool refused = type.axes[i].size % DIVISIBLE ? strcmp(type.axes[i].name, "vocab") != 0
                                                     : strcmp(type.axes[i].name, "batch") == 0;
        for (int before = 0; before < i; before++) refused |= strcmp(type.axes[before].name, type.axes[i].name) == 0;
        if (refused) type.axes[i].name = gm_pool_format(&b->g->pool, "unruled %d %d", b->weight_count, i);
    }
    gm_label name = gm_format("%d", b->weight_count);
    return b->weights[b->weight_count++] = gm_declare(b->g, name.text, type, (gm_init){GM_INIT_UNIFORM, 0.6});
}

typedef gm_val layer(builder *b, gm_val x, gm_type type);

static gm_axis last_of(gm_type type) { return type.axes[type.rank - 1]; }

static gm_val project(builder *b, gm_val x, gm_axis to) {
    gm_axis from = last_of(gm_type_of(b->g, x));
    gm_val bias = draw(&b->key, 2) ? weight_of(b, GM_TYPE(GM_F32, to)) : GM_ABSENT;
    if (draw(&b->key, 2)) return gm_dense(b->g, x, weight_of(b, GM_TYPE(GM_F32, from, to)), bias);
    return gm_dense_transposed(b->g, x, weight_of(b, GM_TYPE(GM_F32, to, from)), bias);
}

static gm_val dense(builder *b, gm_val x, gm_type type) {
    return project(b, x, draw(&b->key, 3) || last_of(type).size > DIVISIBLE ? new_axis(b) : last_of(type));
}

static gm_val pointwise(builder *b, gm_val x, gm_type type) {
    switch (draw(&b->key, type.rank > 1 ? 4 : 2)) {
    case 0: return gm_activate(b->g, x, GM_TANH);
    case 1: return gm_affine(b->g, x, 0.7, draw(&b->key, 2));
    case 2: return gm_dropout(b->g, x, 0.3);
    default: return gm_add_noise(b->g, x, 0.3);
    }
}

static gm_val join_earlier(builder *b, gm_val x, gm_type type) {
    for (int i = draw(&b->key, b->earlier_count); i < b->earlier_count; i++) {
        gm_type other = gm_type_of(b->g, b->earlier[i]);
        if (gm_elements(&other) != gm_elements(&type)) continue;
        gm_val y = gm_type_equal(&other, &type) ? b->earlier[i] : gm_reshape(b->g, b->earlier[i], type);
        return draw(&b->key, 3) ? gm_add(b->g, x, y) : gm_multiply(b->g, gm_activate(b->g, y, GM_TANH), x);
    }
    return x;
}

static gm_val along_an_axis(builder *b, gm_val x, gm_type type) {
    int axis = draw(&b->key, type.rank);
    int64_t size = type.axes[axis].size, first = draw(&b->key, size);
    gm_val mean = gm_affine(b->g, gm_sum_along(b->g, x, axis), 1.0 / (double)size, 0);
    switch (draw(&b->key, 5)) {
    case 0: return mean;
    case 1: return gm_broadcast(b->g, x, draw(&b->key, 2) ? GM_PLUS : GM_TIMES, gm_activate(b->g, mean, GM_SIGMOID));
    case 2: return gm_slice(b->g, x, (gm_slice_attrs){axis, first, size - first});
    case 3: return gm_concat(b->g, x, mean, axis);
    default: return gm_transpose(b->g, x, axis, draw(&b->key, type.rank));
    }
}

static gm_val reshape(builder *b, gm_val x, gm_type type) {
    int64_t left = gm_elements(&type);
    type.rank = 1 + draw(&b->key, 4);
    for (int i = 0; i < type.rank; left /= type.axes[i++].size) {
        int64_t size = i + 1 == type.rank ? left : 1 + draw(&b->key, 12);
        while (left % size) size--;
        type.axes[i] = (gm_axis){names[draw(&b->key, GM_COUNT(names))], size};
    }
    return gm_reshape(b->g, x, type);
}

static gm_val along_rows(builder *b, gm_val x, gm_type type) {
    if (draw(&b->key, 2)) return gm_softmax_of(b->g, x, draw(&b->key, 2));
    return gm_normalize(b->g, x, weight_of(b, GM_TYPE(GM_F32, last_of(type))), GM_ABSENT, (gm_norm_attrs){0.1F, false});
}

static gm_val product(builder *b, gm_val x, gm_type type) {
    if (type.rank < 2 || gm_rows(&type) * type.axes[type.rank - 2].size > MOST_ELEMENTS) return x;
    gm_val other = gm_transpose(b->g, gm_activate(b->g, x, GM_TANH), type.rank - 2, type.rank - 1);
    return gm_affine(b->g, gm_matmul(b->g, x, other), 1.0 / (double)gm_columns(&type), 0);
}

/* Whether it has one vector for each id. */
static bool follows_ids(const builder *b, gm_type type) {
    gm_type ids = gm_type_of(b->g, b->ids);
    return type.rank == 3 && type.axes[0].size == ids.axes[0].size && type.axes[1].size == ids.axes[1].size;
}

static gm_val attend(builder *b, gm_val x, gm_type type) {
    if (type.rank != 3 || gm_columns(&type) % DIVISIBLE) return x;
    gm_val key = draw(&b->key, 2) ? x : project(b, x, (gm_axis){"mlp", gm_columns(&type) / DIVISIBLE});
    gm_attention_options options = {DIVISIBLE, .causal = draw(&b->key, 2), .dropout = 0.2};
    if (follows_ids(b, type) && draw(&b->key, 2)) options.key_mask = gm_unpadded(b->g, gm_shift_ids(b->g, b->ids, -1));
    if (draw(&b->key, 2)) {
        gm_val table = weight_of(b, GM_TYPE(GM_F32, {"buckets", 4}, {"heads", DIVISIBLE}));
        gm_val buckets = gm_distance_buckets(b->g, (gm_distance_buckets_attrs){4, 3, options.causal});
        options.bias = gm_transpose(b->g, gm_embed(b->g, table, buckets), 0, 1);
    }
    return gm_attend(b->g, x, key, key, options);
}

static gm_val rotate(builder *b, gm_val x, gm_type type) {
    if (type.rank != 3) return x;
    gm_val wide = project(b, x, (gm_axis){"mlp", 2 * DIVISIBLE});
    return gm_rotary(b->g, wide, (gm_rotary_options){DIVISIBLE, 10, .interleaved = draw(&b->key, 2)});
}

/* No pool takes the largest, as rounding could change which that is. */
static gm_val as_images(builder *b, gm_val x, gm_type type) {
    if (type.rank == 3)
        x = gm_reshape(b->g, x, GM_TYPE(GM_F32, type.axes[0], type.axes[1], {"width", 1}, type.axes[2]));
    if (type.rank != 3 && type.rank != 4) return x;
    if (!draw(&b->key, 4)) return gm_pool_mean(b->g, x, (gm_windows){2, 1, 1});
    if (!draw(&b->key, 3)) return gm_pool_to_size(b->g, x, 2, 1);
    gm_axis to = new_axis(b);
    gm_val kernel = weight_of(b, GM_TYPE(GM_F32, {"kernel_height", 3}, {"kernel_width", 2}, last_of(type), to));
    return gm_convolve(b->g, x, kernel, weight_of(b, GM_TYPE(GM_F32, to)), 1 + draw(&b->key, 2), 1);
}

static gm_val join_columns(builder *b, gm_val x, gm_type type) {
    (void)type;
    gm_val more = project(b, x, new_axis(b));
    return gm_join_columns(b->g, x, more, names[1 + draw(&b->key, GM_COUNT(names) - 1)]);
}

/* The routes follow from the ids alone, so that no rounding can change them. */
static gm_val experts(builder *b, gm_val x, gm_type type) {
    if (!follows_ids(b, type)) return x;
    gm_val logits = gm_spread(b->g, gm_to_real(b->g, b->ids), b->ids, (gm_axis){"route", DIVISIBLE});
    gm_routes routes = gm_route(b->g, logits, GM_ABSENT, GM_ABSENT, (gm_route_attrs){.k = 2, .capacity = 2});
    gm_axis expert = {"expert", DIVISIBLE}, to = new_axis(b);
    gm_val weight = weight_of(b, GM_TYPE(GM_F32, expert, last_of(type), to));
    gm_val bias = weight_of(b, GM_TYPE(GM_F32, expert, to));
    gm_val slots = gm_expert_product(b->g, gm_dispatch(b->g, x, &routes), &routes, weight, bias,
                                     draw(&b->key, 2) ? GM_TANH : GM_IDENTITY);
    gm_val gates = gm_dense(b->g, x, weight_of(b, GM_TYPE(GM_F32, last_of(type), {"route", DIVISIBLE})), GM_ABSENT);
    return gm_combine_slots(b->g, slots, &routes, gates);
}

static gm_val trace_body(builder *b, gm_val x) {
    static layer *const layers[] = {dense,        dense,         dense,     pointwise,   pointwise, join_earlier,
                                    join_earlier, along_an_axis, reshape,   along_rows,  product,   attend,
                                    experts,      rotate,        as_images, join_columns};
    for (int left = 1 + draw(&b->key, MOST_LAYERS); left > 0 && gm_graph_status(b->g) == GM_OK; left--) {
        if (!draw(&b->key, 4)) gm_begin_recomputed(b->g);
        if (!draw(&b->key, 8)) gm_end_recomputed(b->g, 0);
        b->earlier[b->earlier_count++] = x;
        gm_type type = gm_type_of(b->g, x);
        if (gm_elements(&type) <= MOST_ELEMENTS) x = layers[draw(&b->key, GM_COUNT(layers))](b, x, type);
    }
    gm_end_recomputed(b->g, 0);
    return x;
}

static gm_val look_up(builder *b) {
    gm_val table = weight_of(b, GM_TYPE(GM_F32, {"vocab", VOCABULARY}, {"embed", DIVISIBLE}));
    int32_t slots = (int32_t)gm_type_of(b->g, b->ids).axes[1].size;
    if (slots < 2 || draw(&b->key, 4)) return gm_embed(b->g, table, b->ids);
    gm_bag_attrs bags = {.count = 2, .mean = draw(&b->key, 2)};
    bags.tables[0] = (gm_bag_table){0, 3, 0, .slots = 1};
    bags.tables[1] = (gm_bag_table){3, VOCABULARY - 3, 1, .slots = slots - 1};
    return gm_bag(b->g, table, b->ids, &bags);
}

static gm_val trace_loss(builder *b) {
    gm_graph *g = b->g;
    gm_val x = trace_body(b, look_up(b));
    gm_type type = gm_type_of(g, x), targets = gm_without_last_axis(&type);
    targets.dtype = GM_I32;
    gm_type ids = gm_type_of(g, b->ids);
    if (gm_type_equal(&targets, &ids) && draw(&b->key, 2)) {
        gm_val logits = project(b, x, (gm_axis){"vocab", VOCABULARY});
        if (!draw(&b->key, 3)) return gm_sum_all(g, gm_pick(g, logits, b->ids));
        gm_cross_entropy_options options = {.label_smoothing = 0.1F * (float)draw(&b->key, 2)};
        options.z_loss = 0.1F * (float)draw(&b->key, 2);
        return gm_cross_entropy_with(g, logits, b->ids, options).loss;
    }
    if (!draw(&b->key, 4)) return gm_sum_all(g, gm_soft_cross_entropy(g, x, gm_activate(g, x, GM_TANH), 2));
    return gm_sum_all(g, draw(&b->key, 2) ? gm_activate(g, x, GM_SIGMOID) : x);
}

/* Each epsilon is large, or the rounding of a gradient near 0 would decide the sign of its step. */
static void descend(builder *b, const char *name, gm_update update) {
    gm_graph *g = b->g;
    gm_type type = gm_type_of(g, update.weight);
    for (size_t i = 0; i < GM_COUNT(update.state); i++)
        update.state[i] = gm_optimizer_state(g, name, i ? "v" : "m", update.weight, 0);
    int optimizer = draw(&b->key, 4);
    if (optimizer != 0) update.state[1] = GM_ABSENT;
    if (optimizer == 0) gm_update_adamw(g, update, (gm_adamw_attrs){0.5F, 0.5F, 1, 0.1F, 0.5F, 0.5F});
    if (optimizer == 1) gm_update_adagrad(g, update, (gm_adagrad_attrs){1});
    if (optimizer == 2) gm_update_sgd(g, update, (gm_sgd_attrs){.momentum = 0.5F});
    if (optimizer != 3) return;
    gm_adafactor_attrs attrs = {
        .epsilon1 = 1, .epsilon2 = 0.1F, .rest1 = 1, .clipping_threshold = 0.5F, .scales = true};
    for (int i = 0; i < type.rank; i++) attrs.roles[i] = GM_FACTOR_COLUMN;
    gm_adafactor_state state = {.mean_square = update.state[0]};
    if (type.rank > 1) {
        attrs.roles[draw(&b->key, type.rank)] = GM_FACTOR_ROW;
        state = (gm_adafactor_state){
            .by_row = gm_optimizer_summary(g, name, "rows", gm_factor_type(&type, attrs.roles, GM_FACTOR_ROW))};
        state.by_column =
            gm_optimizer_summary(g, name, "columns", gm_factor_type(&type, attrs.roles, GM_FACTOR_COLUMN));
    }
    update.gradient = (gm_gradient){.values = gm_make_dense(g, update.weight, update.gradient)};
    update.state[0] = GM_ABSENT;
    gm_update_adafactor(g, update, state, attrs);
}

/* Gives the loss, and each weight after an update, or the sum of its gradients so far. */
static void trace_step(const void *key, gm_graph *g, const gm_val *in) {
    builder b = {.g = g, .key = *(const gm_key *)key, .ids = in[0]};
    gm_pass_of(g)->clock = in[1];
    gm_val loss = trace_loss(&b);
    gm_output(g, "loss", loss);
    gm_gradient gradients[MOST_WEIGHTS];
    gm_backward(g, loss, b.weights, (size_t)b.weight_count, gradients);
    for (int i = 0; i < b.weight_count; i++) {
        gm_val weight = b.weights[i];
        gm_type type = gm_type_of(g, weight);
        if (!gradients[i].values.id) continue;
        if (draw(&b.key, 2)) {
            gm_val sum = gm_declare_cache(g, type);
            gm_blend(g, sum, gm_make_dense(g, weight, gradients[i]), gm_fill(g, GM_BLEND_TYPE, 1));
            gm_output(g, "sum", sum);
            continue;
        }
        gm_gradient gradient = gradients[i].rows.id ? gm_merge_rows(g, type, gradients[i]) : gradients[i];
        gm_output(g, "squares",
                  gm_sum_own_squares(g, gradient.values, gradient.own_rows ? weight : GM_ABSENT, GM_ABSENT));
        gm_update update = {weight, gradient, gm_fill(g, GM_SCALAR(GM_F32), 1), .rates = gm_fill(g, GM_RATES_TYPE, 1)};
        if (draw(&b.key, 2))
            gm_update_sgd(g, update, (gm_sgd_attrs){0});
        else
            descend(&b, gm_format("%d", i).text, update);
        gm_output(g, "weight", weight);
    }
}

static gm_mesh draw_mesh(gm_key *key, gm_rule *rules) {
    static const int sizes[][GM_MESH_AXES] = {{2, 1}, {1, 2}, {3, 1}, {2, 2}, {2, 3}, {3, 2}};
    static const double of_two[] = {0.2, 0.8}, of_three[] = {0.6, 0.1, 0.3};
    gm_mesh mesh = {.rules = {rules, 1 + (size_t)draw(key, MOST_RULES)}};
    memcpy(mesh.sizes, sizes[draw(key, GM_COUNT(sizes))], sizeof mesh.sizes);
    for (size_t i = 0; i < mesh.rules.count; i++)
        rules[i] = (gm_rule){names[draw(key, GM_COUNT(names))], draw(key, 8) ? draw(key, 2) : GM_NO_MESH_AXIS};
    if (draw(key, 2)) rules[0] = (gm_rule){"batch", GM_MESH_DATA};
    if (mesh.sizes[GM_MESH_DATA] > 1 && draw(key, 2)) mesh.shares = mesh.sizes[GM_MESH_DATA] == 2 ? of_two : of_three;
    return mesh;
}

static void check_close(uint64_t model, const char *name, gm_array got, gm_array expected) {
    const float *a = got.data, *b = expected.data;
    int64_t count = gm_elements(&expected.type);
    assert_true(gm_type_equal(&got.type, &expected.type));
    float largest = 1;
    for (int64_t i = 0; i < count; i++) largest = fmaxf(largest, fabsf(b[i]));
    for (int64_t i = 0; i < count; i++)
        if (!(fabsf(a[i] - b[i]) <= 1e-3F * largest))
            fail_msg("model %d: %s %s has %g, not %g", (int)model, name, gm_show_type(&got.type).text, a[i], b[i]);
}

static void check_model(uint64_t model) {
    gm_key key = gm_key_with(0, model);
    gm_rule rules[MOST_RULES];
    thread_mesh many;
    open_thread_mesh(&many, draw_mesh(&key, rules), GM_PRECISION_FP32);
    gm_engine one = open_engine((engine_setup){0});
    gm_pool pool = {0};
    gm_clock clock = gm_clock_at(3, 5);
    gm_type ids = GM_TYPE(GM_I32, {"batch", 1 + draw(&key, 7)}, {"length", 1 + draw(&key, DIVISIBLE)});
    gm_array inputs[] = {random_array(&pool, ids, DIVISIBLE, model), {GM_CLOCK_TYPE, &clock}};
    gm_job job = {trace_step, &key, inputs, GM_COUNT(inputs)};
    gm_error err;
    const gm_plan *plan;
    assert_ok(gm_engine_plan(&one, job, &plan, &err), &err);
    assert_ok(gm_engine_allocate(&one, &err), &err);
    assert_ok(gm_variables_initialize(&one.variables, &err), &err);
    gm_results expected = run_job(&one, job);
    if (run_on_thread_mesh(&many, job, &err) != GM_OK) fail_msg("model %d: %s", (int)model, err.text);
    for (size_t i = 0; i < expected.count; i++)
        check_close(model, expected.names[i], many.results[0].arrays[i], expected.arrays[i]);
    close_engine(&one);
    close_thread_mesh(&many);
    gm_pool_free(&pool);
}

static void test_random_models_train_on_random_meshes_as_on_one_rank(void **state) {
    (void)state;
    const char *asked = getenv("GIMLET_TEST_MODELS");
    uint64_t count = asked ? strtoull(asked, NULL, 10) : USUAL_MODELS;
    for (uint64_t model = 0; model < count; model++) check_model(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_random_models_train_on_random_meshes_as_on_one_rank)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Models of ops drawn at random, on meshes and under rules drawn at random, must train as they do on one rank. This
 * reaches what lies between ops: views, terms, fusion, recomputation and buckets. GIMLET_TEST_MODELS says how many. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/graph/recompute.h"
#include "core/ops/activation/op.h"
#include "core/ops/arithmetic/op.h"
#include "core/ops/attention/op.h"
#include "core/ops/axes/op.h"
#include "core/ops/clip/op.h"
#include "core/ops/cross_entropy/op.h"
#include "core/ops/dense/op.h"
#include "core/ops/dispatch/op.h"
#include "core/ops/elementwise/op.h"
#include "core/ops/embedding/op.h"
#include "core/ops/expert_product/op.h"
#include "core/ops/gradient.h"
#include "core/ops/matmul/op.h"
#include "core/ops/noise/op.h"
#include "core/ops/norm/op.h"
#include "core/ops/transpose/op.h"
#include "core/ops/update/op.h"
#include "tests/support/engines.h"
#include "tests/support/testing.h"
#include "tests/support/thread_mesh.h"

enum { USUAL_MODELS = 300, MOST_LAYERS = 12, MOST_WEIGHTS = 3 * MOST_LAYERS + 2, MOST_RULES = 8, VOCABULARY = 7 };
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

static gm_val attend(builder *b, gm_val x, gm_type type) {
    if (type.rank != 3 || gm_columns(&type) % DIVISIBLE) return x;
    gm_val key = draw(&b->key, 2) ? x : project(b, x, (gm_axis){"mlp", gm_columns(&type) / DIVISIBLE});
    return gm_attend(b->g, x, key, key, (gm_attention_options){.heads = DIVISIBLE, .dropout = 0.2});
}

/* The routes follow from the ids alone, so that no rounding can change them. */
static gm_val experts(builder *b, gm_val x, gm_type type) {
    gm_type ids = gm_type_of(b->g, b->ids), tokens = gm_without_last_axis(&type);
    if (type.rank != 3 || tokens.axes[0].size != ids.axes[0].size || tokens.axes[1].size != ids.axes[1].size) return x;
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
    static layer *const layers[] = {dense,        dense,        dense,         pointwise, pointwise,
                                    join_earlier, join_earlier, along_an_axis, reshape,   along_rows,
                                    product,      attend,       experts};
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

static gm_val trace_loss(builder *b) {
    gm_graph *g = b->g;
    gm_val table = weight_of(b, GM_TYPE(GM_F32, {"vocab", VOCABULARY}, {"embed", DIVISIBLE}));
    gm_val x = trace_body(b, gm_embed(g, table, b->ids));
    gm_type type = gm_type_of(g, x), targets = gm_without_last_axis(&type);
    targets.dtype = GM_I32;
    gm_type ids = gm_type_of(g, b->ids);
    if (gm_type_equal(&targets, &ids) && draw(&b->key, 2)) {
        gm_val logits = project(b, x, (gm_axis){"vocab", VOCABULARY});
        return draw(&b->key, 3) ? gm_cross_entropy(g, logits, b->ids).loss : gm_sum_all(g, gm_pick(g, logits, b->ids));
    }
    return gm_sum_all(g, draw(&b->key, 2) ? gm_activate(g, x, GM_SIGMOID) : x);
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
        gm_output(g, "squares", gm_sum_squares(g, gradient.values, GM_ABSENT));
        gm_update update = {weight, gradient, gm_fill(g, GM_SCALAR(GM_F32), 1), .rates = gm_fill(g, GM_RATES_TYPE, 1)};
        gm_update_sgd(g, update, (gm_sgd_attrs){0});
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

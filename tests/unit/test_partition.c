/* What the partitioner sends, and when. That the results are right is checked for each op by its harness. */
#include <string.h>

#include "core/ops/arithmetic/op.h"
#include "core/ops/cross_entropy/op.h"
#include "core/ops/dense/op.h"
#include "core/ops/embedding/op.h"
#include "core/ops/exchange/op.h"
#include "core/ops/update/op.h"
#include "core/partition/move.h"
#include "core/partition/schedule.h"
#include "tests/support/engines.h"
#include "tests/support/testing.h"
#include "tests/support/thread_mesh.h"

static const gm_rule rules[] = {
    {"batch", GM_MESH_DATA}, {"vocab", GM_MESH_MODEL}, {"mlp", GM_MESH_MODEL}, {"embed", GM_MESH_DATA}};
static const gm_rules whole_embed = {rules, 3}, split_embed = {rules, 4};

/* Moves. Each cut is whole, terms, or one of three axes in equal or in unequal parts. */
enum { CUTS = 8 };

static gm_placement placement_numbered(gm_graph *g, int number) {
    gm_placement placement = {0};
    for (gm_mesh_axis on = 0; on < GM_MESH_AXES; on++, number /= CUTS) {
        int cut = number % CUTS;
        const int64_t *edges = gm_edges_for(&g->variables->cutter, on, "vocab", cut % 2 ? 5 : 6);
        if (cut) placement.on[on] = (gm_cut){cut == 1 ? GM_TERMS : GM_SPLIT, cut / 2 - 1, edges};
    }
    return placement;
}

static bool splits_one_axis_twice(int number) { return number % CUTS > 1 && number % CUTS / 2 == number / CUTS / 2; }

static void trace_moves(const void *context, gm_graph *g, const gm_val *in) {
    gm_type type = gm_type_of(g, in[0]);
    gm_placement from = placement_numbered(g, *(const int *)context), whole = {0};
    gm_holding start = {gm_move(g, &type, (gm_holding){.local = in[0]}, &from), from};
    for (int number = 0; number < CUTS * CUTS; number++) {
        if (splits_one_axis_twice(number)) continue;
        gm_placement to = placement_numbered(g, number);
        gm_output(g, "moved", gm_move(g, &type, (gm_holding){gm_move(g, &type, start, &to), to}, &whole));
    }
}

static void test_a_value_moves_between_any_two_placements(void **state) {
    (void)state;
    gm_pool pool = {0};
    gm_array x = random_array(&pool, GM_TYPE(GM_F32, {"a", 30}, {"b", 30}, {"c", 30}), 0, 1);
    for (int from = 0; from < CUTS * CUTS; from++) {
        if (splits_one_axis_twice(from)) continue;
        thread_mesh m;
        gm_error err;
        open_thread_mesh(&m, (gm_mesh){.sizes = {2, 3}}, GM_PRECISION_FP32);
        for (int rank = 0; rank < m.size; rank++) m.engines[rank].partition = gm_schedule_exchanges;
        assert_ok(run_on_thread_mesh(&m, (gm_job){trace_moves, &from, &x, 1}, &err), &err);
        for (size_t i = 0; i < m.results[0].count; i++)
            assert_int_equal(memcmp(m.results[0].arrays[i].data, x.data, (size_t)gm_bytes(&x.type)), 0);
        close_thread_mesh(&m);
    }
    gm_pool_free(&pool);
}

/* A step of a language model without attention. Each weight of a layer is 4 MiB. */
enum { LAYERS = 6, WIDTH = 512, HIDDEN = 2048, VOCABULARY = 1001, BATCH = 8, LAYER_BYTES = 8 * WIDTH * HIDDEN };

static void trace_step(const void *accumulates, gm_graph *g, const gm_val *in) {
    gm_axis embed = {"embed", WIDTH}, mlp = {"mlp", HIDDEN}, vocab = {"vocab", VOCABULARY};
    gm_val weights[2 * LAYERS + 1] = {gm_declare(g, "tokens", GM_TYPE(GM_F32, vocab, embed), GM_ZEROS)};
    gm_val x = gm_embed(g, weights[0], in[0]);
    for (int i = 1; i <= 2 * LAYERS; i += 2) {
        weights[i] = gm_declare(g, gm_format("up %d", i).text, GM_TYPE(GM_F32, embed, mlp), GM_ZEROS);
        weights[i + 1] = gm_declare(g, gm_format("down %d", i).text, GM_TYPE(GM_F32, mlp, embed), GM_ZEROS);
        gm_val hidden = gm_activate(g, gm_dense(g, x, weights[i], GM_ABSENT), GM_RELU);
        x = gm_add(g, x, gm_dense(g, hidden, weights[i + 1], GM_ABSENT));
    }
    gm_val loss = gm_cross_entropy(g, gm_dense_transposed(g, x, weights[0], GM_ABSENT), in[0]).loss;
    gm_gradient gradients[GM_COUNT(weights)];
    gm_backward(g, loss, weights, GM_COUNT(weights), gradients);
    for (size_t i = 0; i < GM_COUNT(weights); i++) {
        gm_update update = {weights[i], gradients[i], gm_fill(g, GM_SCALAR(GM_F32), 1),
                            .rates = gm_fill(g, GM_RATES_TYPE, 1)};
        if (accumulates) {
            gm_blend(g, gm_declare_cache(g, gm_type_of(g, weights[i])), gradients[i].values,
                     gm_fill(g, GM_BLEND_TYPE, 1));
        } else {
            gm_update_sgd(g, update, (gm_sgd_attrs){0});
        }
    }
}

typedef struct {
    int64_t transfers[GM_ALL_TO_ALL + 1], bytes[GM_ALL_TO_ALL + 1]; /* Of the larger end, by collective. */
    int buckets, products_after_first_reduction;
    int64_t arena_bytes;
} traffic;

static traffic traffic_of(gm_mesh shape, bool accumulates) {
    thread_mesh m;
    open_thread_mesh(&m, shape, GM_PRECISION_FP32);
    gm_array ids = {GM_TYPE(GM_I32, {"batch", BATCH}), NULL};
    const gm_plan *plan;
    gm_error err;
    assert_ok(gm_engine_plan(m.engines, (gm_job){trace_step, accumulates ? &m : NULL, &ids, 1}, &plan, &err), &err);
    traffic t = {.arena_bytes = plan->arena_bytes};
    for (const gm_call *call = plan->calls; call < plan->calls + plan->count; call++) {
        t.products_after_first_reduction += call->op == &gm_op_dense_back && t.transfers[GM_ALL_REDUCE];
        if (call->op != &gm_op_start_exchange) continue;
        const gm_transfer *transfer = ((const gm_exchange_attrs *)call->attrs)->transfer;
        t.transfers[transfer->collective]++;
        t.bytes[transfer->collective] += GM_MAX(gm_bytes(call->in[0].type), gm_bytes(call->out[0].type));
        t.buckets += transfer->closes_bucket;
    }
    close_thread_mesh(&m);
    return t;
}

static const int64_t all_weight_bytes = (int64_t)LAYERS * LAYER_BYTES + 4L * VOCABULARY * WIDTH;

static void test_gradients_are_reduced_once_in_buckets_during_the_backward_pass(void **state) {
    (void)state;
    traffic t = traffic_of((gm_mesh){.sizes = {4, 1}, .rules = whole_embed}, false);
    assert_int_equal(t.bytes[GM_ALL_REDUCE], all_weight_bytes);
    assert_int_equal(t.transfers[GM_ALL_GATHER] + t.transfers[GM_ALL_TO_ALL] + t.transfers[GM_REDUCE_SCATTER], 0);
    assert_int_equal(t.buckets, LAYERS + 1);
    assert_int_equal(t.products_after_first_reduction, 2 * LAYERS - 2);
    assert_true(t.arena_bytes < all_weight_bytes + LAYER_BYTES); /* In place. */
}

static void test_accumulating_sends_nothing(void **state) {
    (void)state;
    assert_int_equal(traffic_of((gm_mesh){.sizes = {4, 1}, .rules = whole_embed}, true).buckets, 0);
}

static void test_tensor_parallelism_sends_neither_weights_nor_logits(void **state) {
    (void)state;
    traffic t = traffic_of((gm_mesh){.sizes = {1, 4}, .rules = whole_embed}, false);
    assert_int_equal(t.bytes[GM_ALL_REDUCE], (2 * LAYERS + 2) * 4 * BATCH * WIDTH);
    assert_int_equal(t.bytes[GM_ALL_GATHER], sizeof(gm_logit_digest) * 4 * BATCH);
    assert_int_equal(t.transfers[GM_ALL_TO_ALL] + t.transfers[GM_REDUCE_SCATTER], 0);
}

static void test_full_sharding_never_holds_all_weights_or_gradients(void **state) {
    (void)state;
    traffic t = traffic_of((gm_mesh){.sizes = {8, 1}, .rules = split_embed}, false);
    assert_int_equal(t.bytes[GM_REDUCE_SCATTER], all_weight_bytes);
    assert_int_equal(t.bytes[GM_ALL_GATHER], 2 * all_weight_bytes);
    assert_int_equal(t.transfers[GM_ALL_REDUCE], 0);
    assert_true(t.arena_bytes < all_weight_bytes);
}

static void trace_parameters(const void *context, gm_graph *g, const gm_val *in) {
    (void)context, (void)in;
    gm_type type = GM_TYPE(GM_F32, {"layers", 3}, {"embed", 62}, {"vocab", 101});
    gm_output(g, "normal", gm_declare(g, "normal", type, (gm_init){GM_INIT_NORMAL, 1}));
    gm_output(g, "uniform",
              gm_declare(g, "uniform", GM_TYPE(GM_F32, {"vocab", 9001}, {"embed", 2}), (gm_init){GM_INIT_UNIFORM, 1}));
}

static void test_initial_weights_do_not_depend_on_the_mesh(void **state) {
    (void)state;
    thread_mesh one, many;
    gm_error err;
    open_thread_mesh(&one, (gm_mesh){.sizes = {1, 1}}, GM_PRECISION_FP32);
    open_thread_mesh(&many, (gm_mesh){.sizes = {2, 3}, .rules = split_embed}, GM_PRECISION_FP32);
    assert_ok(run_on_thread_mesh(&one, (gm_job){.trace = trace_parameters}, &err), &err);
    assert_ok(run_on_thread_mesh(&many, (gm_job){.trace = trace_parameters}, &err), &err);
    assert_int_equal(gm_elements(&many.engines[0].variables.all.items[0]->tensor.part), 3 * 31 * 33);
    for (size_t i = 0; i < one.results[0].count; i++) {
        gm_array expected = one.results[0].arrays[i];
        assert_memory_equal(many.results[0].arrays[i].data, expected.data, (size_t)gm_bytes(&expected.type));
    }
    close_thread_mesh(&one);
    close_thread_mesh(&many);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_value_moves_between_any_two_placements),
        cmocka_unit_test(test_gradients_are_reduced_once_in_buckets_during_the_backward_pass),
        cmocka_unit_test(test_accumulating_sends_nothing),
        cmocka_unit_test(test_tensor_parallelism_sends_neither_weights_nor_logits),
        cmocka_unit_test(test_full_sharding_never_holds_all_weights_or_gradients),
        cmocka_unit_test(test_initial_weights_do_not_depend_on_the_mesh),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

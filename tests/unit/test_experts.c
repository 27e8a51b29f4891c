/* Routing against worked examples, and what a mesh makes of the experts' labels. */
#include <string.h>

#include "core/ops/axes/op.h"
#include "core/ops/dispatch/op.h"
#include "core/ops/exchange/op.h"
#include "core/ops/expert_product/op.h"
#include "core/ops/gradient.h"
#include "core/ops/route/scalar.h"
#include "core/parallel/links.h"
#include "models/layers/balance.h"
#include "tests/support/engines.h"
#include "tests/support/testing.h"
#include "tests/support/thread_mesh.h"

typedef struct {
    gm_route_attrs attrs;
    int64_t tokens, experts;
    float *logits, *mask;
    bool priority;
} example;

static void trace_routing(const void *context, gm_graph *g, const gm_val *in) {
    const example *e = context;
    gm_val gates = e->priority ? gm_softmax_of(g, in[0], false) : GM_ABSENT;
    gm_routes routes = gm_route(g, in[0], gates, e->mask ? in[1] : GM_ABSENT, e->attrs);
    gm_output(g, "places", routes.places);
    gm_output(g, "filled", routes.filled);
}

/* For each token a word with its slot at each expert, x for a dropped choice, and . for none; then the filled slots. */
static gm_label routed(example e) {
    gm_engine engine = open_engine((engine_setup){.cuda = testing_cuda()});
    gm_array inputs[] = {{GM_TYPE(GM_F32, {"batch", 1}, {"length", e.tokens}, {"route", e.experts}), e.logits},
                         {GM_TYPE(GM_F32, {"batch", 1}, {"length", e.tokens}), e.mask}};
    gm_results results = run_job(&engine, (gm_job){trace_routing, &e, inputs, e.mask ? 2 : 1});
    const int32_t *places = results.arrays[0].data;
    gm_label text = {{0}};
    for (int64_t i = 0; i < e.tokens * e.experts; i++)
        text =
            gm_format("%s%c%s", text.text, ".x0123456789"[places[i] - GM_NOT_CHOSEN], (i + 1) % e.experts ? "" : " ");
    for (int64_t i = 0; i < e.experts; i++) text = gm_format("%s=%g", text.text, ((float *)results.arrays[1].data)[i]);
    close_engine(&engine);
    return text;
}

static void test_first_choices_go_before_second_ones(void **state) {
    (void)state;
    float logits[] = {2, 1, 0, 2, 1, 0, 2, 0, 1, 2, 1, 0, 1, 2, 0};
    assert_string_equal(routed((example){{.k = 2, .capacity = 3}, 5, 3, .logits = logits}).text,
                        "01. 12. 2.0 xx. x0. =3=3=1");
}

static void test_a_third_choice_counts_both_earlier_ones(void **state) {
    (void)state;
    float logits[] = {3, 2, 1, 0, 1, 3, 2, 0, 2, 1, 3, 0, 3, 0, 1, 2};
    assert_string_equal(routed((example){{.k = 3, .capacity = 4}, 4, 4, .logits = logits}).text,
                        "012. 301. 220. 1.30 =4=3=4=1");
    assert_string_equal(routed((example){{.k = 3, .capacity = 2}, 4, 4, .logits = logits}).text,
                        "01x. x01. xx0. 1.x0 =2=2=2=1");
}

static void test_batch_priority_serves_the_surest_first_at_every_rank(void **state) {
    (void)state;
    float logits[] = {1, 0, -9, 3, 0, -9, 2, 0, -9};
    example e = {{.k = 2, .capacity = 2}, 3, 3, .logits = logits};
    assert_string_equal(routed(e).text, "00. 11. xx. =2=2=0");
    e.priority = true;
    assert_string_equal(routed(e).text, "xx. 00. 11. =2=2=0");
}

static void test_padding_takes_no_slot_and_earns_none(void **state) {
    (void)state;
    float logits[] = {1, 0, 1, 0, 1, 0, 1, 0, 1, 0, 1, 0}, mask[] = {0, 1, 0, 1, 1, 1};
    example e = {{.k = 1, .multiple = 1, .factor = 1}, 6, 2, .logits = logits, .mask = mask};
    assert_string_equal(routed(e).text, ".. 0. .. 1. x. x. =2=0");
}

static void test_logits_that_are_not_numbers_still_choose_distinct_experts(void **state) {
    (void)state;
    float logits[] = {NAN, NAN, NAN, -INFINITY, -INFINITY, INFINITY};
    assert_string_equal(routed((example){{.k = 2, .capacity = 2}, 2, 3, .logits = logits}).text, "00. 1.0 =2=1=1");
}

static void test_capacities_of_the_published_models(void **state) {
    (void)state;
    assert_int_equal(gm_capacity_for((gm_route_attrs){2, 0, 1, 1.25}, 128, 16), 20);
    assert_int_equal(gm_capacity_for((gm_route_attrs){1, 0, 1, 1.25}, 128, 16), 10);
    assert_int_equal(gm_capacity_for((gm_route_attrs){1, 0, 1, 1.25}, 64, 16), 5);
    assert_int_equal(gm_capacity_for((gm_route_attrs){2, 0, 4, 1.25}, 392, 8), 124);
    assert_int_equal(gm_capacity_for((gm_route_attrs){2, 0, 4, 1.25}, 288, 8), 92);
    assert_int_equal(gm_capacity_for((gm_route_attrs){1, 0, 1, 1.1}, 100, 10), 11);
}

static void trace_variation(const void *context, gm_graph *g, const gm_val *in) {
    (void)context;
    gm_output(g, "variation", gm_squared_variation(g, in[0]));
}

static void test_the_squared_coefficient_of_variation(void **state) {
    (void)state;
    gm_engine engine = open_engine((engine_setup){0});
    gm_array x = {GM_TYPE(GM_F32, {"batch", 3}, {"route", 2}), (float[]){3, 1, 5, 5, 0, 0}};
    const float *got = run_job(&engine, (gm_job){trace_variation, NULL, &x, 1}).arrays[0].data;
    assert_true(got[0] == 0.25F && got[1] == 0 && got[2] == 0);
    close_engine(&engine);
}

enum { GROUPS = 8, TOKENS = 10, EXPERTS = 4, SLOTS = 3, WIDTH = 5, HIDDEN = 14 };

/* Inputs: tokens, and gates. */
static void trace_experts(const void *context, gm_graph *g, const gm_val *in) {
    (void)context;
    gm_axis experts = {"expert", EXPERTS}, width = {"embed", WIDTH}, hidden = {"mlp", HIDDEN};
    gm_val sources[] = {gm_declare(g, "up", GM_TYPE(GM_F32, experts, width, hidden), GM_ONES),
                        gm_declare(g, "down", GM_TYPE(GM_F32, experts, hidden, width), GM_ONES), in[0]};
    gm_routes routes = gm_route(g, in[1], GM_ABSENT, GM_ABSENT, (gm_route_attrs){.k = 2, .capacity = SLOTS});
    gm_val slots = gm_expert_product(g, gm_dispatch(g, in[0], &routes), &routes, sources[0], GM_ABSENT, GM_RELU);
    slots = gm_expert_product(g, slots, &routes, sources[1], GM_ABSENT, GM_IDENTITY);
    gm_gradient gradients[GM_COUNT(sources)];
    gm_val loss = gm_sum_all(g, gm_combine_slots(g, slots, &routes, in[1]));
    gm_output(g, "loss", loss);
    gm_backward(g, loss, sources, GM_COUNT(sources), gradients);
    for (size_t i = 0; i < GM_COUNT(sources); i++) gm_output(g, "sum", gm_sum_all(g, gradients[i].values));
}

/* The collectives of rank 0 but those of single numbers, with the elements that each takes from it. */
static gm_label collectives(gm_mesh_axis on) {
    const gm_rule rules[] = {{"batch", GM_MESH_DATA}, {"expert", on}};
    gm_mesh shape = {.sizes = {1, 1}, .rules = {rules, 2}};
    shape.sizes[on] = 2;
    thread_mesh m;
    open_thread_mesh(&m, shape, GM_PRECISION_FP32);
    gm_array inputs[] = {{.type = GM_TYPE(GM_F32, {"batch", GROUPS}, {"length", TOKENS}, {"embed", WIDTH})},
                         {.type = GM_TYPE(GM_F32, {"batch", GROUPS}, {"length", TOKENS}, {"route", EXPERTS})}};
    gm_error err;
    const gm_plan *plan;
    assert_ok(gm_engine_plan(&m.engines[0], (gm_job){trace_experts, NULL, inputs, 2}, &plan, &err), &err);
    assert_int_equal(count_calls(plan, "multiply"), 0); /* It would work on empty slots. */
    gm_label text = {{0}};
    for (const gm_call *call = plan->calls; call < plan->calls + plan->count; call++) {
        if (call->op != &gm_op_start_exchange) continue;
        const gm_transfer *t = ((const gm_exchange_attrs *)call->attrs)->transfer;
        const char *name = t->collective == GM_ALL_TO_ALL ? "trade" : t->collective == GM_ALL_REDUCE ? "sum" : "other";
        if (t->count > 1) text = gm_format("%s%s %d;", text.text, name, (int)t->count);
    }
    close_thread_mesh(&m);
    return text;
}

/* A rank has 240 numbers in slots, 16 counts of them, and 140 of each weight. */
static void test_slots_travel_and_weights_never_do(void **state) {
    (void)state;
    assert_string_equal(collectives(GM_MESH_DATA).text, "trade 240;trade 16;trade 240;trade 240;trade 240;");
    assert_null(strstr(collectives(GM_MESH_MODEL).text, "trade"));
    assert_null(strstr(collectives(GM_MESH_MODEL).text, "other"));
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_first_choices_go_before_second_ones),
                                       cmocka_unit_test(test_a_third_choice_counts_both_earlier_ones),
                                       cmocka_unit_test(test_batch_priority_serves_the_surest_first_at_every_rank),
                                       cmocka_unit_test(test_padding_takes_no_slot_and_earns_none),
                                       cmocka_unit_test(test_logits_that_are_not_numbers_still_choose_distinct_experts),
                                       cmocka_unit_test(test_capacities_of_the_published_models),
                                       cmocka_unit_test(test_the_squared_coefficient_of_variation),
                                       cmocka_unit_test(test_slots_travel_and_weights_never_do)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

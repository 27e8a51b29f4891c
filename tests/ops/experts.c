/* Routing takes its logits from ids, so that finite differences cannot change a choice, and ties are many. */
#include "core/ops/arithmetic/op.h"
#include "core/ops/axes/op.h"
#include "core/ops/dispatch/op.h"
#include "core/ops/elementwise/op.h"
#include "core/ops/expert_product/op.h"
#include "core/ops/noise/op.h"
#include "core/ops/unpadded/op.h"
#include "tests/ops/cases.h"

enum { K = 3, PRIORITY = 4, PADDED = 8, ROOMY = 16 };

#define GROUPS(dtype, groups, tokens, experts) GM_TYPE(dtype, {"batch", groups}, {"length", tokens}, {"route", experts})

static gm_routes route_by_ids(const op_case *c, gm_graph *g, gm_val ids) {
    gm_val logits = gm_to_real(g, ids), mask = GM_ABSENT;
    if (c->option & PADDED) {
        gm_type type = gm_type_of(g, logits);
        gm_val first = gm_affine(g, gm_slice(g, logits, (gm_slice_attrs){2, 0, 1}), 1, 1);
        mask = gm_reshape(g, gm_map(g, first, (gm_map_attrs){GM_MAP_CLAMP, 0, 1}), gm_without_last_axis(&type));
    }
    gm_route_attrs attrs = {.k = c->option & K, .multiple = 1, .factor = c->option & ROOMY ? 2.5 : 0.9};
    return gm_route(g, logits, c->option & PRIORITY ? logits : GM_ABSENT, mask, attrs);
}

static gm_val as_rows(gm_graph *g, gm_val x) {
    gm_type type = gm_type_of(g, x);
    gm_type rows = GM_TYPE(GM_F32, type.axes[0], {"all", gm_elements(&type) / type.axes[0].size});
    return gm_reshape(g, type.dtype == GM_I32 ? gm_to_real(g, x) : x, rows);
}

static gm_val route(const op_case *c, gm_graph *g, const gm_val *in) {
    gm_routes r = route_by_ids(c, g, in[0]);
    return gm_concat(g, gm_concat(g, as_rows(g, r.places), as_rows(g, r.tokens), 1),
                     gm_concat(g, r.filled, as_rows(g, r.last_choice), 1), 1);
}

OP_TEST(test_route) {
    for (int option = 1; option < ROOMY; option++)
        if (option & K) CHECK(route, INPUTS(GROUPS(GM_I32, 3, 37, 5)), .ids = 4, .option = option, .no_gradient = true);
    CHECK(route, INPUTS(GROUPS(GM_I32, 1, 1, 1)), .ids = 2, .option = 1, .no_gradient = true);
    CHECK(route, INPUTS(GROUPS(GM_I32, 6, 301, 7)), .ids = 50, .option = 2 | PRIORITY | PADDED, .no_gradient = true);
}

/* Inputs: ids, tokens, gates, two weights, and perhaps a bias for both. */
static gm_val experts(const op_case *c, gm_graph *g, const gm_val *in) {
    gm_routes routes = route_by_ids(c, g, in[0]);
    gm_val bias = c->count > 5 ? in[5] : GM_ABSENT;
    gm_type up = gm_type_of(g, in[3]);
    bool square = up.axes[1].size == up.axes[2].size;
    gm_val slots = gm_expert_product(g, gm_dispatch(g, in[1], &routes), &routes, in[3], bias, GM_GELU);
    slots = gm_expert_product(g, slots, &routes, in[4], square ? bias : GM_ABSENT, GM_IDENTITY);
    return gm_combine_slots(g, slots, &routes, in[2]);
}

#define EXPERTS(groups, tokens, experts, width, hidden)                                                                \
    GROUPS(GM_I32, groups, tokens, experts), SEQUENCES(groups, tokens, width),                                         \
        GROUPS(GM_F32, groups, tokens, experts),                                                                       \
        GM_TYPE(GM_F32, {"expert", experts}, {"embed", width}, {"mlp", hidden}),                                       \
        GM_TYPE(GM_F32, {"expert", experts}, {"mlp", hidden}, {"embed", width})
#define BIAS(experts, hidden) GM_TYPE(GM_F32, {"expert", experts}, {"mlp", hidden})

OP_TEST(test_experts) {
    CHECK(experts, INPUTS(EXPERTS(2, 5, 3, 7, 9)), .ids = 5, .option = 2);
    CHECK(experts, INPUTS(EXPERTS(4, 6, 4, 8, 8), BIAS(4, 8)), .ids = 4, .option = 3 | PADDED | PRIORITY);
    CHECK(experts, INPUTS(EXPERTS(1, 3, 6, 5, 3), BIAS(6, 3)), .ids = 5, .option = 1 | ROOMY); /* Idle experts. */
    CHECK(experts, INPUTS(EXPERTS(5, 41, 2, 35, 151), BIAS(2, 151)), .ids = 9, .option = 2 | ROOMY);
}

OP_TEST(test_experts_in_16_bits) {
    for (gm_precision precision = GM_PRECISION_BF16; precision <= GM_PRECISION_FP16; precision++)
        CHECK(experts, INPUTS(EXPERTS(2, 5, 3, 7, 9), BIAS(3, 9)), .ids = 5, .option = 2, .precision = precision);
}

static gm_val noise(const op_case *c, gm_graph *g, const gm_val *in) {
    (void)c;
    return gm_add_noise(g, in[0], 0.5);
}

OP_TEST(test_noise) {
    CHECK(noise, INPUTS(SEQUENCES(2, 3, 7)));
    CHECK(noise, INPUTS(SEQUENCES(9, 37, 16)));
}

static gm_val unpadded(const op_case *c, gm_graph *g, const gm_val *in) {
    (void)c;
    return gm_unpadded(g, in[0]);
}

OP_TEST(test_unpadded) { CHECK(unpadded, INPUTS(IDS(37, 5)), .ids = 1, .no_gradient = true); }

#include "core/ops/arithmetic/op.h"
#include "core/ops/elementwise/op.h"
#include "tests/ops/cases.h"

static gm_val map(const op_case *c, gm_graph *g, const gm_val *in) {
    bool positive = c->option >= GM_MAP_LOG && c->option <= GM_MAP_POWER;
    gm_val x = positive ? gm_affine(g, in[0], 1, 1.5) : in[0];
    /* No input lies near the lower bound of the clamp, and none passes the upper one. */
    return gm_map(g, x, (gm_map_attrs){c->option, c->option == GM_MAP_CLAMP ? 0.01F : -1.5F, 2});
}

static gm_val without_gradients(const op_case *c, gm_graph *g, const gm_val *in) {
    (void)c;
    return gm_add(g, gm_add(g, gm_stop_gradient(g, in[0]), in[0]), gm_to_real(g, in[1]));
}

static gm_val broadcast(const op_case *c, gm_graph *g, const gm_val *in) {
    return gm_broadcast(g, in[0], c->option, gm_affine(g, in[1], 1, 2));
}

OP_TEST(test_elementwise) {
    for (int function = GM_MAP_AFFINE; function <= GM_MAP_NORMAL_CDF; function++)
        CHECK(map, INPUTS(MATRIX(3, 19)), .option = function);
    CHECK(map, INPUTS(MATRIX(101, 231)), .option = GM_MAP_EXP);
    CHECK(without_gradients, INPUTS(MATRIX(3, 7), IDS(3, 7)), .ids = 9, .no_gradient = true);
    for (int how = GM_PLUS; how <= GM_OVER; how++) {
        CHECK(broadcast, INPUTS(SEQUENCES(2, 3, 19), VECTOR(19)), .option = how);
        CHECK(broadcast, INPUTS(SEQUENCES(2, 1, 5), MATRIX(3, 1)), .option = how);
        CHECK(broadcast, INPUTS(GM_SCALAR(GM_F32), MATRIX(3, 7)), .option = how);
    }
    CHECK(broadcast, INPUTS(MATRIX(3, 7), MATRIX(3, 7)), .option = GM_OVER);
    CHECK(broadcast, INPUTS(SEQUENCES(5, 41, 301), VECTOR(301)), .option = GM_TIMES);
}

#include "core/ops/activation/op.h"
#include "core/ops/arithmetic/op.h"
#include "tests/ops/cases.h"

static gm_val activation(const op_case *c, gm_graph *g, const gm_val *in) {
    return gm_activate(g, gm_multiply(g, in[0], gm_fill(g, c->inputs[0], 4)), c->option);
}

OP_TEST(test_activations) {
    for (int kind = 0; gm_activation_names[kind]; kind++) CHECK(activation, INPUTS(MATRIX(3, 19)), .option = kind);
    CHECK(activation, INPUTS(MATRIX(101, 131)), .option = GM_GELU);
}

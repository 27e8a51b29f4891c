#include "core/ops/arithmetic/op.h"
#include "tests/ops/cases.h"

static gm_val arithmetic(const op_case *c, gm_graph *g, const gm_val *in) {
    gm_val sum = gm_add(g, in[0], in[1]); /* Read three times, and twice by one node. */
    return gm_add(g, gm_multiply(g, gm_multiply(g, sum, sum), in[0]), gm_multiply(g, sum, gm_fill(g, c->inputs[0], 3)));
}

OP_TEST(test_arithmetic) {
    CHECK(arithmetic, INPUTS(MATRIX(3, 7), MATRIX(3, 7)));
    CHECK(arithmetic, INPUTS(MATRIX(131, 401), MATRIX(131, 401)));
}

/* Two cross layers, whose gradients meet in the first input. */
static gm_val multiply_add(const op_case *c, gm_graph *g, const gm_val *in) {
    (void)c;
    return gm_multiply_add(g, in[0], in[2], gm_multiply_add(g, in[0], in[1], in[0]));
}

OP_TEST(test_multiply_add) {
    CHECK(multiply_add, INPUTS(MATRIX(3, 5), MATRIX(3, 5), MATRIX(3, 5)));
    CHECK(multiply_add, INPUTS(MATRIX(331, 167), MATRIX(331, 167), MATRIX(331, 167)));
}

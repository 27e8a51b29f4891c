#include "core/ops/arithmetic/op.h"
#include "core/ops/cross_entropy/op.h"
#include "tests/ops/cases.h"

static gm_val cross_entropy(const op_case *c, gm_graph *g, const gm_val *in) {
    gm_cross_entropy_sums sums = gm_cross_entropy(g, in[0], in[1]);
    return c->no_gradient ? gm_add(g, sums.loss, gm_multiply(g, sums.count, sums.correct)) : sums.loss;
}

OP_TEST(test_cross_entropy) {
    CHECK(cross_entropy, INPUTS(SEQUENCES(2, 4, 3), IDS(2, 4)), .ids = 3);
    CHECK(cross_entropy, INPUTS(SEQUENCES(2, 3, 37), IDS(2, 3)), .ids = 37);
    CHECK(cross_entropy, INPUTS(SEQUENCES(1, 3, 1301), IDS(1, 3)), .ids = 1301);
    CHECK(cross_entropy, INPUTS(SEQUENCES(41, 23, 19), IDS(41, 23)), .ids = 19);
    CHECK(cross_entropy, INPUTS(SEQUENCES(41, 23, 5), IDS(41, 23)), .ids = 5, .no_gradient = true);
}

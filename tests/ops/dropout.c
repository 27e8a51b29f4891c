#include "core/ops/dropout/op.h"
#include "tests/ops/cases.h"

static gm_val dropout(const op_case *c, gm_graph *g, const gm_val *in) {
    (void)c;
    return gm_dropout(g, in[0], 0.3);
}

OP_TEST(test_dropout) {
    CHECK(dropout, INPUTS(MATRIX(2, 9)));
    CHECK(dropout, INPUTS(SEQUENCES(5, 41, 131)));
}

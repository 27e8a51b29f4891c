#include "core/ops/matmul/op.h"
#include "tests/ops/cases.h"

/* With one input, its square. */
static gm_val matmul(const op_case *c, gm_graph *g, const gm_val *in) { return gm_matmul(g, in[0], in[c->count - 1]); }

OP_TEST(test_matmul) {
    CHECK(matmul, INPUTS(MATRIX(3, 7), MATRIX(7, 19)));
    CHECK(matmul, INPUTS(SEQUENCES(2, 3, 7), SEQUENCES(2, 7, 5)));
    CHECK(matmul, INPUTS(SEQUENCES(3, 6, 6)));
    CHECK(matmul, INPUTS(SEQUENCES(7, 37, 45), SEQUENCES(7, 45, 51)));
    CHECK(matmul, INPUTS(SEQUENCES(2, 99, 67), SEQUENCES(2, 67, 131)));
    for (gm_precision precision = GM_PRECISION_BF16; precision <= GM_PRECISION_FP16; precision++)
        CHECK(matmul, INPUTS(SEQUENCES(2, 3, 7), SEQUENCES(2, 7, 5)), .precision = precision);
}

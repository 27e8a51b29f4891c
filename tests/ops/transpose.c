#include "core/ops/transpose/op.h"
#include "tests/ops/cases.h"

static gm_val transpose(const op_case *c, gm_graph *g, const gm_val *in) {
    return gm_transpose(g, in[0], c->option / 10, c->option % 10);
}

OP_TEST(test_transpose) {
    gm_type four = GM_TYPE(GM_F32, {"batch", 2}, {"length", 3}, {"heads", 19}, {"embed", 5});
    for (int first = 0; first < 4; first++)
        for (int second = 0; second < first; second++) CHECK(transpose, INPUTS(four), .option = 10 * first + second);
    CHECK(transpose, INPUTS(SEQUENCES(7, 49, 131)), .option = 12);
}

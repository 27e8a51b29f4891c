#include "core/ops/axes/op.h"
#include "core/ops/elementwise/op.h"
#include "tests/ops/cases.h"

static gm_val sum(const op_case *c, gm_graph *g, const gm_val *in) {
    return c->option < 0 ? gm_sum_all(g, in[0]) : gm_sum_along(g, in[0], c->option);
}

static gm_val softmax(const op_case *c, gm_graph *g, const gm_val *in) {
    return gm_softmax_of(g, gm_affine(g, in[0], 3, 0), c->option);
}

static gm_val slices(const op_case *c, gm_graph *g, const gm_val *in) {
    gm_val joined = gm_concat(g, in[0], in[1], c->option);
    return gm_slice(g, joined, (gm_slice_attrs){c->option, 1, gm_type_of(g, joined).axes[c->option].size - 2});
}

static gm_val pick_and_spread(const op_case *c, gm_graph *g, const gm_val *in) {
    return gm_spread(g, gm_pick(g, in[0], in[1]), in[1], (gm_axis){"classes", c->ids + 2});
}

OP_TEST(test_axes) {
    for (int axis = -1; axis < 3; axis++) CHECK(sum, INPUTS(SEQUENCES(2, 3, 19)), .option = axis);
    for (int axis = 0; axis < 3; axis++) CHECK(sum, INPUTS(SEQUENCES(7, 29, 301)), .option = axis);
    CHECK(sum, INPUTS(MATRIX(300, 131)), .option = 0);
    for (int logarithm = 0; logarithm < 2; logarithm++) {
        CHECK(softmax, INPUTS(SEQUENCES(2, 3, 7)), .option = logarithm);
        CHECK(softmax, INPUTS(MATRIX(67, 301)), .option = logarithm);
    }
    CHECK(slices, INPUTS(SEQUENCES(2, 3, 5), SEQUENCES(3, 3, 5)), .option = 0);
    CHECK(slices, INPUTS(SEQUENCES(2, 3, 5), SEQUENCES(2, 4, 5)), .option = 1);
    CHECK(slices, INPUTS(SEQUENCES(9, 37, 131), SEQUENCES(9, 37, 6)), .option = 2);
    CHECK(pick_and_spread, INPUTS(SEQUENCES(2, 4, 3), IDS(2, 4)), .ids = 4);
    CHECK(pick_and_spread, INPUTS(SEQUENCES(41, 23, 67), IDS(41, 23)), .ids = 67, .no_gradient = true);
}

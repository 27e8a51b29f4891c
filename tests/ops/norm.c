#include "core/ops/arithmetic/op.h"
#include "core/ops/norm/op.h"
#include "tests/ops/cases.h"

enum { ADDED = 1, UNCENTERED = 2 };

static gm_val norm(const op_case *c, gm_graph *g, const gm_val *in) {
    gm_val y = gm_normalize(g, in[0], in[1], c->count > 2 ? in[2] : GM_ABSENT,
                            (gm_norm_attrs){1e-5F, !(c->option & UNCENTERED)});
    return c->option & ADDED ? gm_add(g, in[0], y) : y;
}

OP_TEST(test_norm) {
    CHECK(norm, INPUTS(MATRIX(3, 11), VECTOR(11), VECTOR(11)));
    CHECK(norm, INPUTS(SEQUENCES(2, 3, 37), VECTOR(37)), .option = ADDED);
    CHECK(norm, INPUTS(MATRIX(5, 12), VECTOR(12)), .option = UNCENTERED);
    CHECK(norm, INPUTS(MATRIX(2, 1100), VECTOR(1100), VECTOR(1100)));
    CHECK(norm, INPUTS(MATRIX(211, 83), VECTOR(83), VECTOR(83)), .option = ADDED);
}

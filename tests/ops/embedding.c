#include "core/ops/arithmetic/op.h"
#include "core/ops/dense/op.h"
#include "core/ops/embedding/op.h"
#include "tests/ops/cases.h"

enum { ONCE, WITH_POSITIONS, TIED };

static gm_val embed(const op_case *c, gm_graph *g, const gm_val *in) {
    gm_val y = gm_embed(g, in[0], in[1]);
    if (c->option == WITH_POSITIONS) y = gm_multiply(g, y, gm_embed(g, in[0], gm_positions(g, in[1], GM_ABSENT)));
    return c->option == TIED ? gm_dense_transposed(g, y, in[0], GM_ABSENT) : y;
}

OP_TEST(test_embedding) {
    for (int option = ONCE; option <= TIED; option++)
        CHECK(embed, INPUTS(MATRIX(5, 4), IDS(3, 4)), .ids = 5, .option = option);
    CHECK(embed, INPUTS(MATRIX(12, 2), IDS(2, 3)), .ids = 14); /* Fewer ids than rows, and some past the end. */
    CHECK(embed, INPUTS(MATRIX(701, 75), IDS(23, 41)), .ids = 701);
}

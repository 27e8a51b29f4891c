#include "core/ops/activation/op.h"
#include "core/ops/arithmetic/op.h"
#include "core/ops/dense/op.h"
#include "core/ops/dropout/op.h"
#include "tests/ops/cases.h"

enum { TRANSPOSED = 1, ACTIVATED = 2, DROPPED = 4, ADDED = 8, PREDICTING = 16 };

static gm_val dense(const op_case *c, gm_graph *g, const gm_val *in) {
    gm_pass_of(g)->predicting = c->option & PREDICTING;
    gm_val y =
        (c->option & TRANSPOSED ? gm_dense_transposed : gm_dense)(g, in[0], in[1], c->count > 2 ? in[2] : GM_ABSENT);
    if (c->option & ACTIVATED) y = gm_activate(g, y, GM_GELU);
    if (c->option & DROPPED) y = gm_dropout(g, y, 0.25);
    return c->option & ADDED ? gm_add(g, in[3], y) : y;
}

OP_TEST(test_dense) {
    for (int option = 0; option < 2 * ADDED; option++) {
        gm_type weight = option & TRANSPOSED ? MATRIX(19, 7) : MATRIX(7, 19);
        CHECK(dense, .count = option & ADDED ? 4 : 3, .option = option,
              .inputs = {SEQUENCES(2, 3, 7), weight, VECTOR(19), SEQUENCES(2, 3, 19)});
    }
    CHECK(dense, INPUTS(MATRIX(1, 1), MATRIX(1, 1)));
    /* Every count of rows that has a path of its own, with columns that end within a vector. */
    for (int64_t rows = 1; rows <= 14; rows++) {
        CHECK(dense, INPUTS(MATRIX(rows, 37), MATRIX(37, 64 + 5 * rows), VECTOR(64 + 5 * rows)));
        CHECK(dense, INPUTS(MATRIX(rows, 37), MATRIX(5 * rows, 37), VECTOR(5 * rows)), .option = TRANSPOSED);
    }
    /* Several blocks in each direction. */
    CHECK(dense, INPUTS(MATRIX(53, 331), MATRIX(331, 805), VECTOR(805)));
    CHECK(dense, INPUTS(MATRIX(333, 49), MATRIX(51, 49)), .option = TRANSPOSED);
    CHECK(dense, INPUTS(MATRIX(67, 131), MATRIX(131, 35)));
    CHECK(dense, INPUTS(MATRIX(67, 131), MATRIX(35, 131)), .option = TRANSPOSED);
    CHECK(dense, INPUTS(SEQUENCES(9, 37, 45), MATRIX(45, 151), VECTOR(151), SEQUENCES(9, 37, 151)),
          .option = ACTIVATED | DROPPED | ADDED);
    CHECK(dense, INPUTS(MATRIX(19, 99), MATRIX(501, 99), VECTOR(501), MATRIX(19, 501)),
          .option = TRANSPOSED | ACTIVATED | DROPPED | ADDED);
}

OP_TEST(test_dense_in_prediction) {
    const int64_t rows[] = {1, 7, 53};
    for (size_t i = 0; i < GM_COUNT(rows); i++) {
        CHECK(dense, INPUTS(MATRIX(rows[i], 331), MATRIX(331, 71), VECTOR(71)), .option = PREDICTING);
        CHECK(dense, INPUTS(MATRIX(rows[i], 331), MATRIX(71, 331), VECTOR(71)), .option = PREDICTING | TRANSPOSED);
    }
}

OP_TEST(test_dense_in_16_bits) {
    for (gm_precision precision = GM_PRECISION_BF16; precision <= GM_PRECISION_FP16; precision++) {
        CHECK(dense, INPUTS(SEQUENCES(2, 3, 7), MATRIX(7, 19), VECTOR(19), SEQUENCES(2, 3, 19)),
              .option = DROPPED | ADDED, .precision = precision);
        CHECK(dense, INPUTS(MATRIX(301, 123), MATRIX(45, 123)), .option = TRANSPOSED, .precision = precision);
    }
}

#include "core/ops/arithmetic/op.h"
#include "core/ops/axes/op.h"
#include "core/ops/cross_entropy/op.h"
#include "core/ops/embedding/op.h"
#include "tests/ops/cases.h"

static const gm_cross_entropy_options option_sets[] = {{0, 0}, {0.2F, 0}, {0, 0.05F}, {0.2F, 0.05F}};

static gm_val cross_entropy(const op_case *c, gm_graph *g, const gm_val *in) {
    gm_cross_entropy_sums sums = gm_cross_entropy_with(g, in[0], in[1], option_sets[c->option]);
    return c->no_gradient ? gm_add(g, sums.loss, gm_multiply(g, sums.count, sums.correct)) : sums.loss;
}

OP_TEST(test_cross_entropy) {
    CHECK(cross_entropy, INPUTS(SEQUENCES(2, 4, 3), IDS(2, 4)), .ids = 3);
    CHECK(cross_entropy, INPUTS(SEQUENCES(2, 3, 37), IDS(2, 3)), .ids = 37);
    CHECK(cross_entropy, INPUTS(SEQUENCES(1, 3, 1301), IDS(1, 3)), .ids = 1301);
    CHECK(cross_entropy, INPUTS(SEQUENCES(41, 23, 19), IDS(41, 23)), .ids = 19);
    CHECK(cross_entropy, INPUTS(SEQUENCES(41, 23, 5), IDS(41, 23)), .ids = 5, .no_gradient = true);
    CHECK(cross_entropy, INPUTS(SEQUENCES(2, 4, 3), IDS(2, 4)), .ids = 3, .option = 1);
    CHECK(cross_entropy, INPUTS(SEQUENCES(2, 3, 37), IDS(2, 3)), .ids = 37, .option = 2);
    CHECK(cross_entropy, INPUTS(SEQUENCES(1, 3, 1301), IDS(1, 3)), .ids = 1301, .option = 3);
}

/* What two ranks do between them, on one device. The meshes of the cases above check its results. */
static gm_val cross_entropy_in_parts(const op_case *c, gm_graph *g, const gm_val *in) {
    int64_t classes = gm_columns(&c->inputs[0]);
    gm_part parts[] = {{0, 3, classes, 0, 2}, {3, classes - 3, classes, 0, 2}};
    gm_val logits[2], digests[2];
    for (int i = 0; i < 2; i++) {
        logits[i] = gm_slice(g, in[0], (gm_slice_attrs){2, parts[i].first, parts[i].count});
        digests[i] = gm_emit(g, &gm_op_digest_logits, GM_IN(logits[i], gm_own_ids(g, in[1], parts[i])), NULL).out[0];
    }
    gm_cross_entropy_attrs attrs = {parts[1], option_sets[3]};
    gm_node sums = gm_emit(g, &gm_op_join_digests, GM_IN(gm_concat(g, digests[0], digests[1], 0), in[1]), &attrs);
    for (int i = 0; i < 3; i++) gm_output(g, "sum", sums.out[i]);
    const gm_val *back = GM_IN(logits[1], in[1], sums.out[3], gm_fill(g, GM_SCALAR(GM_F32), 1));
    return gm_emit(g, &gm_op_cross_entropy_back, back, &attrs).out[0];
}

OP_TEST(test_cross_entropy_in_parts) {
    CHECK(cross_entropy_in_parts, INPUTS(SEQUENCES(3, 9, 7), IDS(3, 9)), .ids = 7, .no_gradient = true);
    CHECK(cross_entropy_in_parts, INPUTS(SEQUENCES(7, 41, 331), IDS(7, 41)), .ids = 331, .no_gradient = true);
}

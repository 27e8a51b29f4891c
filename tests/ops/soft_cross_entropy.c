#include "core/ops/axes/op.h"
#include "core/ops/elementwise/op.h"
#include "core/ops/soft_cross_entropy/op.h"
#include "tests/ops/cases.h"

/* Finite differences would move a teacher that is a real input, so this one is made from ids. */
static gm_val teacher_of(gm_graph *g, gm_val ids) { return gm_affine(g, gm_to_real(g, ids), 0.5, 0); }

static gm_val soft_cross_entropy(const op_case *c, gm_graph *g, const gm_val *in) {
    return gm_soft_cross_entropy(g, in[0], teacher_of(g, in[1]), c->option);
}

OP_TEST(test_soft_cross_entropy) {
    CHECK(soft_cross_entropy, INPUTS(MATRIX(4, 3), IDS(4, 3)), .ids = 9, .option = 1);
    CHECK(soft_cross_entropy, INPUTS(MATRIX(6, 38), IDS(6, 38)), .ids = 9, .option = 2);
    CHECK(soft_cross_entropy, INPUTS(MATRIX(3, 1302), IDS(3, 1302)), .ids = 9, .option = 3);
    CHECK(soft_cross_entropy, INPUTS(MATRIX(941, 19), IDS(941, 19)), .ids = 9, .option = 2);
}

/* What two ranks do between them, on one device. The meshes of the cases above check its results. */
static gm_val soft_cross_entropy_in_parts(const op_case *c, gm_graph *g, const gm_val *in) {
    gm_slice_attrs parts[] = {{1, 0, 3}, {1, 3, gm_columns(&c->inputs[0]) - 3}};
    gm_val digests[2];
    for (int i = 0; i < 2; i++) {
        const gm_val *own = GM_IN(gm_slice(g, in[0], parts[i]), gm_slice(g, in[1], parts[i]));
        digests[i] = gm_emit(g, &gm_op_digest_soft_logits, own, &(float){0.5F}).out[0];
    }
    gm_type rows = gm_without_last_axis(&c->inputs[0]);
    gm_node joined = gm_emit(g, &gm_op_join_soft_digests, GM_IN(gm_concat(g, digests[0], digests[1], 0)), &rows);
    for (int i = 1; i < 3; i++) gm_output(g, "log_sums", joined.out[i]);
    return joined.out[0];
}

OP_TEST(test_soft_cross_entropy_in_parts) {
    CHECK(soft_cross_entropy_in_parts, INPUTS(MATRIX(287, 331), MATRIX(287, 331)), .no_gradient = true);
}

#include "core/ops/regroup/op.h"
#include "tests/ops/cases.h"

/* The option picks parts that are, or are not, a whole number of quads. */
static gm_val regroup(const op_case *c, gm_graph *g, const gm_val *in) {
    static const int64_t all_edges[][4] = {{0, 3, 10, 19}, {0, 64, 132, 256}};
    const int64_t *edges = all_edges[c->option];
    gm_type type = c->inputs[0];
    gm_regroup_attrs attrs = {type, gm_rows(&type), 4 * edges[3], 3, edges, .unit = 4};
    gm_val parts = gm_emit(g, &gm_op_regroup, GM_IN(in[0]), &attrs).out[0];
    gm_output(g, "parts", parts);
    attrs.joins = true;
    return gm_emit(g, &gm_op_regroup, GM_IN(parts), &attrs).out[0];
}

OP_TEST(test_regroup) {
    CHECK(regroup, INPUTS(MATRIX(3, 19)), .no_gradient = true);
    CHECK(regroup, INPUTS(MATRIX(301, 256)), .option = 1, .no_gradient = true);
}

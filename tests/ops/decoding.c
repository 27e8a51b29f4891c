#include "core/ops/attention/op.h"
#include "core/ops/axes/op.h"
#include "core/ops/cache_fork/op.h"
#include "core/ops/elementwise/op.h"
#include "core/ops/embedding/op.h"
#include "core/ops/top_k/op.h"
#include "tests/ops/cases.h"

/* The ids show through the rows that they pick from a table. Clamping makes ties. */
static gm_val top_k(const op_case *c, gm_graph *g, const gm_val *in) {
    gm_top_k_attrs attrs = {c->option, GM_MAX(c->option, gm_type_of(g, in[0]).axes[1].size - 2)};
    gm_top top = gm_top_k(g, gm_map(g, in[0], (gm_map_attrs){GM_MAP_CLAMP, -0.5F, 0.99F}), attrs);
    gm_type type = gm_type_of(g, top.logits);
    gm_val ids = gm_reshape(g, gm_embed(g, in[1], top.ids), type);
    type.axes[1].size = 1;
    return gm_concat(g, gm_concat(g, ids, top.logits, 1), gm_reshape(g, top.log_sums, type), 1);
}

static gm_val cache_fork(const op_case *c, gm_graph *g, const gm_val *in) {
    (void)c;
    gm_type rows = gm_type_of(g, in[0]), beams = gm_type_of(g, in[1]);
    gm_axis examples = {"batch", beams.axes[0].size};
    rows.axes[1].name = "cached";
    gm_val cache =
        gm_declare_cache(g, GM_TYPE(GM_F32, examples, {"beams", beams.axes[1].size}, rows.axes[1], rows.axes[2]));
    gm_val flat = gm_reshape(g, cache, rows);
    gm_cache_write(g, flat, in[0], gm_declare_cache(g, GM_SCALAR(GM_I32)));
    gm_cache_fork(g, cache, in[1], in[2]);
    return gm_affine(g, flat, 2, 0);
}

OP_TEST(test_decoding_ops) {
    CHECK(top_k, INPUTS(MATRIX(3, 7), MATRIX(7, 1)), .option = 7, .no_gradient = true);
    CHECK(top_k, INPUTS(MATRIX(4, 70), MATRIX(70, 1)), .option = 1, .no_gradient = true);
    CHECK(top_k, INPUTS(MATRIX(14, 1301), MATRIX(1301, 1)), .option = 9, .no_gradient = true);
    CHECK(cache_fork, INPUTS(SEQUENCES(24, 2, 6), IDS(8, 3), GM_SCALAR(GM_I32)), .ids = 3, .no_gradient = true);
    CHECK(cache_fork, INPUTS(SEQUENCES(60, 3, 601), IDS(12, 5), GM_SCALAR(GM_I32)), .ids = 4, .no_gradient = true);
}

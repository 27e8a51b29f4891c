#include "core/ops/matmul/op.h"
#include "models/layers/layer.h"

static gm_val matrix_square_apply(const void *self, gm_graph *g, gm_val x) {
    (void)self;
    gm_type type = gm_type_of(g, x);
    if (type.rank == 3 && type.axes[1].size == type.axes[2].size) return gm_matmul(g, x, x);
    return gm_graph_fail(g, GM_E_SHAPE, "each example must be a square matrix, but the input is %s",
                         gm_show_type(&type).text);
}

const gm_component gm_matrix_square = {.name = "matrix_square",
                                       .doc = "Multiplies each example, a square matrix, by itself.",
                                       .kind = &gm_kind_layer,
                                       .methods = &(const gm_layer_methods){matrix_square_apply}};

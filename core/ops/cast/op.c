#include "core/ops/cast/op.h"

#include "core/graph/record.h"
#include "core/ops/gradient.h"

static gm_status cast_infer(const gm_call *call, gm_type *out, gm_error *err) {
    (void)err;
    out[0] = gm_with_dtype(call->in[0].type, *(const gm_dtype *)call->attrs);
    return GM_OK;
}

static void cast_grad(gm_tape *tape, const gm_node *node) {
    gm_add_grad(tape, node->in[0], gm_grad_of(tape, node->out[0]));
}

const gm_op gm_op_cast = {.name = "cast",
                          .inputs = 1,
                          .outputs = 1,
                          .attrs_size = sizeof(gm_dtype),
                          .infer = cast_infer,
                          .grad = cast_grad,
                          .axes = "*->*",
                          GM_KERNELS(cast)};

gm_val gm_round_to(gm_graph *g, gm_val x, gm_dtype dtype) {
    if (dtype == GM_F32 || !x.id || gm_type_of(g, x).dtype != GM_F32) return x;
    gm_val rounded = g->values.items[x.id].rounded;
    if (!rounded.id || gm_type_of(g, rounded).dtype != dtype)
        rounded = gm_emit(g, &gm_op_cast, GM_IN(x), &dtype).out[0];
    return g->values.items[x.id].rounded = rounded;
}

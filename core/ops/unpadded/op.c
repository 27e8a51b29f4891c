#include "core/ops/unpadded/op.h"

static gm_status unpadded_infer(const gm_call *call, gm_type *out, gm_error *err) {
    out[0] = gm_with_dtype(call->in[0].type, GM_F32);
    if (out[0].rank < 2)
        return gm_fail(err, GM_E_SHAPE, "the target is %s, but should be a batch of sequences",
                       gm_show_type(call->in[0].type).text);
    return gm_expect(call->in[0], "the target", gm_with_dtype(out, GM_I32), err);
}

const gm_op gm_op_unpadded = {
    .name = "unpadded", .inputs = 1, .outputs = 1, .infer = unpadded_infer, .axes = "*_->*_", GM_KERNELS(unpadded)};

gm_val gm_unpadded(gm_graph *g, gm_val targets) { return gm_emit(g, &gm_op_unpadded, GM_IN(targets), NULL).out[0]; }

#include "core/ops/shift_ids/op.h"

static gm_status shift_ids_infer(const gm_call *call, gm_type *out, gm_error *err) {
    out[0] = gm_with_dtype(call->in[0].type, GM_I32);
    return gm_expect(call->in[0], "the target", out[0], err);
}

const gm_op gm_op_shift_ids = {.name = "shift_ids",
                               .inputs = 1,
                               .outputs = 1,
                               .attrs_size = sizeof(int32_t),
                               .infer = shift_ids_infer,
                               .axes = "*_->*_",
                               GM_KERNELS(shift_ids)};

gm_val gm_shift_ids(gm_graph *g, gm_val targets, int32_t first) {
    return gm_emit(g, &gm_op_shift_ids, GM_IN(targets), &first).out[0];
}

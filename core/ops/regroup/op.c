#include "core/ops/regroup/op.h"

static gm_status regroup_infer(const gm_call *call, gm_type *out, gm_error *err) {
    (void)err;
    out[0] = ((const gm_regroup_attrs *)call->attrs)->result;
    return GM_OK;
}

const gm_op gm_op_regroup = {.name = "regroup",
                             .inputs = 1,
                             .outputs = 1,
                             .attrs_size = sizeof(gm_regroup_attrs),
                             .infer = regroup_infer,
                             GM_KERNELS(regroup)};

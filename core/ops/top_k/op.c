#include "core/ops/top_k/op.h"

#include <inttypes.h>

static gm_status top_k_infer(const gm_call *call, gm_type *out, gm_error *err) {
    const gm_type *logits = call->in[0].type;
    int64_t k = ((const gm_top_k_attrs *)call->attrs)->k, among = ((const gm_top_k_attrs *)call->attrs)->among;
    GM_TRY(gm_expect(call->in[0], "the logits", gm_with_dtype(logits, GM_F32), err));
    if (logits->rank == 0 || k < 1 || k > among || among > GM_MIN(gm_columns(logits), INT32_MAX))
        return gm_fail(err, GM_E_SHAPE, "cannot take the %" PRId64 " largest of %s", k, gm_show_type(logits).text);
    out[1] = *logits;
    out[1].axes[logits->rank - 1] = (gm_axis){"candidates", k};
    out[0] = gm_with_dtype(&out[1], GM_I32);
    out[2] = gm_without_last_axis(logits);
    return GM_OK;
}

const gm_op gm_op_top_k = {.name = "top_k",
                           .inputs = 1,
                           .outputs = 3,
                           .attrs_size = sizeof(gm_top_k_attrs),
                           .infer = top_k_infer,
                           .axes = "*_->*_,*_,*",
                           GM_KERNELS(top_k)};

gm_top gm_top_k(gm_graph *g, gm_val logits, gm_top_k_attrs attrs) {
    gm_node node = gm_emit(g, &gm_op_top_k, GM_IN(logits), &attrs);
    return (gm_top){node.out[0], node.out[1], node.out[2]};
}

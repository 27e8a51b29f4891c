#include "core/ops/distance_buckets/op.h"

static gm_status distance_buckets_infer(const gm_call *call, gm_type *out, gm_error *err) {
    (void)err;
    const gm_distance_buckets_attrs *attrs = call->attrs;
    out[0] = GM_TYPE(GM_I32, {"offset", 2 * (int64_t)attrs->max_distance + 1});
    return GM_OK;
}

const gm_op gm_op_distance_buckets = {.name = "distance_buckets",
                                      .outputs = 1,
                                      .attrs_size = sizeof(gm_distance_buckets_attrs),
                                      .infer = distance_buckets_infer,
                                      .axes = "->_",
                                      GM_KERNELS(distance_buckets)};

gm_val gm_distance_buckets(gm_graph *g, gm_distance_buckets_attrs attrs) {
    return gm_emit(g, &gm_op_distance_buckets, GM_IN(GM_ABSENT), &attrs).out[0];
}

#include "core/backends/cpu/kernel.h"
#include "core/ops/distance_buckets/op.h"

bool GM_CPU(distance_buckets)(const gm_call *call) {
    const gm_distance_buckets_attrs *attrs = call->attrs;
    int32_t *buckets = call->out[0].data;
    for (int32_t i = 0; i <= 2 * attrs->max_distance; i++) buckets[i] = gm_bucket_of(*attrs, i - attrs->max_distance);
    return true;
}

#include "core/backends/cuda/kernel.cuh"
#include "core/ops/distance_buckets/op.h"

static __global__ void distance_buckets(gm_distance_buckets_attrs attrs, int32_t *buckets) {
    int32_t at = (int32_t)gm_thread_index();
    if (at <= 2 * attrs.max_distance) buckets[at] = gm_bucket_of(attrs, at - attrs.max_distance);
}

static void launch_distance_buckets(gm_queue *queue, const gm_call *call) {
    GM_LAUNCH(queue, distance_buckets, GM_CEIL_DIV(gm_elements(call->out[0].type), GM_THREADS), GM_THREADS,
              *(const gm_distance_buckets_attrs *)call->attrs, gm_ints(call->out[0]));
}

GM_CUDA_OP(distance_buckets, launch_distance_buckets, NULL);

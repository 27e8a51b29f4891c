#include "core/backends/cuda/kernel.cuh"
#include "core/ops/shift_ids/op.h"

static __global__ void shift_ids(gm_extent extent, int32_t first, const int32_t *targets, int32_t *shifted) {
    int64_t at = gm_thread_index();
    if (at < extent.rows * extent.width) shifted[at] = at % extent.width ? targets[at - 1] : first;
}

static void launch_shift_ids(gm_queue *queue, const gm_call *call) {
    GM_LAUNCH(queue, shift_ids, GM_CEIL_DIV(gm_elements(call->in[0].type), GM_THREADS), GM_THREADS,
              gm_as_matrix(call->in[0].type), *(const int32_t *)call->attrs, gm_ints(call->in[0]),
              gm_ints(call->out[0]));
}

GM_CUDA_OP(shift_ids, launch_shift_ids, NULL);

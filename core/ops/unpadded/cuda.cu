#include "core/backends/cuda/kernel.cuh"
#include "core/ops/unpadded/op.h"

static __global__ void unpadded(gm_extent extent, const int32_t *targets, float *mask) {
    int64_t row = gm_thread_index();
    if (row < extent.rows) gm_mark_unpadded(targets + row * extent.width, mask + row * extent.width, extent.width);
}

static void launch_unpadded(gm_queue *queue, const gm_call *call) {
    gm_extent extent = gm_as_matrix(call->in[0].type);
    GM_LAUNCH(queue, unpadded, GM_CEIL_DIV(extent.rows, GM_WARP), GM_WARP, extent, gm_ints(call->in[0]),
              gm_floats(call->out[0]));
}

GM_CUDA_OP(unpadded, launch_unpadded, NULL);

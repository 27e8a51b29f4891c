#include "core/backends/cuda/kernel.cuh"
#include "core/ops/cache_fork/op.h"

/* One block for each row, as the part of it that is in use is known only on the device. */
static __global__ void fork_rows(int64_t beams, gm_extent row, const int32_t *sources, const int32_t *position,
                                 float *cache) {
    int64_t source = gm_fork_source(sources, beams, blockIdx.x), size = row.rows * row.width;
    int64_t used = source < 0 ? 0 : GM_MIN((int64_t)*position, row.rows) * row.width;
    GM_EACH_QUAD_OF_ROW(at, used)
    gm_store(cache + blockIdx.x * size + at, used - at, gm_load(cache + source * size + at, used - at));
}

static void launch_cache_fork(gm_queue *queue, const gm_call *call) {
    const gm_axis *axes = call->in[0].type->axes;
    gm_extent row = {axes[2].size, axes[3].size};
    GM_LAUNCH(queue, fork_rows, gm_elements(call->in[1].type), GM_THREADS, axes[1].size, row, gm_ints(call->in[1]),
              gm_ints(call->in[2]), gm_floats(call->in[0]));
}

GM_CUDA_OP(cache_fork, launch_cache_fork, NULL);

#include "core/backends/cuda/kernel.cuh"
#include "core/ops/transpose/op.h"

static __global__ void swap_axes(int64_t count, gm_transposition n, const float *x, float *y) {
    int64_t at = gm_thread_index();
    if (at >= count) return;
    int64_t rest = at / n.after, first = rest % n.first;
    rest /= n.first;
    int64_t between = rest % n.between;
    rest /= n.between;
    int64_t second = rest % n.second, before = rest / n.second;
    y[at] = x[(((before * n.first + first) * n.between + between) * n.second + second) * n.after + at % n.after];
}

static void launch_transpose(gm_queue *queue, const gm_call *call) {
    int64_t count = gm_elements(call->in[0].type);
    GM_LAUNCH(queue, swap_axes, GM_CEIL_DIV(count, GM_THREADS), GM_THREADS, count, gm_transposition_of(call),
              gm_floats(call->in[0]), gm_floats(call->out[0]));
}

GM_CUDA_OP(transpose, launch_transpose, NULL);

#include "core/backends/cuda/product.cuh"
#include "core/ops/matmul/op.h"

static void launch_matmul(gm_queue *queue, const gm_call *call) {
    const gm_matmul_attrs *attrs = (const gm_matmul_attrs *)call->attrs;
    gm_matmul_sizes n = gm_sizes_of_matmul(call);
    gm_cuda_multiply(queue,
                     {call->in[0].data, call->in[1].data, (float *)call->out[0].data, n.m, n.n, n.k,
                      attrs->a_transposed, attrs->b_transposed, call->in[0].type->dtype, attrs->tf32, false, n.count});
}

GM_CUDA_OP(matmul, launch_matmul, NULL);

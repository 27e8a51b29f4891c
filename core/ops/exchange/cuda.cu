#include "core/backends/cuda/peers.cuh"

extern "C" {
#include "core/ops/exchange/op.h"
}

static const gm_transfer *transfer_of(const gm_call *call) {
    return ((const gm_exchange_attrs *)call->attrs)->transfer;
}

static void launch_start(gm_queue *queue, const gm_call *call) {
    queue->peers->start(queue, transfer_of(call), call->in[0].data, call->out[0].data);
}

static void launch_finish(gm_queue *queue, const gm_call *call) {
    queue->peers->finish(queue, transfer_of(call)->bucket);
    if (call->out[0].data != call->in[0].data)
        GM_CUDA(queue, cudaMemcpyAsync, call->out[0].data, call->in[0].data, (size_t)gm_bytes(call->out[0].type),
                cudaMemcpyDeviceToDevice, queue->stream);
}

GM_CUDA_OP(start_exchange, launch_start, NULL);
GM_CUDA_OP(finish_exchange, launch_finish, NULL);

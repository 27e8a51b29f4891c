#include "core/backends/cuda/queue.cuh"

#include <string.h>

#include "core/backends/cuda/peers.cuh"

bool gm_check(gm_queue *queue, cudaError_t result, const char *call) {
    if (result != cudaSuccess && queue->status == GM_OK)
        queue->status = gm_fail(&queue->error, GM_E_DEVICE, "%s: %s", call, cudaGetErrorString(result));
    return queue->status == GM_OK;
}

bool gm_check(gm_queue *queue, cublasStatus_t result, const char *call) {
    if (result != CUBLAS_STATUS_SUCCESS && queue->status == GM_OK)
        queue->status = gm_fail(&queue->error, GM_E_DEVICE, "%s: %s", call, cublasGetStatusString(result));
    return queue->status == GM_OK;
}

bool gm_await(gm_queue *queue, cudaEvent_t event) {
    if (!queue->peers)
        return event ? GM_CUDA(queue, cudaEventSynchronize, event)
                     : GM_CUDA(queue, cudaStreamSynchronize, queue->stream);
    if (queue->status == GM_OK) queue->peers->await(queue, event);
    return queue->status == GM_OK;
}

bool gm_check_grid(gm_queue *queue, int64_t blocks, const char *kernel) {
    if (blocks > INT32_MAX && queue->status == GM_OK)
        queue->status = gm_fail(&queue->error, GM_E_DEVICE, "%s: it would need 2^31 blocks or more", kernel);
    return queue->status == GM_OK;
}

static const gm_cuda_op *newest_op;

gm_cuda_op::gm_cuda_op(const char *op_name, decltype(launch) op_launch, decltype(scratch) op_scratch)
    : name(op_name), launch(op_launch), scratch(op_scratch), next(newest_op) {
    newest_op = this;
}

const gm_cuda_op *gm_find_cuda_op(const gm_op *op) {
    const gm_cuda_op *found = newest_op;
    while (found && strcmp(found->name, op->name) != 0) found = found->next;
    return found;
}

/* Putting work on a CUDA stream, with every call checked. */
#pragma once

#include <cublas_v2.h>
#include <cuda_runtime.h>
#include <math.h>

extern "C" {
#include "core/graph/device.h"
}

/* Like a graph, a queue keeps its first error, so that a run of launches needs one check, at the end. */
typedef struct {
    cudaStream_t stream;
    cublasHandle_t blas;
    struct gm_peers *peers; /* NULL on a single rank. */
    bool is_capturing;
    gm_status status;
    gm_error error;
} gm_queue;

/* Each gives true while the queue has had no failure. */
bool gm_check(gm_queue *queue, cudaError_t result, const char *call);
bool gm_check(gm_queue *queue, cublasStatus_t result, const char *call);

/* Makes a runtime or cuBLAS call, unless an earlier one has failed. */
#define GM_CUDA(queue, function, ...) ((queue)->status == GM_OK && gm_check(queue, function(__VA_ARGS__), #function))

/* Waits for the event or, if that is NULL, the stream; not after a failure. */
bool gm_await(gm_queue *queue, cudaEvent_t event);
/* Comes before calls that may block until the GPU is idle, such as those that allocate. */
static inline bool gm_await_peers(gm_queue *queue) {
    return queue->peers ? gm_await(queue, NULL) : queue->status == GM_OK;
}

/* The tests' emulator has its own. */
#ifndef GM_START_KERNEL
#define GM_START_KERNEL(kernel, blocks, threads, stream, ...) kernel<<<blocks, threads, 0, stream>>>(__VA_ARGS__)
#endif

/* Grids have one dimension, as only x may pass 65,535. */
bool gm_check_grid(gm_queue *queue, int64_t blocks, const char *kernel);

#define GM_LAUNCH(queue, kernel, blocks, threads, ...)                                                                 \
    do {                                                                                                               \
        if (!gm_check_grid(queue, blocks, #kernel)) break;                                                             \
        GM_START_KERNEL(kernel, (unsigned)(blocks), (unsigned)(threads), (queue)->stream, __VA_ARGS__);                \
        gm_check(queue, cudaGetLastError(), #kernel);                                                                  \
    } while (0)

/* An op's CUDA side. Each cuda.cu adds its own to a list when the module loads, so there is no table to keep. */
struct gm_cuda_op {
    const char *name;
    void (*launch)(gm_queue *queue, const gm_call *call);
    int64_t (*scratch)(const gm_call *call); /* Optional. */
    const gm_cuda_op *next;

    gm_cuda_op(const char *op_name, decltype(launch) op_launch, decltype(scratch) op_scratch);
};

#define GM_CUDA_OP(name, launch, scratch) static const gm_cuda_op name##_on_cuda(#name, launch, scratch)

/* NULL if it has none. */
const gm_cuda_op *gm_find_cuda_op(const gm_op *op);

/* Matrix products through cuBLAS. */
#pragma once

#include "core/backends/cuda/queue.cuh"

/* c[m, n] = a[m, k] b[k, n], all row-major and contiguous. A transposed factor is stored the other way round. */
struct gm_cuda_product {
    const void *a, *b;
    float *c;
    int64_t m, n, k;
    bool a_transposed = false, b_transposed = false;
    gm_dtype factors = GM_F32;
    bool tf32 = false;       /* Float32 factors may be rounded to 11 bits. */
    bool accumulate = false; /* Adds to c. */
    int64_t count = 1;       /* So many products, whose matrices follow each other. */
};

/* cuBLAS is column-major, and a row-major matrix reads there as its transpose, so it is asked for c' = b' a'. Sums are
 * float32 whatever the factors are, and 16-bit factors go to the tensor cores by themselves. */
static inline void gm_cuda_multiply(gm_queue *queue, gm_cuda_product p) {
    const float one = 1, kept = p.accumulate ? 1 : 0;
    cudaDataType type = p.factors == GM_BF16 ? CUDA_R_16BF : p.factors == GM_F16 ? CUDA_R_16F : CUDA_R_32F;
    cublasComputeType_t sums = p.tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
    cublasOperation_t of_a = p.a_transposed ? CUBLAS_OP_T : CUBLAS_OP_N,
                      of_b = p.b_transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
    int64_t a_row = p.a_transposed ? p.m : p.k, b_row = p.b_transposed ? p.k : p.n;
    if (p.count > 1)
        GM_CUDA(queue, cublasGemmStridedBatchedEx_64, queue->blas, of_b, of_a, p.n, p.m, p.k, &one, p.b, type, b_row,
                p.k * p.n, p.a, type, a_row, p.m * p.k, &kept, p.c, CUDA_R_32F, p.n, p.m * p.n, p.count, sums,
                CUBLAS_GEMM_DEFAULT);
    else
        GM_CUDA(queue, cublasGemmEx_64, queue->blas, of_b, of_a, p.n, p.m, p.k, &one, p.b, type, b_row, p.a, type,
                a_row, &kept, p.c, CUDA_R_32F, p.n, sums, CUBLAS_GEMM_DEFAULT);
}

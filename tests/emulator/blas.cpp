/* cuBLAS as its manual describes it: column-major, C = alpha op(A) op(B) + beta C. The 16-bit formats are read through
 * CUDA's own headers, not through gimlet's conversions. */
#include <cublas_v2.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <algorithm>
#include <bit>
#include <vector>

#include "tests/emulator/emulator.h"

using namespace emulator;

int64_t emulator::products;

struct cublasContext {
    cudaStream_t stream = nullptr;
    void *workspace = nullptr;
};

namespace {

float to_tf32(float x) { return x != x ? x : std::bit_cast<float>((std::bit_cast<uint32_t>(x) + 0x1000) & ~0x1FFFU); }

/* op(X), which has `rows` and `columns`. */
struct matrix {
    const void *values;
    cudaDataType type;
    bool transposed;
    int64_t rows, columns, leading;
    bool tf32 = false;

    int64_t stored_rows() const { return transposed ? columns : rows; }
    bool is_valid() const { return rows > 0 && columns > 0 && leading >= stored_rows(); }
    size_t bytes() const {
        return (size_t)(((transposed ? rows : columns) - 1) * leading + stored_rows()) * (type == CUDA_R_32F ? 4 : 2);
    }

    float at(int64_t row, int64_t column) const {
        int64_t i = transposed ? column + row * leading : row + column * leading;
        if (tf32) return to_tf32(((const float *)values)[i]);
        if (type == CUDA_R_16BF) return __bfloat162float(((const __nv_bfloat16 *)values)[i]);
        return type == CUDA_R_16F ? __half2float(((const __half *)values)[i]) : ((const float *)values)[i];
    }
};

/* In the tail mode, only the end of a long side is worked on. */
int64_t first_of(int64_t size) {
    int64_t tail = setting("EMULATOR_TAIL", 0);
    return tail ? std::max<int64_t>(0, size - 16 * tail) : 0;
}

void multiply(float alpha, const matrix &a, const matrix &b, float beta, const matrix &c) {
    int64_t first = first_of(a.columns), depth = a.columns - first;
    std::vector<float> left, sums((size_t)c.rows);
    for (int64_t k = first; k < a.columns; k++)
        for (int64_t row = 0; row < c.rows; row++) left.push_back(a.at(row, k));
    for (int64_t column = first_of(c.columns); column < c.columns; column++) {
        std::fill(sums.begin(), sums.end(), 0.0F);
        for (int64_t k = 0; k < depth; k++) {
            float right = b.at(first + k, column);
            for (int64_t row = 0; row < c.rows; row++) sums[row] += left[k * c.rows + row] * right;
        }
        float *to = (float *)c.values + column * c.leading;
        for (int64_t row = 0; row < c.rows; row++) to[row] = alpha * sums[row] + (beta == 0 ? 0 : beta * to[row]);
    }
}

} // namespace

cublasStatus_t cublasCreate(cublasHandle_t *handle) {
    *handle = new cublasContext;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
    delete handle;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t streamId) {
    *handle = {streamId, nullptr};
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void *workspace, size_t workspaceSizeInBytes) {
    check_on_device("the workspace", workspace, workspaceSizeInBytes);
    handle->workspace = workspace;
    return (uintptr_t)workspace % 256 ? CUBLAS_STATUS_INVALID_VALUE : CUBLAS_STATUS_SUCCESS;
}

const char *cublasGetStatusString(cublasStatus_t status) {
    return status == CUBLAS_STATUS_INVALID_VALUE ? "an unsupported value or parameter was passed to the function"
                                                 : "the requested functionality is not supported";
}

cublasStatus_t cublasGemmEx_64(cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb, int64_t m,
                               int64_t n, int64_t k, const void *alpha, const void *A, cudaDataType Atype, int64_t lda,
                               const void *B, cudaDataType Btype, int64_t ldb, const void *beta, void *C,
                               cudaDataType Ctype, int64_t ldc, cublasComputeType_t computeType, cublasGemmAlgo_t) {
    matrix a = {A, Atype, transa != CUBLAS_OP_N, m, k, lda}, b = {B, Btype, transb != CUBLAS_OP_N, k, n, ldb};
    matrix c = {C, Ctype, false, m, n, ldc};
    if (!a.is_valid() || !b.is_valid() || !c.is_valid()) return CUBLAS_STATUS_INVALID_VALUE;
    bool halves = Atype == CUDA_R_16F || Atype == CUDA_R_16BF;
    bool known = computeType == CUBLAS_COMPUTE_32F ? halves || Atype == CUDA_R_32F
                                                   : computeType == CUBLAS_COMPUTE_32F_FAST_TF32 && Atype == CUDA_R_32F;
    if (!known || Atype != Btype || Ctype != CUDA_R_32F) return CUBLAS_STATUS_NOT_SUPPORTED;
    a.tf32 = b.tf32 = computeType == CUBLAS_COMPUTE_32F_FAST_TF32;
    if (!handle->workspace) forbid_in_capture("a product without a workspace, which may allocate,");
    for (const matrix &x : {a, b, c}) check_on_device("a matrix of a product", x.values, x.bytes());
    products++;
    if (setting("EMULATOR_IDLE", 0)) return CUBLAS_STATUS_SUCCESS;
    enqueue(handle->stream, "a product",
            [a, b, c, scale = *(const float *)alpha, keep = *(const float *)beta] { multiply(scale, a, b, keep, c); });
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGemmStridedBatchedEx_64(cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb,
                                             int64_t m, int64_t n, int64_t k, const void *alpha, const void *A,
                                             cudaDataType Atype, int64_t lda, long long strideA, const void *B,
                                             cudaDataType Btype, int64_t ldb, long long strideB, const void *beta,
                                             void *C, cudaDataType Ctype, int64_t ldc, long long strideC,
                                             int64_t batchCount, cublasComputeType_t computeType,
                                             cublasGemmAlgo_t algo) {
    cublasStatus_t status = CUBLAS_STATUS_SUCCESS;
    int64_t size = Atype == CUDA_R_32F ? 4 : 2, before = products;
    for (int64_t i = first_of(batchCount); i < batchCount && status == CUBLAS_STATUS_SUCCESS; i++)
        status = cublasGemmEx_64(handle, transa, transb, m, n, k, alpha, (const char *)A + i * strideA * size, Atype,
                                 lda, (const char *)B + i * strideB * size, Btype, ldb, beta, (float *)C + i * strideC,
                                 Ctype, ldc, computeType, algo);
    products = before + 1;
    return status;
}

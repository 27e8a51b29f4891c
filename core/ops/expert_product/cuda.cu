/* Only the device knows how many slots are filled, so these work on all of them. An empty slot adds nothing to a
 * gradient, as its own gradient is zero. */
#include "core/backends/cuda/product.cuh"
#include "core/backends/cuda/sum_rows.cuh"
#include "core/ops/activation/cuda.cuh"
#include "core/ops/cast/cuda.cuh"
#include "core/ops/expert_product/op.h"

static const gm_expert_attrs *attrs_of(const gm_call *call) { return (const gm_expert_attrs *)call->attrs; }

static int64_t rounded_bytes(const gm_call *call, int input) {
    return attrs_of(call)->rounded == GM_F32 ? 0 : GM_ROUND_UP(gm_bytes(call->in[input].type) / 2, 256);
}

static const void *rounded(gm_queue *queue, const gm_call *call, int input, int64_t scratch_offset) {
    if (attrs_of(call)->rounded == GM_F32) return call->in[input].data;
    void *to = (char *)call->scratch + scratch_offset;
    gm_launch_rounding(queue, call->in[input], attrs_of(call)->rounded, to);
    return to;
}

static void multiply(gm_queue *queue, const gm_call *call, gm_cuda_product p) {
    p.factors = attrs_of(call)->rounded;
    p.tf32 = attrs_of(call)->tf32;
    p.count = gm_expert_sizes_of(call).experts;
    gm_cuda_multiply(queue, p);
}

static __global__ void finish(gm_extent extent, gm_activation activation, int64_t rows_per_expert, const float *bias,
                              const float *factors, float *y, float *slopes) {
    gm_spot spot = gm_spot_in(extent);
    if (spot.left <= 0) return;
    gm_quad q = gm_load(y + spot.at, spot.left);
    if (bias) q = gm_add_quads(q, gm_load(bias + spot.row / rows_per_expert * extent.width + spot.column, spot.left));
    if (activation != GM_IDENTITY) q = gm_activate_quad(activation, q, spot, slopes);
    if (factors) {
        gm_quad by = gm_load(factors + spot.at, spot.left);
        GM_EACH(i) q.at[i] *= by.at[i];
    }
    gm_store(y + spot.at, spot.left, q);
}

static void launch_product(gm_queue *queue, const gm_call *call) {
    gm_expert_sizes n = gm_expert_sizes_of(call);
    multiply(queue, call,
             {rounded(queue, call, GM_EXPERT_X, 0), call->in[GM_EXPERT_WEIGHT].data, gm_floats(call->out[0]), n.rows,
              n.out, n.in, false, attrs_of(call)->transposed});
    const float *bias = gm_floats(call->in[GM_EXPERT_BIAS]), *factors = gm_floats(call->in[GM_EXPERT_FACTORS]);
    if (!bias && attrs_of(call)->activation == GM_IDENTITY && !factors) return;
    GM_LAUNCH_QUADS(queue, finish, gm_as_matrix(call->out[0].type), attrs_of(call)->activation, n.rows, bias, factors,
                    gm_floats(call->out[0]), gm_floats(call->out[1]));
}

static int64_t product_scratch(const gm_call *call) { return rounded_bytes(call, GM_EXPERT_X); }

GM_CUDA_OP(expert_product, launch_product, product_scratch);

static void launch_product_back(gm_queue *queue, const gm_call *call) {
    gm_expert_sizes n = gm_expert_sizes_of(call);
    const void *x = rounded(queue, call, GM_EXPERT_X, 0),
               *dz = rounded(queue, call, GM_EXPERT_DZ, product_scratch(call));
    multiply(queue, call, {x, dz, gm_floats(call->out[0]), n.in, n.out, n.rows, true, false});
}

static int64_t product_back_scratch(const gm_call *call) {
    return product_scratch(call) + rounded_bytes(call, GM_EXPERT_DZ);
}

GM_CUDA_OP(expert_product_back, launch_product_back, product_back_scratch);

/* The experts' matrices side by side. */
struct slots_abreast {
    const float *values;
    int64_t rows, width;
    __device__ const float *address(int64_t row, int64_t column) const {
        return values + (column / width * rows + row) * width + column % width;
    }
    __device__ gm_quad load(int64_t row, int64_t column, int64_t left) const {
        if (width % GM_QUAD == 0) return gm_load(address(row, column), left);
        gm_quad q;
        GM_EACH(i) q.at[i] = i < left ? *address(row, column + i) : 0;
        return q;
    }
};

static void launch_sum(gm_queue *queue, const gm_call *call) {
    gm_expert_sizes n = gm_expert_sizes_of(call);
    gm_sum_rows(queue, slots_abreast{gm_floats(call->in[GM_EXPERT_X]), n.rows, n.in}, {n.rows, n.experts * n.in},
                gm_floats(call->out[0]), (float *)call->scratch);
}

static int64_t sum_scratch(const gm_call *call) {
    gm_expert_sizes n = gm_expert_sizes_of(call);
    return gm_sum_rows_scratch({n.rows, n.experts * n.in}) * (int64_t)sizeof(float);
}

GM_CUDA_OP(expert_sum, launch_sum, sum_scratch);

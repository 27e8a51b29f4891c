#include "core/backends/cuda/product.cuh"
#include "core/backends/cuda/sum_rows.cuh"
#include "core/ops/activation/cuda.cuh"
#include "core/ops/dense/op.h"
#include "core/ops/dropout/cuda.cuh"

static void multiply(gm_queue *queue, const gm_call *call, gm_dense_product p) {
    gm_cuda_multiply(queue, {p.a.data, p.b.data, gm_floats(call->out[0]), p.m, p.n, p.k, p.a_transposed, p.b_transposed,
                             p.a.type->dtype, ((const gm_dense_attrs *)call->attrs)->tf32});
}

static __global__ void finish(gm_extent extent, gm_dense_attrs attrs, int64_t rows_per_example, const float *bias,
                              const gm_clock *clock, const float *residual, float *y, float *slopes) {
    gm_spot spot = gm_spot_in(extent);
    if (spot.left <= 0) return;
    gm_quad q = gm_load(y + spot.at, spot.left);
    if (bias) q = gm_add_quads(q, gm_load(bias + spot.column, spot.left));
    if (attrs.activation != GM_IDENTITY) q = gm_activate_quad(attrs.activation, q, spot, slopes);
    if (clock) q = gm_drop_quad(attrs.dropout, clock, rows_per_example, spot, q);
    if (residual) q = gm_add_quads(q, gm_load(residual + spot.at, spot.left));
    gm_store(y + spot.at, spot.left, q);
}

static void launch_dense(gm_queue *queue, const gm_call *call) {
    multiply(queue, call, gm_product_of_dense(call));
    const gm_dense_attrs *attrs = (const gm_dense_attrs *)call->attrs;
    const float *bias = gm_floats(call->in[GM_DENSE_BIAS]), *residual = gm_floats(call->in[GM_DENSE_RESIDUAL]);
    const gm_clock *clock = (const gm_clock *)call->in[GM_DENSE_CLOCK].data;
    if (!bias && attrs->activation == GM_IDENTITY && !clock && !residual) return;
    gm_operand y = call->out[0];
    GM_LAUNCH_QUADS(queue, finish, gm_as_matrix(y.type), *attrs, gm_rows_per_example(y.type), bias, clock, residual,
                    gm_floats(y), gm_floats(call->out[1]));
}

GM_CUDA_OP(dense, launch_dense, NULL);

static void launch_dense_back(gm_queue *queue, const gm_call *call) {
    multiply(queue, call, gm_product_of_dense_back(call));
}

GM_CUDA_OP(dense_back, launch_dense_back, NULL);

static void launch_sum_rows(gm_queue *queue, const gm_call *call) {
    gm_extent extent = gm_as_matrix(call->in[0].type);
    gm_sum_rows(queue, gm_stored_matrix{gm_floats(call->in[0]), extent.width}, extent, gm_floats(call->out[0]),
                (float *)call->scratch);
}

static int64_t sum_rows_scratch(const gm_call *call) {
    return gm_sum_rows_scratch(gm_as_matrix(call->in[0].type)) * (int64_t)sizeof(float);
}

GM_CUDA_OP(sum_rows, launch_sum_rows, sum_rows_scratch);

/* y = residual + dropout(activation(x W + bias)), along the last axis of x. Layers emit the plain product, and
 * fusion brings the rest into it. x and W are first rounded to the pass's precision. */
#pragma once

#include "core/ops/activation/op.h"
#include "core/ops/dropout/op.h"

/* `weight` is [in, out]; `bias` may be absent. */
gm_val gm_dense(gm_graph *g, gm_val x, gm_val weight, gm_val bias);
/* `weight` is [out, in]. */
gm_val gm_dense_transposed(gm_graph *g, gm_val x, gm_val weight, gm_val bias);

typedef struct {
    bool transposed;
    bool tf32;    /* A GPU may round float32 factors to 11 bits. */
    bool by_rows; /* As in the CPU's gm_product. */
    gm_activation activation;
    gm_dropout_attrs dropout; /* Applies when the clock is present. */
} gm_dense_attrs;

enum { GM_DENSE_X, GM_DENSE_WEIGHT, GM_DENSE_BIAS, GM_DENSE_CLOCK, GM_DENSE_RESIDUAL, GM_DENSE_INPUTS };

/* Outputs: y, and the activation's slopes if a gradient needs them. */
GM_DECLARE_OP(dense);
/* Inputs: x, and the gradient of x W + bias. Output: the gradient of the weight. */
GM_DECLARE_OP(dense_back);
/* The sum over all axes but the last, which is the gradient of a bias. */
GM_DECLARE_OP(sum_rows);
/* On the CPU, the floats from one thread's sums to the next's. They share no cache line. */
static inline int64_t gm_sums_stride(const gm_call *call) { return GM_ROUND_UP(gm_columns(call->in[0].type), 16); }

/* c[m, n] = a[m, k] b[k, n], all row-major. A transposed factor is stored the other way round. */
typedef struct {
    gm_operand a, b;
    int64_t m, n, k;
    bool a_transposed, b_transposed;
} gm_dense_product;

/* The product that a call of `dense` or of `dense_back` makes. */
static inline gm_dense_product gm_product_of_dense(const gm_call *call) {
    gm_operand x = call->in[GM_DENSE_X];
    gm_dense_product p = {x,
                          call->in[GM_DENSE_WEIGHT],
                          gm_rows(x.type),
                          gm_columns(call->out[0].type),
                          gm_columns(x.type),
                          false,
                          ((const gm_dense_attrs *)call->attrs)->transposed};
    return p;
}

static inline gm_dense_product gm_product_of_dense_back(const gm_call *call) {
    bool transposed = ((const gm_dense_attrs *)call->attrs)->transposed;
    gm_operand a = call->in[transposed], b = call->in[!transposed];
    gm_dense_product p = {a, b, gm_columns(a.type), gm_columns(b.type), gm_rows(a.type), true, false};
    return p;
}

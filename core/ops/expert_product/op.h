/* y = activation(x W + bias), where each expert has its own W and bias, and x is the experts' slots (see dispatch).
 * Factors are rounded to the pass's precision, as for `dense`, but the slots by the kernels themselves. */
#pragma once

#include "core/ops/activation/op.h"
#include "core/ops/route/op.h"

/* `weight` is [experts, in, out]; `bias` is [experts, out], or absent. */
gm_val gm_expert_product(gm_graph *g, gm_val x, const gm_routes *routes, gm_val weight, gm_val bias,
                         gm_activation activation);

typedef struct {
    bool transposed, tf32;
    gm_dtype rounded; /* The type of the factors. */
    gm_activation activation;
    double most_filled;
} gm_expert_attrs;

/* FACTORS multiplies the result, element by element. Fusion brings it in. */
enum { GM_EXPERT_X, GM_EXPERT_FILLED, GM_EXPERT_WEIGHT, GM_EXPERT_BIAS, GM_EXPERT_FACTORS, GM_EXPERT_INPUTS };

/* Outputs: y, and the activation's slopes if a gradient needs them. */
GM_DECLARE_OP(expert_product);
/* Inputs: x, the counts of filled slots, and the gradient of x W + bias. Output: the gradient of the weight. */
GM_DECLARE_OP(expert_product_back);
/* Inputs: the first two of those. Output: the sum of each expert's slots, which is the gradient of a bias. */
GM_DECLARE_OP(expert_sum);

enum { GM_EXPERT_DZ = GM_EXPERT_WEIGHT };

/* One expert's slots are a matrix of `rows` by `in`, and its results one of `rows` by `out`. */
typedef struct {
    int64_t experts, groups, slots, rows, in, out;
} gm_expert_sizes;

static inline gm_expert_sizes gm_expert_sizes_of(const gm_call *call) {
    const gm_axis *x = call->in[GM_EXPERT_X].type->axes;
    gm_expert_sizes n = {
        x[0].size, x[1].size, x[2].size, x[1].size * x[2].size, x[3].size, gm_columns(call->out[0].type)};
    return n;
}

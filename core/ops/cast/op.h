#pragma once

#include "core/graph/op.h"

/* Float32 x rounded to a 16-bit type, once however often it is asked for. The gradient passes through in float32.
 * Anything else gives x. */
gm_val gm_round_to(gm_graph *g, gm_val x, gm_dtype dtype);

/* The type of the factors of products. */
static inline gm_dtype gm_factor_dtype(gm_precision precision) {
    return precision == GM_PRECISION_BF16 ? GM_BF16 : precision == GM_PRECISION_FP16 ? GM_F16 : GM_F32;
}

/* Attribute: the gm_dtype. */
GM_DECLARE_OP(cast);

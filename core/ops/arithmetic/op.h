/* Element by element, on tensors of one shape. */
#pragma once

#include "core/graph/op.h"

gm_val gm_add(gm_graph *g, gm_val a, gm_val b);
gm_val gm_multiply(gm_graph *g, gm_val a, gm_val b);
/* a * b + c in one pass. So are the sums of its gradients. */
gm_val gm_multiply_add(gm_graph *g, gm_val a, gm_val b, gm_val c);
gm_val gm_fill(gm_graph *g, gm_type type, float value);
/* target = weights[0] * target + weights[1] * x, in place. With a weight of 0, the old target is not read. */
void gm_blend(gm_graph *g, gm_val target, gm_val x, gm_val weights);
#define GM_BLEND_TYPE GM_TYPE(GM_F32, {"weights", 2})

/* For `absorb`: if `reader` adds something to the node's output, that becomes the node's input `residual`. */
bool gm_absorb_add(gm_node *node, const gm_node *reader, int residual);

typedef struct {
    gm_type type;
    float value;
} gm_fill_attrs;

GM_DECLARE_OP(add);
GM_DECLARE_OP(multiply);
/* Its third input is absent until it has absorbed an addition. */
GM_DECLARE_OP(multiply_add);
GM_DECLARE_OP(fill);
GM_DECLARE_OP(blend);

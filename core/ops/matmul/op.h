/* Products of matrices in the last two axes, one for each place of the axes before them. The factors are first rounded
 * to the pass's precision. */
#pragma once

#include "core/graph/op.h"

/* [..., m, k] times [..., k, n]. */
gm_val gm_matmul(gm_graph *g, gm_val a, gm_val b);

/* A transposed factor is stored the other way round. Only gradients have one. */
typedef struct {
    bool a_transposed, b_transposed;
    bool tf32;            /* A GPU may round float32 factors to 11 bits. */
    const char *names[2]; /* Of the result's last two axes. */
} gm_matmul_attrs;

GM_DECLARE_OP(matmul);

typedef struct {
    int64_t count, m, n, k;
} gm_matmul_sizes;

gm_matmul_sizes gm_sizes_of_matmul(const gm_call *call);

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

static inline gm_matmul_sizes gm_sizes_of_matmul(const gm_call *call) {
    const gm_type *a = call->in[0].type, *c = call->out[0].type;
    int64_t m = c->axes[c->rank - 2].size,
            k = a->axes[a->rank - 1 - ((const gm_matmul_attrs *)call->attrs)->a_transposed].size;
    gm_matmul_sizes n = {gm_rows(c) / m, m, c->axes[c->rank - 1].size, k};
    return n;
}

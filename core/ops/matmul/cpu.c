#include "core/ops/cast/cpu.h"
#include "core/backends/cpu/product.h"
#include "core/ops/matmul/op.h"

typedef struct {
    gm_product first;
    int threads; /* For each product. */
} products;

static void multiply_share(const gm_call *call, void *context, gm_share share) {
    const products *all = context;
    gm_call each = *call;
    each.threads = all->threads;
    for (int64_t i = share.begin; i < share.end; i++) {
        gm_product p = all->first;
        p.a += i * p.m * p.k;
        p.b += i * p.k * p.n;
        p.c += i * p.m * p.n;
        GM_CPU(multiply_matrices)(&each, &p);
    }
}

/* Threads take whole products if there are enough, and else share each one. */
bool GM_CPU(matmul)(const gm_call *call) {
    const gm_matmul_attrs *attrs = call->attrs;
    gm_matmul_sizes n = gm_sizes_of_matmul(call);
    products all = {{call->in[0].data, call->in[1].data, call->out[0].data, n.m, n.n, n.k, attrs->a_transposed,
                     attrs->b_transposed, .epilogue = NULL},
                    .threads = n.count < call->threads ? call->threads : 1};
    if (call->in[0].type->dtype != GM_F32) {
        float *wide = call->scratch;
        all.first.a = GM_CPU(widen)(call, call->in[0], wide);
        all.first.b = GM_CPU(widen)(call, call->in[1], wide + gm_elements(call->in[0].type));
    }
    if (all.threads > 1)
        multiply_share(call, &all, gm_share_of(n.count, 1, 0, 1));
    else
        gm_parallel(call, n.count, (double)(n.m * n.n) * (double)n.k / 8, multiply_share, &all);
    return true;
}

#include "core/ops/cache_fork/op.h"

static gm_status cache_fork_infer(const gm_call *call, gm_type *out, gm_error *err) {
    (void)out;
    const gm_type *cache = call->in[0].type;
    if (cache->dtype != GM_F32 || cache->rank != 4)
        return gm_fail(err, GM_E_SHAPE, "the cache is %s, but should be f32[batch, beams, length, width]",
                       gm_show_type(cache).text);
    GM_TRY(gm_expect(call->in[1], "the sources", GM_TYPE(GM_I32, cache->axes[0], cache->axes[1]), err));
    return gm_expect(call->in[2], "the position", GM_SCALAR(GM_I32), err);
}

const gm_op gm_op_cache_fork = {.name = "cache_fork",
                                .inputs = 3,
                                .updates = GM_BIT(0),
                                .infer = cache_fork_infer,
                                .axes = "b__h,b_->",
                                GM_KERNELS(cache_fork)};

void gm_cache_fork(gm_graph *g, gm_val cache, gm_val sources, gm_val position) {
    gm_emit(g, &gm_op_cache_fork, GM_IN(cache, sources, position), NULL);
}

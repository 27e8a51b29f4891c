#include <string.h>

#include "core/backends/cpu/kernel.h"
#include "core/ops/cache_fork/op.h"

/* The floats of a row that are in use. */
static int64_t used_floats(const gm_call *call) {
    const gm_axis *axes = call->in[0].type->axes;
    return GM_MIN(GM_MAX(*(const int32_t *)call->in[2].data, 0), axes[2].size) * axes[3].size;
}

static void fork_share(const gm_call *call, void *context, gm_share share) {
    (void)context;
    gm_operand cache = call->in[0];
    int64_t beams = cache.type->axes[1].size, size = cache.type->axes[2].size * cache.type->axes[3].size;
    for (int64_t row = share.begin; row < share.end; row++) {
        int64_t source = gm_fork_source(call->in[1].data, beams, row);
        if (source < 0) continue;
        memcpy(gm_floats_at(cache, row * size), gm_floats_at(cache, source * size),
               (size_t)used_floats(call) * sizeof(float));
    }
}

bool GM_CPU(cache_fork)(const gm_call *call) {
    gm_parallel(call, gm_elements(call->in[1].type), (double)used_floats(call), fork_share, NULL);
    return true;
}

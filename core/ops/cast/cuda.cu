#include "core/ops/cast/cuda.cuh"

#include "core/ops/cast/scalar.h"

static __global__ void cast(gm_extent extent, gm_dtype dtype, const float *x, uint16_t *y) {
    gm_spot spot = gm_spot_in(extent);
    if (spot.left <= 0) return;
    gm_quad q = gm_load(x + spot.at, spot.left);
    uint16_t halves[GM_QUAD];
    GM_EACH(i) halves[i] = dtype == GM_BF16 ? gm_to_bf16(q.at[i]) : gm_to_f16(q.at[i]);
    if (spot.left >= GM_QUAD) { /* A flat tensor's quads are all aligned. */
        *(ushort4 *)(y + spot.at) = {halves[0], halves[1], halves[2], halves[3]};
    } else {
        GM_EACH(i) if (i < spot.left) y[spot.at + i] = halves[i];
    }
}

void gm_launch_rounding(gm_queue *queue, gm_operand x, gm_dtype dtype, void *to) {
    GM_LAUNCH_QUADS(queue, cast, gm_as_flat(x.type), dtype, gm_floats(x), (uint16_t *)to);
}

static void launch(gm_queue *queue, const gm_call *call) {
    gm_launch_rounding(queue, call->in[0], call->out[0].type->dtype, call->out[0].data);
}

GM_CUDA_OP(cast, launch, NULL);

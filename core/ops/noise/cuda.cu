#include "core/backends/cuda/kernel.cuh"
#include "core/ops/noise/op.h"

static __global__ void add_noise(gm_extent extent, gm_dropout_attrs attrs, int64_t rows_per_example,
                                 const gm_clock *clock, const float *x, float *y) {
    gm_spot spot = gm_spot_in(extent);
    if (spot.left <= 0) return;
    gm_key key = gm_dropout_row_key(&attrs, clock, rows_per_example, spot.row);
    gm_quad q = gm_load(x + spot.at, spot.left);
    GM_EACH(i) q.at[i] += gm_noise_at(attrs, key, spot.column + i);
    gm_store(y + spot.at, spot.left, q);
}

static void launch_add_noise(gm_queue *queue, const gm_call *call) {
    const gm_type *type = call->out[0].type;
    GM_LAUNCH_QUADS(queue, add_noise, gm_as_matrix(type), *(const gm_dropout_attrs *)call->attrs,
                    gm_rows_per_example(type), (const gm_clock *)call->in[1].data, gm_floats(call->in[0]),
                    gm_floats(call->out[0]));
}

GM_CUDA_OP(add_noise, launch_add_noise, NULL);

#include "core/backends/cuda/kernel.cuh"
#include "core/ops/arithmetic/op.h"

static __global__ void combine(gm_extent extent, bool multiply, const float *a, const float *b, float *y) {
    gm_spot spot = gm_spot_in(extent);
    if (spot.left <= 0) return;
    gm_quad p = gm_load(a + spot.at, spot.left), q = gm_load(b + spot.at, spot.left);
    GM_EACH(i) p.at[i] = multiply ? p.at[i] * q.at[i] : p.at[i] + q.at[i];
    gm_store(y + spot.at, spot.left, p);
}

template <bool multiply> static void launch_pair(gm_queue *queue, const gm_call *call) {
    GM_LAUNCH_QUADS(queue, combine, gm_as_flat(call->out[0].type), multiply, gm_floats(call->in[0]),
                    gm_floats(call->in[1]), gm_floats(call->out[0]));
}

GM_CUDA_OP(add, launch_pair<false>, NULL);
GM_CUDA_OP(multiply, launch_pair<true>, NULL);

static __global__ void multiply_add(gm_extent extent, const float *a, const float *b, const float *c, float *y) {
    gm_spot spot = gm_spot_in(extent);
    if (spot.left <= 0) return;
    gm_quad p = gm_load(a + spot.at, spot.left), q = gm_load(b + spot.at, spot.left);
    gm_quad sum = c ? gm_load(c + spot.at, spot.left) : gm_quad{};
    GM_EACH(i) sum.at[i] += p.at[i] * q.at[i];
    gm_store(y + spot.at, spot.left, sum);
}

static void launch_multiply_add(gm_queue *queue, const gm_call *call) {
    GM_LAUNCH_QUADS(queue, multiply_add, gm_as_flat(call->out[0].type), gm_floats(call->in[0]), gm_floats(call->in[1]),
                    gm_floats(call->in[2]), gm_floats(call->out[0]));
}

GM_CUDA_OP(multiply_add, launch_multiply_add, NULL);

static __global__ void fill(gm_extent extent, float value, float *y) {
    gm_spot spot = gm_spot_in(extent);
    if (spot.left > 0) gm_store(y + spot.at, spot.left, {{value, value, value, value}});
}

static void launch_fill(gm_queue *queue, const gm_call *call) {
    GM_LAUNCH_QUADS(queue, fill, gm_as_flat(call->out[0].type), ((const gm_fill_attrs *)call->attrs)->value,
                    gm_floats(call->out[0]));
}

GM_CUDA_OP(fill, launch_fill, NULL);

static __global__ void blend(gm_extent extent, float *target, const float *x, const float *weights) {
    gm_spot spot = gm_spot_in(extent);
    if (spot.left <= 0) return;
    float keep = weights[0], take = weights[1];
    gm_quad old = keep == 0 ? gm_quad{} : gm_load(target + spot.at, spot.left), q = gm_load(x + spot.at, spot.left);
    GM_EACH(i) q.at[i] = keep * old.at[i] + take * q.at[i];
    gm_store(target + spot.at, spot.left, q);
}

static void launch_blend(gm_queue *queue, const gm_call *call) {
    GM_LAUNCH_QUADS(queue, blend, gm_as_flat(call->in[0].type), gm_floats(call->in[0]), gm_floats(call->in[1]),
                    gm_floats(call->in[2]));
}

GM_CUDA_OP(blend, launch_blend, NULL);

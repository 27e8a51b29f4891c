/* Each thread gathers what it writes, so nothing is summed across threads but the dot products. */
#include "core/backends/cuda/kernel.cuh"
#include "core/ops/dispatch/op.h"

static __global__ void dispatch(gm_extent extent, gm_moving m) {
    gm_spot spot = gm_spot_in(extent);
    if (spot.left <= 0) return;
    int64_t expert = spot.row / m.slots / m.groups;
    int64_t row = gm_token_row(&m, expert, spot.row / m.slots % m.groups, spot.row % m.slots);
    gm_quad q = {};
    if (row >= 0) {
        q = gm_load(m.from + row * m.width + spot.column, spot.left);
        GM_EACH(i) q.at[i] *= gm_gate_at(&m, row, expert);
    }
    gm_store(m.to + spot.at, spot.left, q);
}

static void launch_dispatch(gm_queue *queue, const gm_call *call) {
    GM_LAUNCH_QUADS(queue, dispatch, gm_as_matrix(call->out[0].type), gm_moving_of(call));
}

GM_CUDA_OP(dispatch, launch_dispatch, NULL);

static __global__ void combine(gm_extent extent, gm_moving m) {
    gm_spot spot = gm_spot_in(extent);
    if (spot.left <= 0) return;
    gm_quad sum = {};
    for (int64_t expert = 0; expert < m.experts; expert++) {
        int64_t slot = gm_slot_row(&m, spot.row, expert);
        if (slot < 0) continue;
        gm_quad q = gm_load(m.from + slot * m.width + spot.column, spot.left);
        GM_EACH(i) sum.at[i] += gm_gate_at(&m, spot.row, expert) * q.at[i];
    }
    gm_store(m.to + spot.at, spot.left, sum);
}

static void launch_combine(gm_queue *queue, const gm_call *call) {
    GM_LAUNCH_QUADS(queue, combine, gm_as_matrix(call->out[0].type), gm_moving_of(call));
}

GM_CUDA_OP(combine, launch_combine, NULL);

/* One warp for each token. */
static __global__ void combine_back(gm_moving m, const float *dy) {
    int64_t row = blockIdx.x;
    for (int64_t expert = 0; expert < m.experts; expert++) {
        int64_t slot = gm_slot_row(&m, row, expert);
        float sum = 0;
        if (slot >= 0) {
            GM_EACH_QUAD_OF_ROW(column, m.width) {
                gm_quad a = gm_load(dy + row * m.width + column, m.width - column);
                gm_quad b = gm_load(m.from + slot * m.width + column, m.width - column);
                GM_EACH(i) sum += a.at[i] * b.at[i];
            }
            sum = gm_reduce_warp(GM_SUM, sum);
        }
        if (threadIdx.x == 0) m.to[row * m.experts + expert] = sum;
    }
}

static void launch_combine_back(gm_queue *queue, const gm_call *call) {
    gm_moving m = gm_moving_of(call);
    GM_LAUNCH(queue, combine_back, m.groups * m.length, GM_WARP, m, gm_floats(call->in[GM_MOVED_GATES]));
}

GM_CUDA_OP(combine_back, launch_combine_back, NULL);

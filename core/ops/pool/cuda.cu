#include "core/backends/cuda/kernel.cuh"
#include "core/ops/pool/scalar.h"

static __global__ void pool_windows(gm_extent extent, gm_pooling p, const float *all_x, float *y, int32_t *winners) {
    gm_spot spot = gm_spot_in(extent);
    if (spot.left <= 0) return;
    int64_t line = spot.row / p.across.pooled, down = line % p.down.pooled, across = spot.row % p.across.pooled;
    const float *x = all_x + line / p.down.pooled * p.down.whole * p.across.whole * p.depth + spot.column;
    gm_pool_window rows = gm_window_of(&p, p.down, down), columns = gm_window_of(&p, p.across, across);
    bool largest = p.attrs.how == GM_POOL_LARGEST;
    float share = gm_share_in_mean(&p, down, across);
    gm_quad result;
    int32_t best[GM_QUAD];
    GM_EACH(i) result.at[i] = largest ? -INFINITY : 0;
    GM_EACH(i) best[i] = (int32_t)(rows.begin * p.across.whole + columns.begin);
    for (int64_t row = rows.begin; row < rows.end; row++) {
        for (int64_t column = columns.begin; column < columns.end; column++) {
            int64_t place = row * p.across.whole + column;
            gm_quad q = gm_load(x + place * p.depth, spot.left);
            GM_EACH(i) {
                if (!largest) {
                    result.at[i] += share * q.at[i];
                } else if (gm_beats(q.at[i], result.at[i])) {
                    result.at[i] = q.at[i];
                    best[i] = (int32_t)place;
                }
            }
        }
    }
    gm_store(y + spot.at, spot.left, result);
    GM_EACH(i) if (winners && i < spot.left) winners[spot.at + i] = best[i];
}

static void launch_pool(gm_queue *queue, const gm_call *call) {
    gm_operand x = call->in[0], y = call->out[0];
    GM_LAUNCH_QUADS(queue, pool_windows, gm_as_matrix(y.type), gm_pooling_of(call, x.type, y.type), gm_floats(x),
                    gm_floats(y), gm_ints(call->out[1]));
}

GM_CUDA_OP(pool, launch_pool, NULL);

/* Each pixel of x collects from the windows that hold it. */
static __global__ void collect_windows(gm_extent extent, gm_pooling p, const float *dy, const int32_t *winners,
                                       float *dx) {
    gm_spot spot = gm_spot_in(extent);
    if (spot.left <= 0) return;
    int64_t area = p.down.whole * p.across.whole, image = spot.row / area, place = spot.row % area;
    gm_pool_window rows = gm_windows_over(&p, p.down, place / p.across.whole);
    gm_pool_window columns = gm_windows_over(&p, p.across, place % p.across.whole);
    gm_quad sum = {};
    for (int64_t row = rows.begin; row < rows.end; row++) {
        for (int64_t column = columns.begin; column < columns.end; column++) {
            int64_t at = ((image * p.down.pooled + row) * p.across.pooled + column) * p.depth + spot.column;
            gm_quad q = gm_load(dy + at, spot.left);
            float share = winners ? 1 : gm_share_in_mean(&p, row, column);
            GM_EACH(i) if (i < spot.left && (!winners || winners[at + i] == place)) sum.at[i] += share * q.at[i];
        }
    }
    gm_store(dx + spot.at, spot.left, sum);
}

static void launch_pool_back(gm_queue *queue, const gm_call *call) {
    gm_operand dy = call->in[0], dx = call->out[0];
    GM_LAUNCH_QUADS(queue, collect_windows, gm_as_matrix(dx.type), gm_pooling_of(call, dx.type, dy.type), gm_floats(dy),
                    gm_ints(call->in[1]), gm_floats(dx));
}

GM_CUDA_OP(pool_back, launch_pool_back, NULL);

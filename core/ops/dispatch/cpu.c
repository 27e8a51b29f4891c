#include "core/backends/cpu/kernel.h"
#include "core/ops/dispatch/op.h"

static void dispatch_share(const gm_call *call, void *context, gm_share share) {
    (void)context;
    const gm_moving m = gm_moving_of(call);
    for (int64_t row = share.begin; row < share.end; row++) {
        const float *x = m.from + row * m.width;
        for (int64_t expert = 0; expert < m.experts; expert++) {
            int64_t slot = gm_slot_row(&m, row, expert);
            if (slot < 0) continue;
            float gate = gm_gate_at(&m, row, expert), *y = m.to + slot * m.width;
            GM_SIMD for (int64_t i = 0; i < m.width; i++) y[i] = gate * x[i];
        }
    }
}

static void combine_share(const gm_call *call, void *context, gm_share share) {
    (void)context;
    const gm_moving m = gm_moving_of(call);
    for (int64_t row = share.begin; row < share.end; row++) {
        float *y = m.to + row * m.width;
        gm_fill_floats(y, 0, m.width);
        for (int64_t expert = 0; expert < m.experts; expert++) {
            int64_t slot = gm_slot_row(&m, row, expert);
            if (slot < 0) continue;
            const float gate = gm_gate_at(&m, row, expert), *x = m.from + slot * m.width;
            GM_SIMD for (int64_t i = 0; i < m.width; i++) y[i] += gate * x[i];
        }
    }
}

static float dot(const float *a, const float *b, int64_t count) {
    float sum = 0;
    GM_SIMD_REDUCE(+ : sum) for (int64_t i = 0; i < count; i++) sum += a[i] * b[i];
    return sum;
}

static void combine_back_share(const gm_call *call, void *context, gm_share share) {
    (void)context;
    const gm_moving m = gm_moving_of(call);
    for (int64_t row = share.begin; row < share.end; row++) {
        const float *dy = gm_floats_at(call->in[GM_MOVED_GATES], row * m.width);
        for (int64_t expert = 0; expert < m.experts; expert++) {
            int64_t slot = gm_slot_row(&m, row, expert);
            m.to[row * m.experts + expert] = slot < 0 ? 0 : dot(dy, m.from + slot * m.width, m.width);
        }
    }
}

static bool for_each_token(const gm_call *call, gm_worker *worker) {
    const gm_moving m = gm_moving_of(call);
    gm_parallel(call, m.groups * m.length, (double)(2 * m.width + m.experts), worker, NULL);
    return true;
}

bool GM_CPU(dispatch)(const gm_call *call) { return for_each_token(call, dispatch_share); }

bool GM_CPU(combine)(const gm_call *call) { return for_each_token(call, combine_share); }

bool GM_CPU(combine_back)(const gm_call *call) { return for_each_token(call, combine_back_share); }

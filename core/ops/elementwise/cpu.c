#include "core/backends/cpu/kernel.h"
#include "core/ops/elementwise/scalar.h"

/* Inlined with a constant function, so that the loop has no switch. */
GM_INLINE void map_all(gm_mapping function, const gm_call *call, gm_share share) {
    const gm_map_attrs *attrs = call->attrs;
    const float *x = call->in[0].data, a = attrs->a, b = attrs->b;
    float *y = call->out[0].data, *slopes = call->out[1].data;
    if (!slopes) {
        GM_SIMD for (int64_t i = share.begin; i < share.end; i++) y[i] = gm_map_at(function, a, b, x[i]);
        return;
    }
    GM_SIMD for (int64_t i = share.begin; i < share.end; i++) {
        float value = gm_map_at(function, a, b, x[i]);
        slopes[i] = gm_map_slope(function, a, x[i], value);
        y[i] = value;
    }
}

static void map_share(const gm_call *call, void *context, gm_share share) {
    (void)context;
    switch (((const gm_map_attrs *)call->attrs)->function) {
    case GM_MAP_AFFINE: map_all(GM_MAP_AFFINE, call, share); break;
    case GM_MAP_EXP: map_all(GM_MAP_EXP, call, share); break;
    case GM_MAP_LOG: map_all(GM_MAP_LOG, call, share); break;
    case GM_MAP_SQRT: map_all(GM_MAP_SQRT, call, share); break;
    case GM_MAP_POWER: map_all(GM_MAP_POWER, call, share); break;
    case GM_MAP_ABS: map_all(GM_MAP_ABS, call, share); break;
    case GM_MAP_CLAMP: map_all(GM_MAP_CLAMP, call, share); break;
    case GM_MAP_NORMAL_CDF: map_all(GM_MAP_NORMAL_CDF, call, share); break;
    }
}

bool GM_CPU(map)(const gm_call *call) {
    gm_parallel_elements(call, gm_elements(call->out[0].type), 3, map_share, NULL);
    return true;
}

static void copy_share(const gm_call *call, void *context, gm_share share) {
    (void)context;
    const float *x = call->in[0].data;
    float *y = call->out[0].data;
    GM_SIMD for (int64_t i = share.begin; i < share.end; i++) y[i] = x[i];
}

bool GM_CPU(stop_gradient)(const gm_call *call) {
    if (call->in[0].data != call->out[0].data)
        gm_parallel_elements(call, gm_elements(call->out[0].type), 1, copy_share, NULL);
    return true;
}

static void to_real_share(const gm_call *call, void *context, gm_share share) {
    (void)context;
    const int32_t *ids = call->in[0].data;
    float *y = call->out[0].data;
    GM_SIMD for (int64_t i = share.begin; i < share.end; i++) y[i] = (float)ids[i];
}

bool GM_CPU(to_real)(const gm_call *call) {
    gm_parallel_elements(call, gm_elements(call->out[0].type), 1, to_real_share, NULL);
    return true;
}

GM_INLINE void broadcast_rows(gm_operator how, const gm_call *call, gm_share share) {
    gm_walk first = gm_walk_of(call->in[0].type, call->out[0].type);
    gm_walk second = gm_walk_of(call->in[1].type, call->out[0].type);
    int64_t width = first.sizes[0];
    for (int64_t row = share.begin; row < share.end; row++) {
        const float *a = gm_floats_at(call->in[0], gm_row_start(&first, row));
        const float *b = gm_floats_at(call->in[1], gm_row_start(&second, row));
        float *y = gm_floats_at(call->out[0], row * width);
        if (!first.strides[0]) {
            GM_SIMD for (int64_t i = 0; i < width; i++) y[i] = gm_operate(*a, how, b[i]);
        } else if (!second.strides[0]) {
            GM_SIMD for (int64_t i = 0; i < width; i++) y[i] = gm_operate(a[i], how, *b);
        } else {
            GM_SIMD for (int64_t i = 0; i < width; i++) y[i] = gm_operate(a[i], how, b[i]);
        }
    }
}

static void broadcast_share(const gm_call *call, void *context, gm_share share) {
    (void)context;
    switch (*(const gm_operator *)call->attrs) {
    case GM_PLUS: broadcast_rows(GM_PLUS, call, share); break;
    case GM_MINUS: broadcast_rows(GM_MINUS, call, share); break;
    case GM_TIMES: broadcast_rows(GM_TIMES, call, share); break;
    case GM_OVER: broadcast_rows(GM_OVER, call, share); break;
    }
}

bool GM_CPU(broadcast)(const gm_call *call) {
    const gm_type *type = call->out[0].type;
    gm_parallel(call, gm_rows(type), (double)gm_columns(type) + 20, broadcast_share, NULL);
    return true;
}

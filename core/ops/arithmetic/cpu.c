#include "core/backends/cpu/kernel.h"
#include "core/ops/arithmetic/op.h"

static void add_share(const gm_call *call, void *context, gm_share share) {
    (void)context;
    const float *a = call->in[0].data, *b = call->in[1].data;
    float *y = call->out[0].data;
    GM_SIMD for (int64_t i = share.begin; i < share.end; i++) y[i] = a[i] + b[i];
}

bool GM_CPU(add)(const gm_call *call) {
    gm_parallel_elements(call, gm_elements(call->out[0].type), 1, add_share, NULL);
    return true;
}

static void multiply_share(const gm_call *call, void *context, gm_share share) {
    (void)context;
    const float *a = call->in[0].data, *b = call->in[1].data;
    float *y = call->out[0].data;
    GM_SIMD for (int64_t i = share.begin; i < share.end; i++) y[i] = a[i] * b[i];
}

bool GM_CPU(multiply)(const gm_call *call) {
    gm_parallel_elements(call, gm_elements(call->out[0].type), 1, multiply_share, NULL);
    return true;
}

static void multiply_add_share(const gm_call *call, void *context, gm_share share) {
    (void)context;
    const float *a = call->in[0].data, *b = call->in[1].data, *c = call->in[2].data;
    float *y = call->out[0].data;
    GM_SIMD for (int64_t i = share.begin; i < share.end; i++) y[i] = a[i] * b[i] + c[i];
}

bool GM_CPU(multiply_add)(const gm_call *call) {
    gm_parallel_elements(call, gm_elements(call->out[0].type), 1,
                         call->in[2].data ? multiply_add_share : multiply_share, NULL);
    return true;
}

static void fill_share(const gm_call *call, void *context, gm_share share) {
    (void)context;
    const gm_fill_attrs *attrs = call->attrs;
    gm_fill_floats(gm_floats_at(call->out[0], share.begin), attrs->value, share.end - share.begin);
}

bool GM_CPU(fill)(const gm_call *call) {
    gm_parallel_elements(call, gm_elements(call->out[0].type), 1, fill_share, NULL);
    return true;
}

static void blend_share(const gm_call *call, void *context, gm_share share) {
    (void)context;
    float *target = call->in[0].data;
    const float *x = call->in[1].data, *weights = call->in[2].data;
    float keep = weights[0], take = weights[1];
    if (keep == 0) {
        GM_SIMD for (int64_t i = share.begin; i < share.end; i++) target[i] = take * x[i];
    } else {
        GM_SIMD for (int64_t i = share.begin; i < share.end; i++) target[i] = keep * target[i] + take * x[i];
    }
}

bool GM_CPU(blend)(const gm_call *call) {
    gm_parallel_elements(call, gm_elements(call->in[0].type), 1, blend_share, NULL);
    return true;
}

#include "core/ops/activation/cpu.h"

#include "core/ops/activation/scalar.h"

/* Inlined with a constant activation, so that the loop has no switch. The results are taken apart in a function of
 * their own because OpenMP would give each lane a private struct, which GCC cannot vectorise. */
GM_INLINE void activate_one(gm_activation activation, float x, float *y, float *slope) {
    gm_activated result = gm_activate_at(activation, x);
    *y = result.value;
    *slope = result.slope;
}

GM_INLINE void activate_all(gm_activation activation, const float *x, float *y, float *slopes, int64_t count) {
    if (slopes) {
        GM_ALONG_ROW(i, count, activate_one(activation, x[i], &y[i], &slopes[i]));
    } else {
        GM_ALONG_ROW(i, count, y[i] = gm_activate_at(activation, x[i]).value);
    }
}

void GM_CPU(activate_floats)(gm_activation activation, const float *x, float *y, float *slopes, int64_t count) {
    switch (activation) {
    case GM_IDENTITY: activate_all(GM_IDENTITY, x, y, slopes, count); break;
    case GM_RELU: activate_all(GM_RELU, x, y, slopes, count); break;
    case GM_GELU: activate_all(GM_GELU, x, y, slopes, count); break;
    case GM_GELU_TANH: activate_all(GM_GELU_TANH, x, y, slopes, count); break;
    case GM_SILU: activate_all(GM_SILU, x, y, slopes, count); break;
    case GM_SIGMOID: activate_all(GM_SIGMOID, x, y, slopes, count); break;
    case GM_TANH: activate_all(GM_TANH, x, y, slopes, count); break;
    }
}

static void activate_share(const gm_call *call, void *context, gm_share share) {
    (void)context;
    const float *x = gm_floats_at(call->in[0], share.begin);
    float *y = gm_floats_at(call->out[0], share.begin), *slopes = gm_optional_floats_at(call->out[1], share.begin);
    GM_CPU(activate_floats)(*(const gm_activation *)call->attrs, x, y, slopes, share.end - share.begin);
}

bool GM_CPU(activate)(const gm_call *call) {
    gm_parallel_elements(call, gm_elements(call->out[0].type), 4, activate_share, NULL);
    return true;
}

#include "core/backends/cpu/kernel.h"
#include "core/ops/clip/scalar.h"

/* Floats within a short run, for speed; doubles across runs, so that millions of terms lose nothing. */
static void squares_share(const gm_call *call, void *context, gm_share share) {
    (void)context;
    const int64_t run = 1024;
    const float *x = call->in[0].data;
    double total = 0;
    for (int64_t first = share.begin; first < share.end; first += run) {
        int64_t end = GM_MIN(first + run, share.end);
        float sum = 0;
        GM_SIMD_REDUCE(+ : sum) for (int64_t i = first; i < end; i++) sum += x[i] * x[i];
        total += sum;
    }
    ((double *)call->scratch)[share.index] = total;
}

bool GM_CPU(sum_squares)(const gm_call *call) {
    int shares = gm_parallel_elements(call, gm_elements(call->in[0].type), 1, squares_share, NULL);
    double total = call->in[1].data ? *(const float *)call->in[1].data : 0;
    for (int i = 0; i < shares; i++) total += ((const double *)call->scratch)[i];
    *(float *)call->out[0].data = (float)total;
    return true;
}

bool GM_CPU(scale_gradients)(const gm_call *call) {
    const gm_operand *in = call->in, *out = call->out;
    gm_scale_gradients_at(in[0].data, in[1].data, in[2].data, *(const float *)call->attrs, out[0].data, out[1].data);
    return true;
}

bool GM_CPU(limit_factor)(const gm_call *call) {
    const float *factor = call->in[0].data, *squares = call->in[1].data, *limit = call->attrs;
    *(float *)call->out[0].data = gm_limit_factor_at(*factor, *squares, *limit);
    return true;
}

bool GM_CPU(adjust_loss_scale)(const gm_call *call) {
    gm_adjust_loss_scale_at(call->in[0].data, call->in[1].data, call->in[2].data);
    return true;
}

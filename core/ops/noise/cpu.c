#include "core/backends/cpu/kernel.h"
#include "core/ops/noise/op.h"

static void add_noise_share(const gm_call *call, void *context, gm_share share) {
    (void)context;
    const gm_dropout_attrs *attrs = call->attrs;
    int64_t width = gm_columns(call->out[0].type), rows_per_example = gm_rows_per_example(call->out[0].type);
    for (int64_t row = share.begin; row < share.end; row++) {
        gm_key key = gm_dropout_row_key(attrs, call->in[1].data, rows_per_example, row);
        const float *x = gm_floats_at(call->in[0], row * width);
        float *y = gm_floats_at(call->out[0], row * width);
        for (int64_t i = 0; i < width; i++) y[i] = x[i] + gm_noise_at(*attrs, key, i);
    }
}

bool GM_CPU(add_noise)(const gm_call *call) {
    const gm_type *type = call->out[0].type;
    gm_parallel(call, gm_rows(type), 40.0 * (double)gm_columns(type), add_noise_share, NULL);
    return true;
}

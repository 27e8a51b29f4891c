#include "core/backends/cpu/kernel.h"
#include "core/ops/norm/op.h"

/* Two passes: the mean of the squares less the square of the mean would cancel. */
GM_INLINE gm_norm_stats measure(const float *x, int64_t width, const gm_norm_attrs *attrs) {
    float sum = 0, squares = 0;
    GM_ALONG_ROW_WITH(reduction(+ : sum), i, width, sum += x[i]);
    float mean = attrs->centered ? sum / (float)width : 0;
    GM_ALONG_ROW_WITH(reduction(+ : squares), i, width, squares += (x[i] - mean) * (x[i] - mean));
    return (gm_norm_stats){mean, 1 / sqrtf(squares / (float)width + attrs->epsilon)};
}

static void norm_share(const gm_call *call, void *context, gm_share share) {
    (void)context;
    int64_t width = gm_columns(call->in[0].type);
    const float *gain = call->in[1].data, *bias = call->in[2].data;
    gm_norm_stats *kept = call->out[1].data;
    for (int64_t row = share.begin; row < share.end; row++) {
        const float *x = gm_floats_at(call->in[0], row * width);
        float *y = gm_floats_at(call->out[0], row * width);
        gm_norm_stats stats = measure(x, width, call->attrs);
        if (bias) {
            GM_ALONG_ROW(i, width, y[i] = (x[i] - stats.mean) * stats.scale * gain[i] + bias[i]);
        } else {
            GM_ALONG_ROW(i, width, y[i] = (x[i] - stats.mean) * stats.scale * gain[i]);
        }
        if (kept) kept[row] = stats;
    }
}

bool GM_CPU(norm)(const gm_call *call) {
    gm_parallel(call, gm_rows(call->in[0].type), 3.0 * gm_columns(call->in[0].type), norm_share, NULL);
    return true;
}

GM_INLINE void back_row(const gm_call *call, int64_t row, int64_t width, float *dgain, float *dbias) {
    const float *dy = gm_floats_at(call->in[GM_NORM_DY], row * width);
    const float *x = gm_floats_at(call->in[GM_NORM_X], row * width), *gain = call->in[GM_NORM_GAIN].data;
    const float *residual = gm_optional_floats_at(call->in[GM_NORM_RESIDUAL], row * width);
    gm_norm_stats stats = ((const gm_norm_stats *)call->in[GM_NORM_STATS].data)[row];
    float *dx = gm_floats_at(call->out[0], row * width);

    float along_ones = 0, along_x = 0;
    GM_ALONG_ROW_WITH(reduction(+ : along_ones, along_x), i, width, {
        float unit = (x[i] - stats.mean) * stats.scale, d = dy[i];
        along_ones += d * gain[i];
        along_x += d * gain[i] * unit;
        dgain[i] += d * unit;
        dbias[i] += d;
    });
    float shift = ((const gm_norm_attrs *)call->attrs)->centered ? along_ones / (float)width : 0;
    float tilt = along_x / (float)width * stats.scale;
    if (residual) {
        GM_ALONG_ROW(i, width,
                     dx[i] = (dy[i] * gain[i] - shift - (x[i] - stats.mean) * tilt) * stats.scale + residual[i]);
    } else {
        GM_ALONG_ROW(i, width, dx[i] = (dy[i] * gain[i] - shift - (x[i] - stats.mean) * tilt) * stats.scale);
    }
}

static void back_share(const gm_call *call, void *context, gm_share share) {
    (void)context;
    int64_t width = gm_columns(call->in[GM_NORM_X].type);
    float *sums = (float *)call->scratch + share.index * gm_norm_sums_size(width);
    gm_fill_floats(sums, 0, 2 * width);
    for (int64_t row = share.begin; row < share.end; row++) back_row(call, row, width, sums, sums + width);
}

bool GM_CPU(norm_back)(const gm_call *call) {
    const gm_type *x = call->in[GM_NORM_X].type;
    int64_t width = gm_columns(x);
    int shares = gm_parallel(call, gm_rows(x), 4.0 * width, back_share, NULL);
    for (int part = 0; part < 2; part++) {
        float *total = call->out[1 + part].data;
        gm_fill_floats(total, 0, width);
        for (int i = 0; i < shares; i++)
            gm_add_floats(total, (float *)call->scratch + i * gm_norm_sums_size(width) + part * width, width);
    }
    return true;
}

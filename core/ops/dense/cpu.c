#include "core/ops/activation/cpu.h"
#include "core/backends/cpu/product.h"
#include "core/ops/cast/cpu.h"
#include "core/ops/dense/op.h"
#include "core/ops/dropout/cpu.h"

/* Row by row, so that each later pass finds the row in the nearest cache. */
static void finish_tile(const gm_call *call, gm_tile tile) {
    const gm_dense_attrs *attrs = call->attrs;
    const float *bias = gm_optional_floats_at(call->in[GM_DENSE_BIAS], tile.column);
    const gm_clock *clock = call->in[GM_DENSE_CLOCK].data;
    int64_t width = gm_columns(call->out[0].type), rows_per_example = gm_rows_per_example(call->out[0].type);
    for (int64_t row = tile.row; row < tile.row + tile.rows; row++) {
        int64_t at = row * width + tile.column;
        float *y = gm_floats_at(call->out[0], at), *slopes = gm_optional_floats_at(call->out[1], at);
        const float *residual = gm_optional_floats_at(call->in[GM_DENSE_RESIDUAL], at);
        if (bias) gm_add_floats(y, bias, tile.columns);
        if (attrs->activation != GM_IDENTITY) GM_CPU(activate_floats)(attrs->activation, y, y, slopes, tile.columns);
        if (clock) {
            gm_key key = gm_dropout_row_key(&attrs->dropout, clock, rows_per_example, row);
            gm_drop_floats(attrs->dropout, key, tile.column, y, y, tile.columns);
        }
        if (residual) gm_add_floats(y, residual, tile.columns);
    }
}

static bool multiply(const gm_call *call, gm_dense_product p, void (*epilogue)(const gm_call *, gm_tile)) {
    gm_product product = {.a = p.a.data,
                          .b = p.b.data,
                          .c = call->out[0].data,
                          .m = p.m,
                          .n = p.n,
                          .k = p.k,
                          .a_transposed = p.a_transposed,
                          .b_transposed = p.b_transposed,
                          .by_rows = ((const gm_dense_attrs *)call->attrs)->by_rows,
                          .epilogue = epilogue};
    if (p.a.type->dtype != GM_F32) {
        float *wide = call->scratch;
        product.a = GM_CPU(widen)(call, p.a, wide);
        product.b = GM_CPU(widen)(call, p.b, wide + p.m * p.k);
    }
    GM_CPU(multiply_matrices)(call, &product);
    return true;
}

bool GM_CPU(dense)(const gm_call *call) { return multiply(call, gm_product_of_dense(call), finish_tile); }

bool GM_CPU(dense_back)(const gm_call *call) { return multiply(call, gm_product_of_dense_back(call), NULL); }

/* Each share sums some rows into its own row of the scratch memory. */
static void sum_share(const gm_call *call, void *context, gm_share share) {
    (void)context;
    int64_t width = gm_columns(call->in[0].type);
    float *sums = (float *)call->scratch + share.index * gm_sums_stride(call);
    gm_fill_floats(sums, 0, width);
    for (int64_t row = share.begin; row < share.end; row++)
        gm_add_floats(sums, gm_floats_at(call->in[0], row * width), width);
}

static void join_share(const gm_call *call, void *context, gm_share share) {
    float *sums = gm_floats_at(call->out[0], share.begin);
    gm_fill_floats(sums, 0, share.end - share.begin);
    for (int part = 0; part < *(const int *)context; part++)
        gm_add_floats(sums, (const float *)call->scratch + part * gm_sums_stride(call) + share.begin,
                      share.end - share.begin);
}

bool GM_CPU(sum_rows)(const gm_call *call) {
    int64_t width = gm_columns(call->in[0].type);
    int parts = gm_parallel(call, gm_rows(call->in[0].type), (double)width, sum_share, NULL);
    gm_parallel_elements(call, width, parts, join_share, &parts);
    return true;
}

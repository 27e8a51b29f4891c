#include "core/backends/cpu/kernel.h"
#include "core/ops/pool/scalar.h"

/* A pixel of y with its window. `x` is the offset of its image, and `y` its own. */
typedef struct {
    int64_t x, y, row, column;
    gm_pool_window rows, columns;
} window;

GM_INLINE window window_at(const gm_pooling *p, int64_t image, int64_t row, int64_t column) {
    return (window){image * p->down.whole * p->across.whole * p->depth,
                    ((image * p->down.pooled + row) * p->across.pooled + column) * p->depth,
                    row,
                    column,
                    gm_window_of(p, p->down, row),
                    gm_window_of(p, p->across, column)};
}

GM_INLINE void keep_largest(float *y, int32_t *winners, const float *x, int32_t place, int64_t depth) {
    if (winners) GM_SIMD for (int64_t c = 0; c < depth; c++) winners[c] = gm_beats(x[c], y[c]) ? place : winners[c];
    GM_SIMD for (int64_t c = 0; c < depth; c++) y[c] = gm_beats(x[c], y[c]) ? x[c] : y[c];
}

GM_INLINE void add_scaled(float *to, const float *from, float scale, int64_t depth) {
    GM_SIMD for (int64_t c = 0; c < depth; c++) to[c] += scale * from[c];
}

GM_INLINE void pool_window(const gm_call *call, const gm_pooling *p, window w) {
    bool largest = p->attrs.how == GM_POOL_LARGEST;
    float *y = gm_floats_at(call->out[0], w.y), share = gm_share_in_mean(p, w.row, w.column);
    int32_t *winners = call->out[1].data ? (int32_t *)call->out[1].data + w.y : NULL;
    int32_t first = (int32_t)(w.rows.begin * p->across.whole + w.columns.begin);
    gm_fill_floats(y, largest ? -INFINITY : 0, p->depth);
    if (winners) GM_SIMD for (int64_t c = 0; c < p->depth; c++) winners[c] = first;
    for (int64_t row = w.rows.begin; row < w.rows.end; row++) {
        for (int64_t column = w.columns.begin; column < w.columns.end; column++) {
            int64_t place = row * p->across.whole + column;
            const float *x = gm_floats_at(call->in[0], w.x + place * p->depth);
            if (largest)
                keep_largest(y, winners, x, (int32_t)place, p->depth);
            else
                add_scaled(y, x, share, p->depth);
        }
    }
}

/* An item is a row of y. */
static void pool_share(const gm_call *call, void *context, gm_share share) {
    const gm_pooling p = *(const gm_pooling *)context;
    for (int64_t line = share.begin; line < share.end; line++)
        for (int64_t column = 0; column < p.across.pooled; column++)
            pool_window(call, &p, window_at(&p, line / p.down.pooled, line % p.down.pooled, column));
}

static void share_rows(const gm_call *call, gm_pooling p, gm_worker *worker) {
    int64_t rows = call->out[0].type->axes[0].size * call->out[0].type->axes[1].size;
    gm_parallel(call, rows, (double)(gm_elements(call->in[0].type) + gm_elements(call->out[0].type)) / (double)rows,
                worker, &p);
}

bool GM_CPU(pool)(const gm_call *call) {
    share_rows(call, gm_pooling_of(call, call->in[0].type, call->out[0].type), pool_share);
    return true;
}

/* Gives a window's gradient to one of its rows. */
GM_INLINE void spread_window(const gm_call *call, const gm_pooling *p, window w, int64_t row) {
    const float *dy = gm_floats_at(call->in[0], w.y);
    const int32_t *winners = call->in[1].data ? (const int32_t *)call->in[1].data + w.y : NULL;
    for (int64_t column = w.columns.begin; column < w.columns.end; column++) {
        int32_t place = (int32_t)(row * p->across.whole + column);
        float *dx = gm_floats_at(call->out[0], w.x + place * p->depth);
        if (winners)
            GM_SIMD for (int64_t c = 0; c < p->depth; c++) dx[c] += winners[c] == place ? dy[c] : 0;
        else
            add_scaled(dx, dy, gm_share_in_mean(p, w.row, w.column), p->depth);
    }
}

/* An item is a row of x. */
static void pool_back_share(const gm_call *call, void *context, gm_share share) {
    const gm_pooling p = *(const gm_pooling *)context;
    for (int64_t line = share.begin; line < share.end; line++) {
        int64_t image = line / p.down.whole, row = line % p.down.whole, floats = p.across.whole * p.depth;
        gm_fill_floats(gm_floats_at(call->out[0], line * floats), 0, floats);
        gm_pool_window over = gm_windows_over(&p, p.down, row);
        for (int64_t down = over.begin; down < over.end; down++)
            for (int64_t across = 0; across < p.across.pooled; across++)
                spread_window(call, &p, window_at(&p, image, down, across), row);
    }
}

bool GM_CPU(pool_back)(const gm_call *call) {
    share_rows(call, gm_pooling_of(call, call->out[0].type, call->in[0].type), pool_back_share);
    return true;
}

/* Where a pool's windows lie, for both devices. */
#pragma once

#include "core/ops/pool/op.h"

typedef struct {
    int64_t begin, end;
} gm_pool_window;

/* One of the two axes: its length in x, and in y. */
typedef struct {
    int64_t whole, pooled;
} gm_pool_side;

typedef struct {
    gm_pool_attrs attrs;
    gm_pool_side down, across;
    int64_t depth;
} gm_pooling;

static inline gm_pooling gm_pooling_of(const gm_call *call, const gm_type *x, const gm_type *y) {
    gm_pooling p = {*(const gm_pool_attrs *)call->attrs,
                    {x->axes[1].size, y->axes[1].size},
                    {x->axes[2].size, y->axes[2].size},
                    x->axes[3].size};
    return p;
}

/* The places of x in the window of place `at` of y. */
GM_HD gm_pool_window gm_window_of(const gm_pooling *p, gm_pool_side side, int64_t at) {
    int64_t begin = at * p->attrs.windows.stride - p->attrs.windows.padding;
    gm_pool_window window = {GM_MAX(begin, 0), GM_MIN(begin + p->attrs.windows.size, side.whole)};
    if (p->attrs.how != GM_POOL_ADAPTIVE) return window;
    window.begin = at * side.whole / side.pooled;
    window.end = GM_CEIL_DIV((at + 1) * side.whole, side.pooled);
    return window;
}

/* The places of y whose windows hold place `at` of x. */
GM_HD gm_pool_window gm_windows_over(const gm_pooling *p, gm_pool_side side, int64_t at) {
    if (p->attrs.how == GM_POOL_ADAPTIVE) {
        gm_pool_window over = {at * side.pooled / side.whole, GM_CEIL_DIV((at + 1) * side.pooled, side.whole)};
        return over;
    }
    gm_windows w = p->attrs.windows;
    at += w.padding;
    gm_pool_window over = {at < w.size ? 0 : (at - w.size) / w.stride + 1, GM_MIN(at / w.stride + 1, side.pooled)};
    return over;
}

/* What each value in the window of one pixel of y counts in its mean. */
GM_HD float gm_share_in_mean(const gm_pooling *p, int64_t row, int64_t column) {
    if (p->attrs.how != GM_POOL_ADAPTIVE) return 1 / (float)(p->attrs.windows.size * p->attrs.windows.size);
    gm_pool_window rows = gm_window_of(p, p->down, row), columns = gm_window_of(p, p->across, column);
    return 1 / (float)((rows.end - rows.begin) * (columns.end - columns.begin));
}

GM_HD bool gm_beats(float x, float best) { return (x > best) | (x != x); }

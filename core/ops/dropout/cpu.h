#pragma once

#include "core/backends/cpu/kernel.h"
#include "core/ops/dropout/op.h"

/* Drops from `count` floats that stand in their row from `column` on. `y` may be `x`. */
GM_INLINE void gm_drop_floats(gm_dropout_attrs attrs, gm_key row_key, int64_t column, const float *x, float *y,
                              int64_t count) {
    uint32_t first = (uint32_t)column;
    GM_ALONG_ROW(i, count, y[i] = x[i] * gm_dropout_factor(attrs, row_key, first + (uint32_t)i));
}

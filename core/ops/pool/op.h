/* Pooling of images [batch, height, width, channels], channel by channel, with PyTorch's rules. */
#pragma once

#include "core/graph/op.h"

/* Square windows, over images with `padding` on every side. Windows that would pass the padded edge are left out. */
typedef struct {
    int64_t size, stride, padding; /* A stride of 0 is the size. */
} gm_windows;

/* The padding never wins, and NaN always does. Of equals, the first in row-major order gets the gradient. */
gm_val gm_pool_largest(gm_graph *g, gm_val x, gm_windows windows);
/* The padding counts, as zeros. */
gm_val gm_pool_mean(gm_graph *g, gm_val x, gm_windows windows);
/* Of n places along an axis of length L, place i is the mean from floor(i L / n) up to ceil((i + 1) L / n). */
gm_val gm_pool_to_size(gm_graph *g, gm_val x, int64_t height, int64_t width);

typedef enum { GM_POOL_LARGEST, GM_POOL_MEAN, GM_POOL_ADAPTIVE } gm_pool_method;

typedef struct {
    gm_pool_method how;
    gm_windows windows;
    int64_t area[2]; /* The result's height and width, for an adaptive pool and for a gradient. */
} gm_pool_attrs;

/* Outputs: y, and if a gradient needs them the i32 places of the largest values within their images. */
GM_DECLARE_OP(pool);
/* Inputs: the gradient of y, and those places if there are any. Output: the gradient of x. */
GM_DECLARE_OP(pool_back);

/* Products of blocks that sit in the cache, for use inside a kernel: no packing and no threads. */
#pragma once

#include "core/backends/cpu/kernel.h"

/* The sums of so many rows by so many columns fill most of the registers. */
enum { GM_PRODUCT_ROWS = 6, GM_PANEL_VECTORS = GM_LANES == 16 ? 4 : 2, GM_PANEL = GM_PANEL_VECTORS * GM_LANES };

/* c[m, n] = a[m, k] b[k, n], or += with `accumulate`. Elements of a are only broadcast, so it may be transposed. */
typedef struct {
    const float *a, *b;
    float *c;
    int64_t m, n, k;
    int64_t a_row, a_column, b_row, c_row; /* Strides. */
    bool accumulate;
    int64_t b_panel; /* If b is packed: the stride from each GM_PANEL of its columns to the next. */
    bool in_order;   /* Each term goes into c in its turn, so cutting k into pieces changes no bit. */
} gm_small_product;

void GM_CPU(multiply_small)(const gm_small_product *product);

GM_INLINE void gm_multiply_small(gm_small_product product) { GM_CPU(multiply_small)(&product); }

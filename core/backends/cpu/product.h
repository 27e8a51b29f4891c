/* Matrix products for kernels, shared among threads by tiles of the result. */
#pragma once

#include "core/backends/cpu/kernel.h"

typedef struct {
    int64_t row, rows, column, columns;
} gm_tile;

/* c[m, n] = a[m, k] b[k, n], all row-major and contiguous. A transposed factor is stored the other way round. */
typedef struct {
    const float *a, *b;
    float *c;
    int64_t m, n, k;
    bool a_transposed, b_transposed;
    /* Optional: runs on each finished part of c, on the thread whose cache holds it. */
    void (*epilogue)(const gm_call *call, gm_tile tile);
    bool by_rows; /* A row of c gets the same bits however many rows there are. */
} gm_product;

void GM_CPU(multiply_matrices)(const gm_call *call, const gm_product *product);

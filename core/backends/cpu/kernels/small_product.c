#include "core/backends/cpu/small_product.h"

#include "core/backends/cpu/vector.h"

enum { ROWS = GM_PRODUCT_ROWS, VECTORS = GM_PANEL_VECTORS, LINE = GM_CACHE_LINE / sizeof(float) };

/* The columns of a panel, in `vectors`. The last of those has `last` lanes of its own. Where it can, it overlaps the
 * one before it, as masked stores are slow. */
typedef struct {
    int vectors, last;
    bool masked;
} columns;

GM_INLINE int offset_of(columns n, int v) {
    return v && v == n.vectors - 1 ? (v - 1) * GM_LANES + n.last : v * GM_LANES;
}

GM_INLINE gm_vector load(const float *row, columns n, int v) {
    if (n.masked) return gm_load_part(row, n.last);
    return *(const gm_vector *)(row + offset_of(n, v));
}

GM_INLINE void store(float *row, columns n, int v, gm_vector x) {
    if (n.masked) {
        gm_store_part(row, x, n.last);
    } else {
        *(gm_vector *)(row + offset_of(n, v)) = x;
    }
}

/* `rows` and the count of vectors are constants at each call, so the sums stay in registers. */
GM_INLINE void multiply_panel(const gm_small_product *p, const float *a, const float *b, float *c, int rows,
                              columns n) {
    const int64_t a_row = p->a_row, a_column = p->a_column, b_row = p->b_row, c_row = p->c_row;
    gm_vector sums[ROWS][VECTORS];
    GM_UNROLLED for (int i = 0; i < rows; i++) {
        GM_UNROLLED for (int v = 0; v < n.vectors; v++) sums[i][v] = (gm_vector){0};
        GM_UNROLLED for (int j = 0; j < n.vectors * GM_LANES; j += LINE) __builtin_prefetch(c + i * c_row + j, 1);
    }
    if (p->accumulate && p->in_order) {
        GM_UNROLLED for (int i = 0; i < rows; i++) {
            GM_UNROLLED for (int v = 0; v < n.vectors; v++) sums[i][v] = load(c + i * c_row, n, v);
        }
    }
    GM_PRAGMA(GCC unroll 2) for (int64_t left = p->k; left > 0; left--, a += a_column, b += b_row) {
        gm_vector factors[VECTORS];
        GM_UNROLLED for (int v = 0; v < n.vectors; v++) factors[v] = load(b, n, v);
        GM_UNROLLED for (int i = 0; i < rows; i++) {
            GM_UNROLLED for (int v = 0; v < n.vectors; v++) {
                sums[i][v] += a[i * a_row] * factors[v];
                GM_SETTLE(sums[i][v]);
            }
        }
    }
    if (p->accumulate && !p->in_order) {
        GM_UNROLLED for (int i = 0; i < rows; i++) {
            GM_UNROLLED for (int v = 0; v < n.vectors; v++) sums[i][v] += load(c + i * c_row, n, v);
        }
    }
    GM_UNROLLED for (int i = 0; i < rows; i++) {
        GM_UNROLLED for (int v = 0; v < n.vectors; v++) store(c + i * c_row, n, v, sums[i][v]);
    }
}

GM_INLINE void multiply_rows(const gm_small_product *p, int64_t row, int rows) {
    const float *a = p->a + row * p->a_row, *b = p->b;
    float *c = p->c + row * p->c_row;
    int64_t left = p->n, b_panel = p->b_panel ? p->b_panel : GM_PANEL;
    for (; left >= GM_PANEL; left -= GM_PANEL, b += b_panel, c += GM_PANEL)
        multiply_panel(p, a, b, c, rows, (columns){VECTORS, GM_LANES, false});
    if (left > 0 && left < GM_LANES) multiply_panel(p, a, b, c, rows, (columns){1, (int)left, true});
    if (left == GM_LANES) multiply_panel(p, a, b, c, rows, (columns){1, GM_LANES, false});
    GM_UNROLLED for (int vectors = 2; vectors <= VECTORS; vectors++) {
        int last = (int)left - (vectors - 1) * GM_LANES;
        if (last > 0 && last <= GM_LANES) multiply_panel(p, a, b, c, rows, (columns){vectors, last, false});
    }
}

#define ROWS_FUNCTION(rows)                                                                                            \
    static void multiply_##rows(const gm_small_product *p, int64_t row) { multiply_rows(p, row, rows); }
ROWS_FUNCTION(1)
ROWS_FUNCTION(2)
ROWS_FUNCTION(3)
ROWS_FUNCTION(4)
ROWS_FUNCTION(5)
ROWS_FUNCTION(6)

void GM_CPU(multiply_small)(const gm_small_product *product) {
    static void (*const functions[ROWS])(const gm_small_product *, int64_t) = {multiply_1, multiply_2, multiply_3,
                                                                               multiply_4, multiply_5, multiply_6};
    for (int64_t row = 0, rows; row < product->m; row += rows) {
        int64_t left = product->m - row;
        rows = left <= ROWS ? left : left < ROWS + 4 ? 4 : ROWS; /* Fewer than four rows wait for their own sums. */
        functions[rows - 1](product, row);
    }
}

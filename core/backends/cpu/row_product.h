/* Products for prediction. A row of the result has the same bits however many rows and threads there are, which oneDNN
 * does not promise. With few rows, b is read once, as it lies, so the product runs at the speed of memory. */
#pragma once

#include <string.h>

#include "core/backends/cpu/product.h"
#include "core/backends/cpu/small_product.h"

enum {
    GM_FEW_ROWS = 8,
    GM_STREAMS = 8, /* Rows of b that are read side by side. */
    GM_PACKED_DEPTH = 256,
    GM_PACKED_WIDTH = GM_BLOCK_VECTORS * GM_LANES,
    GM_CACHED_ROWS = 128, /* Of a, that stay in the second cache while b passes. */
    GM_DOT_ROWS = GM_LANES == 16 ? 4 : 3,
    GM_LINE_FLOATS = GM_CACHE_LINE / sizeof(float),
};

/* The tile's terms from `first` on, `depth` of them, are added one by one to those before. */
static inline gm_small_product gm_terms_of_tile(const gm_product *p, gm_tile tile, int64_t first, int64_t depth) {
    return (gm_small_product){.a = p->a + tile.row * p->k + first,
                              .b = p->b + first * p->n + tile.column,
                              .c = p->c + tile.row * p->n + tile.column,
                              .m = tile.rows,
                              .n = tile.columns,
                              .k = GM_MIN(depth, p->k - first),
                              .a_row = p->k,
                              .a_column = 1,
                              .b_row = p->n,
                              .c_row = p->n,
                              .accumulate = first > 0};
}

/* Adds GM_STREAMS terms to whole vectors. A thread's columns may be too short a run for the processor to fetch ahead by
 * itself. `rows` may be a constant. */
GM_INLINE void gm_add_streams(gm_small_product t, int64_t rows) {
    for (int64_t j = 0; j < t.n; j += GM_LANES) {
        gm_vector b[GM_STREAMS];
        for (int k = 0; k < GM_STREAMS; k++) {
            b[k] = *(const gm_vector *)(t.b + k * t.b_row + j);
            if (rows == 1) __builtin_prefetch(t.b + (k + GM_STREAMS) * t.b_row + j, 0, 2);
        }
        for (int64_t i = 0; i < rows; i++) {
            gm_vector *c = (gm_vector *)(t.c + i * t.c_row + j), sum = t.accumulate ? *c : (gm_vector){0};
            for (int k = 0; k < GM_STREAMS; k++) sum += t.a[i * t.a_row + k] * b[k];
            *c = sum;
        }
    }
}

/* Four rows at a time: more would evict each other where the width is a power of two. */
static inline void gm_multiply_streaming(const gm_product *p, gm_tile tile) {
    int64_t whole = tile.columns - tile.columns % GM_LANES;
    for (int64_t first = 0; first < p->k; first += GM_STREAMS) {
        for (int64_t row = 0; row < tile.rows; row += 4) {
            gm_tile part = {tile.row + row, GM_MIN(4, tile.rows - row), tile.column, whole};
            gm_small_product terms = gm_terms_of_tile(p, part, first, GM_STREAMS);
            if (terms.k < GM_STREAMS)
                gm_multiply_small(terms);
            else if (part.rows == 1)
                gm_add_streams(terms, 1);
            else
                gm_add_streams(terms, part.rows);
        }
    }
    gm_tile rest = {tile.row, tile.rows, tile.column + whole, tile.columns - whole};
    gm_multiply_small(gm_terms_of_tile(p, rest, 0, p->k));
}

static inline void gm_multiply_packed(const gm_product *p, gm_tile tile) {
    _Alignas(GM_CACHE_LINE) float packed[GM_PACKED_DEPTH * GM_PACKED_WIDTH];
    for (int64_t first = 0; first < p->k; first += GM_PACKED_DEPTH) {
        for (int64_t at = 0; at < tile.columns; at += GM_PACKED_WIDTH) {
            gm_tile panel = {tile.row, tile.rows, tile.column + at, GM_MIN(GM_PACKED_WIDTH, tile.columns - at)};
            gm_small_product terms = gm_terms_of_tile(p, panel, first, GM_PACKED_DEPTH);
            if (panel.columns == GM_PACKED_WIDTH) {
                for (int64_t k = 0; k < terms.k; k++)
                    memcpy(packed + k * GM_PACKED_WIDTH, terms.b + k * p->n, GM_PACKED_WIDTH * sizeof(float));
                terms.b = packed;
                terms.b_row = GM_PACKED_WIDTH;
            }
            gm_multiply_small(terms);
        }
    }
}

typedef float gm_four __attribute__((vector_size(4 * sizeof(float))));

GM_INLINE gm_four gm_fold(gm_vector x) {
#if GM_LANES == 16
    return (__builtin_shufflevector(x, x, 0, 1, 2, 3) + __builtin_shufflevector(x, x, 4, 5, 6, 7)) +
           (__builtin_shufflevector(x, x, 8, 9, 10, 11) + __builtin_shufflevector(x, x, 12, 13, 14, 15));
#elif GM_LANES == 8
    return __builtin_shufflevector(x, x, 0, 1, 2, 3) + __builtin_shufflevector(x, x, 4, 5, 6, 7);
#else
    return x;
#endif
}

/* The sums of neighbours: a's two, then b's. */
GM_INLINE gm_four gm_add_pairs(gm_four a, gm_four b) {
    return __builtin_shufflevector(a, b, 0, 2, 4, 6) + __builtin_shufflevector(a, b, 1, 3, 5, 7);
}

/* For a transposed b: some rows of a against four of b, or fewer at its end. `rows` is a constant at each call. */
GM_INLINE void gm_dot_block(const gm_product *p, int64_t row, int64_t column, int rows) {
    const float *a = p->a + row * p->k, *b[4];
    int64_t columns = GM_MIN(4, p->n - column), whole = p->k - p->k % GM_LANES;
    for (int j = 0; j < 4; j++) b[j] = p->b + (column + GM_MIN(j, columns - 1)) * p->k;
    gm_vector sums[GM_DOT_ROWS][4];
    for (int i = 0; i < rows; i++)
        for (int j = 0; j < 4; j++) sums[i][j] = (gm_vector){0};
    for (int64_t k = 0; k < whole; k += GM_LANES) {
        for (int j = 0; j < 4; j++) __builtin_prefetch(b[j] + 4 * p->k + k, 0, 2);
        for (int j = 0; j < 4; j++)
            for (int i = 0; i < rows; i++)
                sums[i][j] += *(const gm_vector *)(a + i * p->k + k) * *(const gm_vector *)(b[j] + k);
    }
    gm_four dots[GM_DOT_ROWS];
    for (int i = 0; i < rows; i++)
        dots[i] = gm_add_pairs(gm_add_pairs(gm_fold(sums[i][0]), gm_fold(sums[i][1])),
                               gm_add_pairs(gm_fold(sums[i][2]), gm_fold(sums[i][3])));
    for (int64_t k = whole; k < p->k; k++)
        for (int i = 0; i < rows; i++) dots[i] += a[i * p->k + k] * (gm_four){b[0][k], b[1][k], b[2][k], b[3][k]};
    for (int i = 0; i < rows; i++) {
        float *c = p->c + (row + i) * p->n + column;
        if (columns == 4) memcpy(c, &dots[i], sizeof dots[i]);
        for (int j = 0; columns < 4 && j < columns; j++) c[j] = dots[i][j];
    }
}

static inline void gm_multiply_by_dots(const gm_product *p, gm_tile tile) {
    for (int64_t column = tile.column; column < tile.column + tile.columns; column += 4) {
        int64_t row = tile.row, end = tile.row + tile.rows;
        for (; (end - row) % GM_DOT_ROWS; row++) gm_dot_block(p, row, column, 1);
        for (; row < end; row += GM_DOT_ROWS) gm_dot_block(p, row, column, GM_DOT_ROWS);
    }
}

/* Its items are the tiles of GM_CACHED_ROWS by a cache line, row after row. */
static inline void gm_row_product_share(const gm_call *call, void *context, gm_share share) {
    const gm_product *p = context;
    int64_t across = GM_CEIL_DIV(p->n, GM_LINE_FLOATS);
    for (int64_t item = share.begin, count; item < share.end; item += count) {
        count = GM_MIN(share.end - item, across - item % across);
        int64_t row = item / across * GM_CACHED_ROWS, column = item % across * GM_LINE_FLOATS;
        gm_tile tile = {row, GM_MIN(GM_CACHED_ROWS, p->m - row), column, GM_MIN(count * GM_LINE_FLOATS, p->n - column)};
        (p->b_transposed            ? gm_multiply_by_dots
         : tile.rows <= GM_FEW_ROWS ? gm_multiply_streaming
                                    : gm_multiply_packed)(p, tile);
        if (p->epilogue) p->epilogue(call, tile);
    }
}

/* `a` must not be transposed. */
static inline void gm_multiply_by_rows(const gm_call *call, gm_product *p) {
    int64_t items = GM_CEIL_DIV(p->m, GM_CACHED_ROWS) * GM_CEIL_DIV(p->n, GM_LINE_FLOATS);
    double cost = (double)(p->k * GM_LINE_FLOATS) * fmax(1, (double)GM_MIN(p->m, GM_CACHED_ROWS) / GM_FEW_ROWS);
    gm_parallel(call, items, cost, gm_row_product_share, p);
}

/* A block of b is packed into panels and stays in the second cache. A few rows of a at a time, which stay in the first,
 * pass over its panels. So c is written row by row, and the epilogue finds it in the cache. */
#include "core/backends/cpu/product.h"

#include <string.h>

#include "core/backends/cpu/small_product.h"
#include "core/backends/cpu/vector.h"
#include "core/base/machine.h"

enum {
    LEAST_BLOCK_FLOATS = 80 << 10,
    MOST_BLOCK_FLOATS = 256 << 10,
    ROWS = GM_PRODUCT_ROWS,
    MOST_DEPTH = 320,
    PIECE_DEPTH = MOST_DEPTH + 8, /* So that the pieces of a strip fall in different sets of the cache. */
    AHEAD = 8,                    /* Rows that packing prefetches. */
    FEW_ROWS = 2 * ROWS,
    FEW_DOTS = 4,
    DOT_ROWS = GM_LANES == 16 ? 4 : 3,
    STRIP = 8 * GM_PRODUCT_ROWS, /* Rows between epilogues. In a transposed a, they fill whole cache lines. */
    LINE = GM_CACHE_LINE / sizeof(float),
};

/* Some columns of b, over some of its depth. */
typedef struct {
    int64_t column, columns, first, depth;
} block;

static void pack_b(const gm_product *p, block at, float *panels) {
    if (p->b_transposed) {
        for (int64_t j = 0; j < at.columns; j += GM_PANEL)
            gm_transpose_floats(panels + j * at.depth, GM_PANEL, p->b + (at.column + j) * p->k + at.first, p->k,
                                GM_MIN(GM_PANEL, at.columns - j), at.depth);
        return;
    }
    for (int64_t k = 0; k < at.depth; k++) {
        const float *from = p->b + (at.first + k) * p->n + at.column;
        float *to = panels + k * GM_PANEL;
        int64_t j = 0;
        for (; j + GM_PANEL <= at.columns; j += GM_PANEL) {
            for (int i = 0; i < GM_PANEL; i += LINE) __builtin_prefetch(from + AHEAD * p->n + j + i);
            GM_UNROLLED for (int v = 0; v < GM_PANEL_VECTORS; v++)((gm_vector *)(to + j * at.depth))[v] =
                ((const gm_vector *)(from + j))[v];
        }
        for (int64_t i = 0; j + i < at.columns; i += GM_LANES)
            *(gm_vector *)(to + j * at.depth + i) =
                gm_load_part(from + j + i, (int)GM_MIN(GM_LANES, at.columns - j - i));
    }
}

/* Down its columns, a transposed a would use few of the cache's sets. So a strip is copied, as [piece, depth, ROWS]. */
static void pack_strip(const float *from, int64_t stride, int64_t rows, int64_t depth, float *to) {
    for (int64_t k = 0; k < depth; k++, from += stride, to += ROWS) {
        for (int i = 0; i <= STRIP; i += LINE) __builtin_prefetch(from + AHEAD * stride + GM_MIN(i, STRIP - 1));
        int64_t row = 0;
        for (; row + ROWS <= rows; row += ROWS) memcpy(to + row * PIECE_DEPTH, from + row, sizeof(float[ROWS]));
        for (int i = 0; i < ROWS - 1 && row + i < rows; i++) to[row * PIECE_DEPTH + i] = from[row + i];
    }
}

static void multiply_strip(const gm_product *p, gm_small_product part, block at, int64_t row, int64_t rows) {
    _Alignas(GM_CACHE_LINE) float strip[STRIP * PIECE_DEPTH];
    if (p->a_transposed) pack_strip(p->a + at.first * p->m + row, p->m, rows, at.depth, strip);
    for (int64_t i = 0; i < rows; i += ROWS) {
        part.m = GM_MIN(ROWS, rows - i);
        part.a = p->a_transposed ? strip + i * PIECE_DEPTH : p->a + (row + i) * p->k + at.first;
        part.c = p->c + (row + i) * p->n + at.column;
        GM_CPU(multiply_small)(&part);
    }
}

static void multiply_block(const gm_call *call, const gm_product *p, gm_tile tile, block at) {
    _Alignas(GM_CACHE_LINE) float panels[MOST_BLOCK_FLOATS];
    pack_b(p, at, panels);
    gm_small_product part = {.b = panels,
                             .n = at.columns,
                             .k = at.depth,
                             .a_row = p->a_transposed ? 1 : p->k,
                             .a_column = p->a_transposed ? ROWS : 1,
                             .b_row = GM_PANEL,
                             .c_row = p->n,
                             .accumulate = at.first > 0,
                             .b_panel = GM_PANEL * at.depth,
                             .in_order = p->by_rows};
    for (int64_t row = tile.row, end = tile.row + tile.rows; row < end; row += STRIP) {
        int64_t rows = GM_MIN(STRIP, end - row);
        multiply_strip(p, part, at, row, rows);
        if (p->epilogue && at.first + at.depth == p->k) p->epilogue(call, (gm_tile){row, rows, at.column, at.columns});
    }
}

/* The size of even pieces of `whole` that are at most `most`, which is a multiple of `step`, as the size is. */
static int64_t even_piece(int64_t whole, int64_t most, int64_t step) {
    return GM_MAX(GM_ROUND_UP(GM_CEIL_DIV(whole, GM_MAX(GM_CEIL_DIV(whole, most), 1)), step), step);
}

static void multiply_by_blocks(const gm_call *call, const gm_product *p, gm_tile tile) {
    int64_t depth = even_piece(p->k, MOST_DEPTH, GM_SQUARE);
    /* A block takes half of the cache. Its width, unlike its depth, changes no bit. */
    int64_t floats = GM_MIN(GM_MAX(gm_cache_bytes() / 2 / (long)sizeof(float), LEAST_BLOCK_FLOATS), MOST_BLOCK_FLOATS);
    int64_t width = even_piece(tile.columns, floats / depth / GM_PANEL * GM_PANEL, GM_PANEL);
    for (int64_t column = tile.column, end = tile.column + tile.columns; column < end; column += width) {
        int64_t first = 0;
        do {
            multiply_block(call, p, tile,
                           (block){column, GM_MIN(width, end - column), first, GM_MIN(depth, p->k - first)});
        } while ((first += depth) < p->k);
    }
}

/* With few rows, as in decoding, the time goes into reading b, and packing it would gain nothing. These two read it
 * once, in a few long streams. */
static void multiply_few_rows(const gm_product *p, gm_tile tile) {
    const int64_t streams = 8;
    gm_small_product part = {.c = p->c + tile.row * p->n + tile.column,
                             .m = tile.rows,
                             .n = tile.columns,
                             .a_row = p->a_transposed ? 1 : p->k,
                             .a_column = p->a_transposed ? p->m : 1,
                             .b_row = p->n,
                             .c_row = p->n,
                             .in_order = p->by_rows};
    int64_t first = 0;
    do {
        part.a = p->a + tile.row * part.a_row + first * part.a_column;
        part.b = p->b + first * p->n + tile.column;
        part.k = GM_MIN(streams, p->k - first);
        part.accumulate = first > 0;
        GM_CPU(multiply_small)(&part);
    } while ((first += streams) < p->k);
}

typedef float four __attribute__((vector_size(4 * sizeof(float))));

GM_INLINE four fold(gm_vector x) {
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
GM_INLINE four add_pairs(four a, four b) {
    return __builtin_shufflevector(a, b, 0, 2, 4, 6) + __builtin_shufflevector(a, b, 1, 3, 5, 7);
}

/* Some rows of a against four of a transposed b, or fewer at its end. `rows` is a constant at each call. */
GM_INLINE void dot_block(const gm_product *p, int64_t row, int64_t column, int rows) {
    const float *a = p->a + row * p->k, *b[4];
    int64_t columns = GM_MIN(4, p->n - column), whole = p->k - p->k % GM_LANES;
    for (int j = 0; j < 4; j++) b[j] = p->b + (column + GM_MIN(j, columns - 1)) * p->k;
    gm_vector sums[DOT_ROWS][4];
    for (int i = 0; i < rows; i++)
        for (int j = 0; j < 4; j++) sums[i][j] = (gm_vector){0};
    for (int64_t k = 0; k < whole; k += GM_LANES) {
        for (int j = 0; j < 4; j++) __builtin_prefetch(b[j] + 4 * p->k + k, 0, 2);
        for (int j = 0; j < 4; j++)
            for (int i = 0; i < rows; i++)
                sums[i][j] += *(const gm_vector *)(a + i * p->k + k) * *(const gm_vector *)(b[j] + k);
    }
    four dots[DOT_ROWS];
    for (int i = 0; i < rows; i++)
        dots[i] =
            add_pairs(add_pairs(fold(sums[i][0]), fold(sums[i][1])), add_pairs(fold(sums[i][2]), fold(sums[i][3])));
    for (int64_t k = whole; k < p->k; k++)
        for (int i = 0; i < rows; i++) dots[i] += a[i * p->k + k] * (four){b[0][k], b[1][k], b[2][k], b[3][k]};
    for (int i = 0; i < rows; i++) {
        float *c = p->c + (row + i) * p->n + column;
        if (columns == 4) memcpy(c, &dots[i], sizeof dots[i]);
        for (int j = 0; columns < 4 && j < columns; j++) c[j] = dots[i][j];
    }
}

static void multiply_by_dots(const gm_product *p, gm_tile tile) {
    for (int64_t first = 0; first < tile.rows; first += STRIP) {
        for (int64_t column = tile.column; column < tile.column + tile.columns; column += 4) {
            int64_t row = tile.row + first, end = tile.row + GM_MIN(first + STRIP, tile.rows);
            for (; (end - row) % DOT_ROWS; row++) dot_block(p, row, column, 1);
            for (; row < end; row += DOT_ROWS) dot_block(p, row, column, DOT_ROWS);
        }
    }
}

static void multiply_tile(const gm_call *call, const gm_product *p, gm_tile tile) {
    if (p->m <= FEW_ROWS && !p->b_transposed) {
        multiply_few_rows(p, tile);
    } else if ((p->m <= FEW_DOTS || (p->by_rows && p->b_transposed)) && !p->a_transposed) {
        multiply_by_dots(p, tile);
    } else {
        multiply_by_blocks(call, p, tile);
        return;
    }
    if (p->epilogue) p->epilogue(call, tile);
}

/* Tile edges are multiples of this, so that no two threads write to one cache line of an aligned matrix. */
enum { EDGE = 16 };

typedef struct {
    const gm_product *product;
    int down, across; /* Tiles. */
} tiling;

/* A thread reads its tile's rows of a and columns of b, so the squarest tiles read least. */
static void choose_grid(tiling *t, int tiles) {
    int64_t best = INT64_MAX;
    for (int down = tiles; down >= 1; down--) {
        if (tiles % down) continue;
        int64_t rows = GM_ROUND_UP(GM_CEIL_DIV(t->product->m, down), EDGE);
        int64_t columns = GM_ROUND_UP(GM_CEIL_DIV(t->product->n, tiles / down), EDGE);
        int64_t reads = GM_MIN(rows, t->product->m) + GM_MIN(columns, t->product->n);
        if (reads >= best) continue;
        best = reads;
        t->down = down;
        t->across = tiles / down;
    }
}

static void multiply_share(const gm_call *call, void *context, gm_share share) {
    const tiling *t = context;
    for (int index = (int)share.begin; index < share.end; index++) {
        gm_share rows = gm_share_of(t->product->m, EDGE, index / t->across, t->down);
        gm_share columns = gm_share_of(t->product->n, EDGE, index % t->across, t->across);
        gm_tile tile = {rows.begin, rows.end - rows.begin, columns.begin, columns.end - columns.begin};
        if (tile.rows == 0 || tile.columns == 0) continue;
        multiply_tile(call, t->product, tile);
    }
}

void GM_CPU(multiply_matrices)(const gm_call *call, const gm_product *product) {
    const double least_tile = 1 << 18; /* Multiply-adds: about ten microseconds. */
    double work = (double)GM_MAX(product->m, 8) * (double)product->n * (double)product->k;
    int tiles = (int)fmax(1, fmin(call->threads, work / least_tile));
    tiling t = {.product = product, .down = 1, .across = 1};
    choose_grid(&t, tiles);
    gm_parallel(call, tiles, INFINITY, multiply_share, &t);
}

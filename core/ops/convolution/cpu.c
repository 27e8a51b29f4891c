/* A direct convolution. Each tap of the kernel pairs pixels of one side with pixels of the other, and multiplies them
 * by one matrix. So a tile of pixels lists its pairs tap by tap, and no image is copied and no padding multiplied.
 *
 * The kernel is packed as panels [tap, depth, PANEL] of neighbouring columns, of which a block stays in the nearest
 * cache while a tile goes by. The gradient of the kernel is summed in the same form, and then unpacked. */
#include <string.h>

#include "core/ops/activation/cpu.h"
#include "core/ops/convolution/cpu.h"

/* The sums of ROWS by VECTORS fill most of the registers. */
enum { ROWS = 6, VECTORS = GM_LANES == 16 ? 4 : 2, PANEL = VECTORS * GM_LANES, TILE = 384, WEIGHT_TILE = 128 };

typedef struct {
    gm_convolution_sizes n;
    bool reversed; /* The tiles are of x, and their partners of y. Else it is the other way round. */
    gm_volume own, partner;
    int64_t taps, taps_across, depth, panels, pixels;
    const float *partners; /* Their values. */
    const float *other;    /* The other factor: W, or the gradient of y. */
    float *packed;
    int64_t parts;
} job;

/* A pixel's partner for a tap is at the sum of their places, if their phases agree. Those differ only in reverse,
 * where a stride leaves most taps of a pixel without a partner. */
typedef struct {
    int64_t row, column, phase, offset;
} place;

typedef struct {
    int count;
    int own[TILE];         /* Offsets in a panel of the tile. */
    int64_t partner[TILE]; /* Offsets in `partners`. */
} pairs;

typedef struct {
    const float *x;
    float *padded;
} padded_copy;

static void pad_share(const gm_call *call, void *context, gm_share share) {
    const padded_copy *p = context;
    gm_convolution_sizes n = gm_sizes_of_convolution(call);
    int64_t line = n.x.width * n.x.depth, margin = n.padding * n.x.depth, wide = line + 2 * margin;
    for (int64_t image = share.begin; image < share.end; image++) {
        float *to = p->padded + image * (n.x.height + 2 * n.padding) * wide;
        gm_fill_floats(to, 0, (n.x.height + 2 * n.padding) * wide);
        for (int64_t row = 0; row < n.x.height; row++)
            memcpy(to + (row + n.padding) * wide + margin, p->x + (image * n.x.height + row) * line,
                   (size_t)line * sizeof *to);
    }
}

/* Input 0, with its padding if that pays; `n` then changes to match. */
static const float *partners_of(const gm_call *call, gm_convolution_sizes *n) {
    int64_t floats = gm_padded_floats(call);
    padded_copy p = {gm_convolution_input(call, 0), (float *)call->scratch + gm_convolution_work_floats(call) - floats};
    if (!floats) return p.x;
    gm_parallel(call, n->batch, (double)floats / (double)n->batch, pad_share, &p);
    n->x.height += 2 * n->padding;
    n->x.width += 2 * n->padding;
    n->padding = 0;
    return p.padded;
}

static job job_of(const gm_call *call) {
    gm_convolution_sizes n = gm_sizes_of_convolution(call);
    const float *partners = partners_of(call, &n);
    bool reversed = call->op == &gm_op_convolution_back_input;
    job j = {n, reversed, reversed ? n.x : n.y, reversed ? n.y : n.x, .packed = call->scratch};
    /* Without padding a row of the kernel meets neighbouring floats, and is one deep tap. */
    j.taps_across = n.padding || reversed ? n.kernel_width : 1;
    j.taps = n.kernel_height * j.taps_across;
    j.depth = j.partner.depth * n.kernel_width / j.taps_across;
    j.panels = GM_CEIL_DIV(j.own.depth, PANEL);
    j.pixels = n.batch * j.own.height * j.own.width;
    j.partners = partners;
    j.other = gm_convolution_input(call, 1);
    j.parts = gm_convolution_parts(call);
    return j;
}

GM_INLINE place place_at(const job *j, int64_t image, int64_t row, int64_t column, int64_t phase) {
    return (place){row, column, phase,
                   ((image * j->partner.height + row) * j->partner.width + column) * j->partner.depth};
}

GM_INLINE place place_of_pixel(const job *j, int64_t image, int64_t row, int64_t column) {
    int64_t stride = j->n.stride, padding = j->n.padding;
    if (!j->reversed) return place_at(j, image, row * stride - padding, column * stride - padding, 0);
    row += padding;
    column += padding;
    if (stride == 1) return place_at(j, image, row, column, 0);
    return place_at(j, image, row / stride, column / stride, row % stride * stride + column % stride);
}

static place place_of_tap(const job *j, int64_t tap) {
    int64_t stride = j->n.stride, row = tap / j->taps_across, column = tap % j->taps_across;
    if (!j->reversed) return place_at(j, 0, row, column, 0);
    return place_at(j, 0, -(row / stride), -(column / stride), row % stride * stride + column % stride);
}

static void locate_tile(const job *j, int64_t first, int count, place *tile) {
    int64_t column = first % j->own.width, row = first / j->own.width % j->own.height;
    int64_t image = first / j->own.width / j->own.height;
    for (int i = 0; i < count; i++) {
        tile[i] = place_of_pixel(j, image, row, column);
        if (++column < j->own.width) continue;
        column = 0;
        if (++row == j->own.height) row = 0, image++;
    }
}

static void find_pairs(const job *j, const place *tile, int count, int64_t tap, pairs *found) {
    const place shift = place_of_tap(j, tap);
    const uint64_t height = (uint64_t)j->partner.height, width = (uint64_t)j->partner.width;
    int kept = 0;
    for (int i = 0; i < count; i++) {
        found->own[kept] = i * PANEL;
        found->partner[kept] = tile[i].offset + shift.offset;
        kept += ((uint64_t)(tile[i].row + shift.row) < height) & ((uint64_t)(tile[i].column + shift.column) < width) &
                (tile[i].phase == shift.phase);
    }
    found->count = kept;
}

/* sums += partners times factors, for one tap, one panel, and `depth` of the partners' channels. */
typedef struct {
    const pairs *pairs;
    const float *partners, *factors;
    float *sums;
    int64_t depth;
} block;

/* The sums have a row for each pixel and the factors one for each channel, or with `over_pairs` the other way round.
 * The last three are constants at each call, so the sums stay in registers. */
GM_INLINE void multiply_rows(block b, int64_t first, int rows, int vectors, bool over_pairs) {
    const pairs *p = b.pairs;
    gm_vector sums[ROWS][VECTORS], *to[ROWS];
    const float *from[ROWS];
    for (int i = 0; i < rows; i++) {
        from[i] = b.partners + (over_pairs ? first + i : p->partner[first + i]);
        to[i] = (gm_vector *)(b.sums + (over_pairs ? (first + i) * PANEL : p->own[first + i]));
        for (int v = 0; v < vectors; v++) sums[i][v] = to[i][v];
    }
    for (int64_t k = 0, end = over_pairs ? p->count : b.depth; k < end; k++) {
        const gm_vector *factors = (const gm_vector *)(b.factors + (over_pairs ? p->own[k] : k * PANEL));
        int64_t at = over_pairs ? p->partner[k] : k;
        for (int i = 0; i < rows; i++) {
            for (int v = 0; v < vectors; v++) sums[i][v] += from[i][at] * factors[v];
        }
    }
    for (int i = 0; i < rows; i++)
        for (int v = 0; v < vectors; v++) to[i][v] = sums[i][v];
}

GM_INLINE void multiply_vectors(block b, int vectors, bool over_pairs) {
    int64_t row = 0, rows = over_pairs ? b.depth : b.pairs->count;
    for (; row + ROWS <= rows; row += ROWS) multiply_rows(b, row, ROWS, vectors, over_pairs);
    for (; row + 2 <= rows; row += 2) multiply_rows(b, row, 2, vectors, over_pairs);
    if (row < rows) multiply_rows(b, row, 1, vectors, over_pairs);
}

GM_INLINE void multiply_block(block b, int64_t columns, bool over_pairs) {
    switch (GM_CEIL_DIV(columns, GM_LANES)) {
    case 1: multiply_vectors(b, 1, over_pairs); break;
#if GM_LANES == 16
    case 2: multiply_vectors(b, 2, over_pairs); break;
    case 3: multiply_vectors(b, 3, over_pairs); break;
#endif
    default: multiply_vectors(b, VECTORS, over_pairs);
    }
}

static int64_t columns_of(const job *j, int64_t panel) { return GM_MIN(PANEL, j->own.depth - panel * PANEL); }

static float *packed_tap(const job *j, int64_t part, int64_t panel, int64_t tap) {
    return j->packed + ((part * j->panels + panel) * j->taps + tap) * j->depth * PANEL;
}

GM_INLINE void copy_columns(float *to, const float *from, int64_t columns) {
    if (columns == PANEL)
        memcpy(to, from, sizeof(float[PANEL]));
    else
        GM_SIMD for (int64_t i = 0; i < columns; i++) to[i] = from[i];
}

/* Rows of a matrix with the tiles' depth, as one panel. */
static void pack_rows(const job *j, const float *matrix, int64_t rows, int64_t panel, float *to) {
    int64_t columns = columns_of(j, panel);
    if (columns % GM_LANES) gm_fill_floats(to, 0, rows * PANEL);
    for (int64_t row = 0; row < rows; row++)
        copy_columns(to + row * PANEL, matrix + row * j->own.depth + panel * PANEL, columns);
}

static void pack_columns(const job *j, const float *matrix, int64_t panel, float *to) {
    int64_t columns = columns_of(j, panel), depth = j->depth;
    if (columns % GM_LANES) gm_fill_floats(to, 0, depth * PANEL);
    for (int64_t first = 0; first < depth; first += GM_KERNEL_BLOCK)
        for (int64_t column = 0; column < columns; column++)
            for (int64_t k = first, end = GM_MIN(first + GM_KERNEL_BLOCK, depth); k < end; k++)
                to[k * PANEL + column] = matrix[(panel * PANEL + column) * depth + k];
}

static void pack_share(const gm_call *call, void *context, gm_share share) {
    (void)call;
    const job *j = context;
    for (int64_t item = share.begin; item < share.end; item++) {
        int64_t tap = item / j->panels, panel = item % j->panels;
        const float *matrix = j->other + tap * j->depth * j->own.depth;
        if (j->reversed)
            pack_columns(j, matrix, panel, packed_tap(j, 0, panel, tap));
        else
            pack_rows(j, matrix, j->depth, panel, packed_tap(j, 0, panel, tap));
    }
}

static void finish_tile(const gm_call *call, const job *j, const float *sums, int64_t at, int count, int64_t columns) {
    gm_activation activation = ((const gm_convolution_attrs *)call->attrs)->activation;
    for (int i = 0; i < count; i++, at += j->own.depth, sums += PANEL) {
        float *y = gm_floats_at(call->out[0], at);
        if (activation == GM_IDENTITY)
            copy_columns(y, sums, columns);
        else
            GM_CPU(activate_floats)(activation, sums, y, gm_optional_floats_at(call->out[1], at), columns);
    }
}

/* An item is one panel of one tile. */
static void convolve_share(const gm_call *call, void *context, gm_share share) {
    const job *j = context;
    _Alignas(GM_CACHE_LINE) float sums[TILE * PANEL];
    place tile[TILE];
    pairs found;
    for (int64_t item = share.begin; item < share.end; item++) {
        int64_t first = item / j->panels * TILE, panel = item % j->panels, columns = columns_of(j, panel);
        int count = (int)GM_MIN(TILE, j->pixels - first);
        if (panel == 0 || item == share.begin) locate_tile(j, first, count, tile);
        float bias[PANEL] = {0};
        if (call->in[2].data) copy_columns(bias, gm_floats_at(call->in[2], panel * PANEL), columns);
        for (int i = 0; i < count; i++) copy_columns(sums + i * PANEL, bias, PANEL);
        for (int64_t tap = 0; tap < j->taps; tap++) {
            find_pairs(j, tile, count, tap, &found);
            for (int64_t k = 0; k < j->depth; k += GM_KERNEL_BLOCK)
                multiply_block((block){&found, j->partners + k, packed_tap(j, 0, panel, tap) + k * PANEL, sums,
                                       GM_MIN(GM_KERNEL_BLOCK, j->depth - k)},
                               columns, false);
        }
        finish_tile(call, j, sums, first * j->own.depth + panel * PANEL, count, columns);
    }
}

/* In units of a float loaded and stored, which costs as much as several multiply-adds. */
static double cost_of_items(const gm_call *call, int64_t items) { return call->op->flops(call) / 16 / (double)items; }

static void convolve_directly(const gm_call *call) {
    job j = job_of(call);
    int64_t items = GM_CEIL_DIV(j.pixels, TILE) * j.panels;
    gm_parallel(call, j.taps * j.panels, (double)(j.depth * PANEL), pack_share, &j);
    gm_parallel(call, items, cost_of_items(call, items), convolve_share, &j);
}

/* An item is one block of the depth, of one panel, summed over one part of the pixels. */
static void back_weight_share(const gm_call *call, void *context, gm_share share) {
    (void)call;
    const job *j = context;
    _Alignas(GM_CACHE_LINE) float factors[WEIGHT_TILE * PANEL];
    place tile[WEIGHT_TILE];
    pairs found;
    int64_t blocks = GM_CEIL_DIV(j->depth, GM_KERNEL_BLOCK);
    for (int64_t item = share.begin; item < share.end; item++) {
        int64_t k = item % blocks * GM_KERNEL_BLOCK, depth = GM_MIN(GM_KERNEL_BLOCK, j->depth - k);
        int64_t panel = item / blocks % j->panels, part = item / blocks / j->panels;
        gm_share pixels = gm_share_of(j->pixels, WEIGHT_TILE, (int)part, (int)j->parts);
        for (int64_t tap = 0; tap < j->taps; tap++)
            gm_fill_floats(packed_tap(j, part, panel, tap) + k * PANEL, 0, depth * PANEL);
        for (int64_t first = pixels.begin; first < pixels.end; first += WEIGHT_TILE) {
            int count = (int)GM_MIN(WEIGHT_TILE, pixels.end - first);
            locate_tile(j, first, count, tile);
            pack_rows(j, j->other + first * j->own.depth, count, panel, factors);
            for (int64_t tap = 0; tap < j->taps; tap++) {
                find_pairs(j, tile, count, tap, &found);
                multiply_block(
                    (block){&found, j->partners + k, factors, packed_tap(j, part, panel, tap) + k * PANEL, depth},
                    columns_of(j, panel), true);
            }
        }
    }
}

static void unpack_share(const gm_call *call, void *context, gm_share share) {
    const job *j = context;
    for (int64_t row = share.begin; row < share.end; row++) {
        for (int64_t panel = 0; panel < j->panels; panel++) {
            float *to = gm_floats_at(call->out[0], row * j->own.depth + panel * PANEL);
            copy_columns(to, packed_tap(j, 0, panel, 0) + row * PANEL, columns_of(j, panel));
            for (int64_t part = 1; part < j->parts; part++)
                gm_add_floats(to, packed_tap(j, part, panel, 0) + row * PANEL, columns_of(j, panel));
        }
    }
}

static void back_weight_directly(const gm_call *call) {
    job j = job_of(call);
    int64_t items = j.parts * j.panels * GM_CEIL_DIV(j.depth, GM_KERNEL_BLOCK);
    gm_parallel(call, items, cost_of_items(call, items), back_weight_share, &j);
    gm_parallel(call, j.taps * j.depth, (double)(j.parts * j.own.depth), unpack_share, &j);
}

bool GM_CPU(convolution)(const gm_call *call) {
    if (gm_suits_winograd(call)) {
        GM_CPU(convolve_by_winograd)(call);
    } else if (call->op == &gm_op_convolution_back_weight) {
        back_weight_directly(call);
    } else {
        convolve_directly(call);
    }
    return true;
}

bool GM_CPU(convolution_back_input)(const gm_call *call) { return GM_CPU(convolution)(call); }

bool GM_CPU(convolution_back_weight)(const gm_call *call) { return GM_CPU(convolution)(call); }

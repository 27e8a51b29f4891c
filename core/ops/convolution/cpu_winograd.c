/* Winograd's F(2 x 2, 3 x 3). With d the 4 x 4 pixels that a patch of the result sees, and g the kernel,
 *
 *     patch = A' [(G g G') . (B' d B)] A        gradient of g = G' [the sum over patches of (A dy A') . (B' d B)] G
 *
 * where "." multiplies point by point and sums over channels: one matrix product for each of the 16 points. The
 * transforms only add and halve, so the rounding is about that of a direct convolution, unlike with larger patches.
 * The gradient of x is the convolution of dy with the kernel turned round. */
#include "core/backends/cpu/small_product.h"
#include "core/backends/cpu/vector.h"
#include "core/ops/activation/cpu.h"
#include "core/ops/convolution/cpu.h"

enum { POINTS = GM_WINOGRAD_POINTS, PATCHES = GM_WINOGRAD_PATCHES, BLOCK = GM_KERNEL_BLOCK };

typedef struct {
    gm_volume source, result;
    int64_t padding, down, across, patches, parts;
    bool reversed;
    const float *source_values, *other; /* The second is W, or the gradient of y. */
    float *shared;
} job;

typedef struct {
    int64_t image, row, column; /* Of its first pixel. */
} patch;

/* Some neighbouring channels. */
typedef struct {
    int64_t first, count;
} channels;

/* For each point a matrix, with a row for each patch or channel. */
typedef struct {
    float *values;
    int64_t point, row; /* Strides. */
} points;

static patch patch_at(const job *j, int64_t index) {
    return (patch){index / j->across / j->down, index / j->across % j->down * 2, index % j->across * 2};
}

GM_INLINE patch next_patch(const job *j, patch p) {
    if (p.column + 2 < j->result.width) return (patch){p.image, p.row, p.column + 2};
    return p.row + 2 < j->result.height ? (patch){p.image, p.row + 2, 0} : (patch){p.image + 1, 0, 0};
}

/* The offset of a pixel, or -1 outside the image. */
GM_INLINE int64_t pixel_at(gm_volume v, int64_t image, int64_t row, int64_t column) {
    if ((uint64_t)row >= (uint64_t)v.height || (uint64_t)column >= (uint64_t)v.width) return -1;
    return ((image * v.height + row) * v.width + column) * v.depth;
}

/* `left` floats remain at that place, which may be more than a vector. */
GM_INLINE gm_vector load(const float *from, int64_t left) {
    if (left >= GM_LANES) return *(const gm_vector *)from;
    return gm_load_part(from, (int)left);
}

GM_INLINE gm_vector *vector_at(points p, int point, int64_t row, int64_t column) {
    return (gm_vector *)(p.values + point * p.point + row * p.row + column);
}

/* B' d B. `inside`, a constant at each call, says that no pixel is padding and no vector is short. */
GM_INLINE void transform_source(const job *j, patch p, channels c, points to, int64_t row, bool inside) {
    int64_t top = p.row - j->padding, left = p.column - j->padding, depth = j->source.depth;
    int64_t line = j->source.width * depth,
            corner = ((p.image * j->source.height + top) * j->source.width + left) * depth;
    for (int64_t at = 0; at < c.count; at += GM_LANES) {
        gm_vector t[4][4];
        GM_UNROLLED for (int x = 0; x < 4; x++) {
            gm_vector d[4] = {0};
            GM_UNROLLED for (int y = 0; y < 4; y++) {
                if (inside || pixel_at(j->source, 0, top + y, left + x) >= 0)
                    d[y] = load(j->source_values + corner + y * line + x * depth + c.first + at,
                                inside ? GM_LANES : c.count - at);
            }
            t[0][x] = d[0] - d[2], t[1][x] = d[1] + d[2], t[2][x] = d[2] - d[1], t[3][x] = d[1] - d[3];
        }
        GM_UNROLLED for (int y = 0; y < 4; y++) {
            *vector_at(to, 4 * y, row, at) = t[y][0] - t[y][2];
            *vector_at(to, 4 * y + 1, row, at) = t[y][1] + t[y][2];
            *vector_at(to, 4 * y + 2, row, at) = t[y][2] - t[y][1];
            *vector_at(to, 4 * y + 3, row, at) = t[y][1] - t[y][3];
        }
    }
}

static void transform_sources(const job *shared, int64_t first, int64_t count, channels c, points to) {
    const job j = *shared; /* No store can change a copy, so its members stay in registers. */
    patch p = patch_at(&j, first);
    for (int64_t i = 0; i < count; i++, p = next_patch(&j, p)) {
        int64_t top = p.row - j.padding, left = p.column - j.padding;
        if (c.count % GM_LANES == 0 && GM_MIN(top, left) >= 0 && pixel_at(j.source, 0, top + 3, left + 3) >= 0) {
            transform_source(&j, p, c, to, i, true);
        } else {
            transform_source(&j, p, c, to, i, false);
        }
    }
}

/* The transformed kernel lies as [point, panel, source's channel, GM_PANEL]. */
static float *panel_of(const job *j, int point, int64_t column) {
    return j->shared + (point * GM_ROUND_UP(j->result.depth, BLOCK) + column) * j->source.depth;
}

/* The kernel's taps for one channel of the source and a vector of the result's. */
GM_INLINE gm_vector load_tap(const job *j, int tap, int64_t channel, int64_t column) {
    const float *matrix = j->other + (j->reversed ? 8 - tap : tap) * j->source.depth * j->result.depth;
    if (!j->reversed) return load(matrix + channel * j->result.depth + column, j->result.depth - column);
    gm_vector values = {0};
    for (int i = 0; i < GM_MIN(GM_LANES, j->result.depth - column); i++)
        values[i] = matrix[(column + i) * j->source.depth + channel];
    return values;
}

/* G g G'. An item is a vector of the result's channels. */
static void transform_kernel_share(const gm_call *call, void *context, gm_share share) {
    (void)call;
    const job *j = context;
    for (int64_t column = share.begin * GM_LANES; column < share.end * GM_LANES; column += GM_LANES) {
        float *first = panel_of(j, 0, column - column % GM_PANEL);
        points to = {first, panel_of(j, 1, 0) - j->shared, GM_PANEL};
        for (int64_t channel = 0; channel < j->source.depth; channel++) {
            gm_vector t[4][3];
            for (int x = 0; x < 3; x++) {
                gm_vector middle = load_tap(j, 3 + x, channel, column);
                t[0][x] = load_tap(j, x, channel, column), t[3][x] = load_tap(j, 6 + x, channel, column);
                t[1][x] = (t[0][x] + t[3][x] + middle) / 2, t[2][x] = (t[0][x] + t[3][x] - middle) / 2;
            }
            for (int y = 0; y < 4; y++) {
                *vector_at(to, 4 * y, channel, column % GM_PANEL) = t[y][0];
                *vector_at(to, 4 * y + 1, channel, column % GM_PANEL) = (t[y][0] + t[y][2] + t[y][1]) / 2;
                *vector_at(to, 4 * y + 2, channel, column % GM_PANEL) = (t[y][0] + t[y][2] - t[y][1]) / 2;
                *vector_at(to, 4 * y + 3, channel, column % GM_PANEL) = t[y][2];
            }
        }
    }
}

/* A' m A, with the bias and the activation. */
static void finish_patch(const gm_call *call, const job *j, patch p, channels c, points from, int64_t row) {
    _Alignas(GM_CACHE_LINE) float pixels[4][BLOCK];
    const float *bias = gm_optional_floats_at(call->in[2], c.first);
    for (int64_t at = 0; at < c.count; at += GM_LANES) {
        gm_vector t[2][4], added = {0};
        if (bias) added = load(bias + at, c.count - at);
        GM_UNROLLED for (int x = 0; x < 4; x++) {
            gm_vector second = *vector_at(from, 4 + x, row, at), third = *vector_at(from, 8 + x, row, at);
            t[0][x] = *vector_at(from, x, row, at) + second + third;
            t[1][x] = second - third - *vector_at(from, 12 + x, row, at);
        }
        GM_UNROLLED for (int y = 0; y < 2; y++) {
            *(gm_vector *)(pixels[2 * y] + at) = t[y][0] + t[y][1] + t[y][2] + added;
            *(gm_vector *)(pixels[2 * y + 1] + at) = t[y][1] - t[y][2] - t[y][3] + added;
        }
    }
    gm_activation activation = ((const gm_convolution_attrs *)call->attrs)->activation;
    for (int i = 0; i < 4; i++) {
        int64_t at = pixel_at(j->result, p.image, p.row + i / 2, p.column + i % 2);
        if (at < 0) continue;
        GM_CPU(activate_floats)
        (activation, pixels[i], gm_floats_at(call->out[0], at + c.first),
         gm_optional_floats_at(call->out[1], at + c.first), c.count);
    }
}

static points points_in(float *room, int64_t depth) {
    return (points){room, gm_winograd_stride(depth), GM_ROUND_UP(depth, GM_LANES)};
}

static float *own_room(const gm_call *call, gm_share share) {
    return (float *)call->scratch + gm_winograd_shared_floats(call) + share.index * gm_winograd_own_floats(call);
}

static channels block_of(int64_t depth, int64_t block) {
    return (channels){block * BLOCK, GM_MIN(BLOCK, depth - block * BLOCK)};
}

/* An item is one block of the result's channels, for one run of patches. */
static void convolve_share(const gm_call *call, void *context, gm_share share) {
    const job *j = context;
    int64_t depth = j->source.depth, blocks = GM_CEIL_DIV(j->result.depth, BLOCK);
    points sources = points_in(own_room(call, share), depth);
    for (int64_t item = share.begin; item < share.end; item++) {
        int64_t first = item / blocks * PATCHES, count = GM_MIN(PATCHES, j->patches - first);
        channels c = block_of(j->result.depth, item % blocks);
        points sums = points_in(sources.values + POINTS * sources.point, c.count);
        if (c.first == 0 || item == share.begin) transform_sources(j, first, count, (channels){0, depth}, sources);
        for (int point = 0; point < POINTS; point++)
            gm_multiply_small((gm_small_product){.a = sources.values + point * sources.point,
                                                 .b = panel_of(j, point, c.first),
                                                 .c = sums.values + point * sums.point,
                                                 .m = count,
                                                 .n = sums.row,
                                                 .k = depth,
                                                 .a_row = sources.row,
                                                 .a_column = 1,
                                                 .b_row = GM_PANEL,
                                                 .c_row = sums.row,
                                                 .b_panel = depth * GM_PANEL});
        patch p = patch_at(j, first);
        for (int64_t i = 0; i < count; i++, p = next_patch(j, p)) finish_patch(call, j, p, c, sums, i);
    }
}

/* A dy A'. */
static void transform_gradients(const job *shared, int64_t first, int64_t count, channels c, points to) {
    const job j = *shared;
    patch p = patch_at(&j, first);
    for (int64_t row = 0; row < count; row++, p = next_patch(&j, p)) {
        int64_t pixels[4];
        for (int i = 0; i < 4; i++) pixels[i] = pixel_at(j.result, p.image, p.row + i / 2, p.column + i % 2);
        for (int64_t at = 0; at < c.count; at += GM_LANES) {
            gm_vector d[4] = {0};
            GM_UNROLLED for (int i = 0; i < 4; i++) {
                if (pixels[i] >= 0) d[i] = load(j.other + pixels[i] + c.first + at, c.count - at);
            }
            const gm_vector t[4][2] = {
                {d[0], d[1]}, {d[0] + d[2], d[1] + d[3]}, {d[0] - d[2], d[1] - d[3]}, {-d[2], -d[3]}};
            GM_UNROLLED for (int y = 0; y < 4; y++) {
                *vector_at(to, 4 * y, row, at) = t[y][0];
                *vector_at(to, 4 * y + 1, row, at) = t[y][0] + t[y][1];
                *vector_at(to, 4 * y + 2, row, at) = t[y][0] - t[y][1];
                *vector_at(to, 4 * y + 3, row, at) = -t[y][1];
            }
        }
    }
}

/* Each part's share of the kernel's gradient lies as [tap, source's channel, whole blocks of the result's]. */
static points kernel_gradient(const job *j, int64_t part) {
    int64_t width = GM_ROUND_UP(j->result.depth, BLOCK), tap = j->source.depth * width;
    return (points){j->shared + part * 9 * tap, tap, width};
}

/* G' s G. */
static void finish_kernel_gradient(points sums, channels from, channels to, points taps) {
    for (int64_t row = 0; row < from.count; row++) {
        for (int64_t at = 0; at < to.count; at += GM_LANES) {
            gm_vector t[3][4];
            for (int x = 0; x < 4; x++) {
                gm_vector second = *vector_at(sums, 4 + x, row, at) / 2, third = *vector_at(sums, 8 + x, row, at) / 2;
                t[0][x] = *vector_at(sums, x, row, at) + (second + third);
                t[1][x] = second - third;
                t[2][x] = *vector_at(sums, 12 + x, row, at) + (second + third);
            }
            for (int y = 0; y < 3; y++) {
                *vector_at(taps, 3 * y, from.first + row, to.first + at) = t[y][0] + (t[y][1] + t[y][2]) / 2;
                *vector_at(taps, 3 * y + 1, from.first + row, to.first + at) = (t[y][1] - t[y][2]) / 2;
                *vector_at(taps, 3 * y + 2, from.first + row, to.first + at) = t[y][3] + (t[y][1] + t[y][2]) / 2;
            }
        }
    }
}

/* An item is one block of each side's channels, summed over one part of the patches. */
static void back_weight_share(const gm_call *call, void *context, gm_share share) {
    const job *j = context;
    int64_t down = GM_CEIL_DIV(j->source.depth, BLOCK), across = GM_CEIL_DIV(j->result.depth, BLOCK);
    for (int64_t item = share.begin; item < share.end; item++) {
        channels from = block_of(j->source.depth, item / across % down), to = block_of(j->result.depth, item % across);
        int64_t part = item / across / down;
        points sources = points_in(own_room(call, share), from.count);
        points gradients = points_in(sources.values + POINTS * sources.point, to.count);
        points sums = {gradients.values + POINTS * gradients.point, from.count * gradients.row + 16, gradients.row};
        gm_fill_floats(sums.values, 0, POINTS * sums.point);
        gm_share own = gm_share_of(j->patches, 1, (int)part, (int)j->parts);
        for (int64_t first = own.begin; first < own.end; first += PATCHES) {
            int64_t count = GM_MIN(PATCHES, own.end - first);
            transform_sources(j, first, count, from, sources);
            transform_gradients(j, first, count, to, gradients);
            for (int point = 0; point < POINTS; point++)
                gm_multiply_small((gm_small_product){.a = sources.values + point * sources.point,
                                                     .b = gradients.values + point * gradients.point,
                                                     .c = sums.values + point * sums.point,
                                                     .m = from.count,
                                                     .n = sums.row,
                                                     .k = count,
                                                     .a_row = 1,
                                                     .a_column = sources.row,
                                                     .b_row = gradients.row,
                                                     .c_row = sums.row,
                                                     .accumulate = true});
        }
        finish_kernel_gradient(sums, from, to, kernel_gradient(j, part));
    }
}

static void sum_parts_share(const gm_call *call, void *context, gm_share share) {
    const job *j = context;
    for (int64_t row = share.begin; row < share.end; row++) {
        float *to = gm_floats_at(call->out[0], row * j->result.depth);
        gm_fill_floats(to, 0, j->result.depth);
        for (int64_t part = 0; part < j->parts; part++)
            gm_add_floats(to, (const float *)vector_at(kernel_gradient(j, part), 0, row, 0), j->result.depth);
    }
}

void GM_CPU(convolve_by_winograd)(const gm_call *call) {
    gm_convolution_sizes n = gm_sizes_of_convolution(call);
    bool reversed = call->op == &gm_op_convolution_back_input;
    job j = {reversed ? n.y : n.x,
             reversed ? n.x : n.y,
             reversed ? 2 - n.padding : n.padding,
             .parts = gm_convolution_parts(call),
             .reversed = reversed,
             .source_values = gm_convolution_input(call, 0),
             .other = gm_convolution_input(call, 1),
             .shared = call->scratch};
    j.down = GM_CEIL_DIV(j.result.height, 2);
    j.across = GM_CEIL_DIV(j.result.width, 2);
    j.patches = n.batch * j.down * j.across;
    int64_t blocks = GM_CEIL_DIV(j.result.depth, BLOCK);
    double work = call->op->flops(call) / 32;
    if (call->op == &gm_op_convolution_back_weight) {
        int64_t items = j.parts * GM_CEIL_DIV(j.source.depth, BLOCK) * blocks;
        gm_parallel(call, items, work / (double)items, back_weight_share, &j);
        gm_parallel(call, 9 * j.source.depth, (double)(j.parts * j.result.depth), sum_parts_share, &j);
        return;
    }
    int64_t items = GM_CEIL_DIV(j.patches, PATCHES) * blocks;
    gm_parallel(call, GM_CEIL_DIV(j.result.depth, GM_LANES), (double)(POINTS * GM_LANES * j.source.depth),
                transform_kernel_share, &j);
    gm_parallel(call, items, work / (double)items, convolve_share, &j);
}

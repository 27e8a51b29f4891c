/* The patches under a run of y's pixels are laid out as the rows of a matrix, which goes through cuBLAS. The runs take
 * turns in scratch memory, so its size does not grow with the batch. */
#include "core/backends/cuda/product.cuh"
#include "core/ops/activation/cuda.cuh"
#include "core/ops/convolution/op.h"

typedef struct {
    gm_convolution_sizes n;
    int64_t pixels, width; /* Of all y, and of a patch. */
    int64_t first, rows;   /* This run. */
} run;

static run first_run(const gm_call *call) {
    const int64_t most_elements = 1 << 24;
    gm_convolution_sizes n = gm_sizes_of_convolution(call);
    int64_t pixels = n.batch * n.y.height * n.y.width, width = n.kernel_height * n.kernel_width * n.x.depth;
    /* Whole warps of rows keep the later runs' matrices aligned for the tensor cores. */
    return {n, pixels, width, 0, GM_MIN(pixels, GM_ROUND_UP(GM_CEIL_DIV(most_elements, width), GM_WARP))};
}

static run next_run(run r) {
    r.first += r.rows;
    r.rows = GM_MIN(r.rows, r.pixels - r.first);
    return r;
}

static int64_t patches_scratch(const gm_call *call) {
    run r = first_run(call);
    return r.rows * r.width * (int64_t)sizeof(float);
}

/* One thread for each unit of the matrix. A pixel of x is `depth` units. */
template <class Unit> __global__ void gather_patches(run r, int64_t depth, const Unit *x, Unit *patches) {
    const gm_convolution_sizes n = r.n;
    int64_t index = gm_thread_index(), taps = n.kernel_height * n.kernel_width;
    int64_t tap = index / depth % taps, pixel = r.first + index / depth / taps;
    if (pixel >= r.first + r.rows) return;
    int64_t line = pixel / n.y.width, image = line / n.y.height;
    int64_t row = line % n.y.height * n.stride - n.padding + tap / n.kernel_width;
    int64_t column = pixel % n.y.width * n.stride - n.padding + tap % n.kernel_width;
    Unit value = {};
    if (row >= 0 && row < n.x.height && column >= 0 && column < n.x.width)
        value = x[((image * n.x.height + row) * n.x.width + column) * depth + index % depth];
    patches[index] = value;
}

template <class Unit> static void gather_units(gm_queue *queue, const gm_call *call, run r, int64_t pixel_bytes) {
    int64_t depth = pixel_bytes / (int64_t)sizeof(Unit), units = r.rows * r.n.kernel_height * r.n.kernel_width * depth;
    GM_LAUNCH(queue, gather_patches<Unit>, GM_CEIL_DIV(units, GM_THREADS), GM_THREADS, r, depth,
              (const Unit *)call->in[0].data, (Unit *)call->scratch);
}

/* Copies in the widest unit that divides a pixel. */
static void gather(gm_queue *queue, const gm_call *call, run r) {
    int64_t bytes = r.n.x.depth * (int64_t)gm_dtype_size(call->in[0].type->dtype);
    uintptr_t alignment = (uintptr_t)bytes | (uintptr_t)call->in[0].data;
    if (alignment % sizeof(uint4) == 0)
        gather_units<uint4>(queue, call, r, bytes);
    else if (alignment % sizeof(uint32_t) == 0)
        gather_units<uint32_t>(queue, call, r, bytes);
    else
        gather_units<uint16_t>(queue, call, r, bytes);
}

static void multiply(gm_queue *queue, const gm_call *call, gm_cuda_product p) {
    p.factors = call->in[0].type->dtype;
    p.tf32 = ((const gm_convolution_attrs *)call->attrs)->tf32;
    gm_cuda_multiply(queue, p);
}

/* The run's rows of y, or of its gradient. */
static void *rows_of(gm_operand y, run r) {
    return (char *)y.data + r.first * r.n.y.depth * (int64_t)gm_dtype_size(y.type->dtype);
}

static __global__ void finish_pixels(gm_extent extent, gm_activation activation, const float *bias, float *y,
                                     float *slopes) {
    gm_spot spot = gm_spot_in(extent);
    if (spot.left <= 0) return;
    gm_quad q = gm_load(y + spot.at, spot.left);
    if (bias) q = gm_add_quads(q, gm_load(bias + spot.column, spot.left));
    gm_store(y + spot.at, spot.left, gm_activate_quad(activation, q, spot, slopes));
}

static void launch_convolution(gm_queue *queue, const gm_call *call) {
    gm_operand y = call->out[0];
    for (run r = first_run(call); r.rows > 0; r = next_run(r)) {
        gather(queue, call, r);
        multiply(queue, call, {call->scratch, call->in[1].data, (float *)rows_of(y, r), r.rows, r.n.y.depth, r.width});
    }
    gm_activation activation = ((const gm_convolution_attrs *)call->attrs)->activation;
    if (call->in[2].data || activation != GM_IDENTITY)
        GM_LAUNCH_QUADS(queue, finish_pixels, gm_as_matrix(y.type), activation, gm_floats(call->in[2]), gm_floats(y),
                        gm_floats(call->out[1]));
}

GM_CUDA_OP(convolution, launch_convolution, patches_scratch);

static void launch_back_weight(gm_queue *queue, const gm_call *call) {
    for (run r = first_run(call); r.rows > 0; r = next_run(r)) {
        gather(queue, call, r);
        gm_cuda_product p = {call->scratch, rows_of(call->in[1], r), gm_floats(call->out[0]), r.width, r.n.y.depth,
                             r.rows};
        p.a_transposed = true;
        p.accumulate = r.first > 0;
        multiply(queue, call, p);
    }
}

GM_CUDA_OP(convolution_back_weight, launch_back_weight, patches_scratch);

/* Each pixel of the images that the run touches adds up its places in the patches. An image that began in an earlier
 * run goes on from its sums so far. */
static __global__ void sum_patches(gm_extent extent, run r, const float *patches, float *all_dx) {
    const gm_convolution_sizes n = r.n;
    gm_spot spot = gm_spot_in(extent);
    if (spot.left <= 0) return;
    int64_t area = n.y.height * n.y.width, skipped = r.first / area, line = spot.row / n.x.width;
    int64_t start = (skipped + line / n.x.height) * area - r.first; /* The row of the image's first patch. */
    int64_t row = line % n.x.height + n.padding, column = spot.row % n.x.width + n.padding;
    float *dx = all_dx + skipped * n.x.height * n.x.width * n.x.depth + spot.at;
    gm_quad sum = {};
    if (start < 0) sum = gm_load(dx, spot.left);
    for (int64_t i = row % n.stride, down = row / n.stride; i < n.kernel_height && down >= 0; i += n.stride, down--) {
        for (int64_t j = column % n.stride, across = column / n.stride; j < n.kernel_width && across >= 0;
             j += n.stride, across--) {
            int64_t patch = start + down * n.y.width + across, tap = i * n.kernel_width + j;
            if (down < n.y.height && across < n.y.width && patch >= 0 && patch < r.rows)
                sum = gm_add_quads(sum, gm_load(patches + patch * r.width + tap * n.x.depth + spot.column, spot.left));
        }
    }
    gm_store(dx, spot.left, sum);
}

static void launch_back_input(gm_queue *queue, const gm_call *call) {
    float *patches = (float *)call->scratch;
    for (run r = first_run(call); r.rows > 0; r = next_run(r)) {
        gm_cuda_product p = {rows_of(call->in[0], r), call->in[1].data, patches, r.rows, r.width, r.n.y.depth};
        p.b_transposed = true;
        multiply(queue, call, p);
        int64_t area = r.n.y.height * r.n.y.width, images = GM_CEIL_DIV(r.first + r.rows, area) - r.first / area;
        gm_extent touched = {images * r.n.x.height * r.n.x.width, r.n.x.depth};
        GM_LAUNCH_QUADS(queue, sum_patches, touched, r, patches, gm_floats(call->out[0]));
    }
}

GM_CUDA_OP(convolution_back_input, launch_back_input, patches_scratch);

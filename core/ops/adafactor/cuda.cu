#include "core/backends/cuda/sum_rows.cuh"
#include "core/ops/adafactor/scalar.h"
#include "core/ops/clip/op.h"

/* The inputs of a pass. Those that it lacks are NULL. */
struct operands {
    gm_adafactor_attrs attrs;
    float *weight, *gradient, *factor, *first, *second, *norms, *momentum;
    const gm_rates *rates;

    /* `mean` is the element's whole mean square, if it has one, and is renewed. */
    __device__ float direction(float raw, gm_factor_offsets at, float *mean) const {
        float g = *factor * raw;
        if (second) return g * first[at.row] * second[at.column];
        float fresh = gm_renewed(*mean, g * g, attrs.epsilon1, rates->renewal);
        *mean = gm_unless_nan(attrs.skips_nans, fresh, *mean);
        return g * gm_inverse_root(fresh);
    }
};

static operands operands_of(const gm_call *call) {
    const gm_operand *in = call->in;
    return {*(const gm_adafactor_attrs *)call->attrs,
            gm_floats(in[GM_ADAFACTOR_WEIGHT]),
            gm_floats(in[GM_ADAFACTOR_GRADIENT]),
            gm_floats(in[GM_ADAFACTOR_FACTOR]),
            gm_floats(in[GM_ADAFACTOR_FIRST]),
            gm_floats(in[GM_ADAFACTOR_SECOND]),
            gm_floats(in[GM_ADAFACTOR_NORMS]),
            gm_floats(in[GM_ADAFACTOR_MOMENTUM]),
            (const gm_rates *)in[GM_ADAFACTOR_RATES].data};
}

/* What the sums square. Each element gives `ways` numbers, whose sums lie side by side. */
struct gradients {
    enum { ways = 1 };
    operands in;
    __device__ float at(gm_factor_offsets where, int) const { return *in.factor * in.gradient[where.element]; }
};

struct directions_and_weights {
    enum { ways = 2 };
    operands in;
    __device__ float at(gm_factor_offsets where, int way) const {
        if (way) return in.weight[where.element];
        float mean = in.second ? 0 : in.first[where.element];
        return in.direction(in.gradient[where.element], where, &mean);
    }
};

/* The squares as a matrix: a column for each sum, and a row for each of its terms. */
template <class Values> struct squares {
    Values values;
    gm_factor_walk kept, summed;

    __device__ float at(int64_t term, int64_t sum) const {
        gm_factor_offsets where = gm_factor_move(&summed, term, gm_factor_at(&kept, sum / Values::ways));
        float x = values.at(where, (int)(sum % Values::ways));
        return x * x;
    }

    __device__ gm_quad load(int64_t row, int64_t column, int64_t left) const {
        gm_quad q;
        GM_EACH(i) q.at[i] = i < left ? at(row, column + i) : 0;
        return q;
    }

    gm_extent extent() const { return {summed.count, kept.count * Values::ways}; }
    /* Then a block reads a span of one sum's terms; otherwise neighbouring threads take neighbouring sums. */
    bool terms_are_neighbours() const { return summed.rank && summed.steps[summed.rank - 1].element == 1; }
};

enum { SPAN = 32 * GM_THREADS };

template <class Matrix> static __global__ void sum_spans(Matrix matrix, gm_extent extent, float *parts) {
    int64_t sum = blockIdx.x % extent.width, first = blockIdx.x / extent.width * SPAN;
    float total = 0;
    for (int64_t term = first + threadIdx.x; term < GM_MIN(first + SPAN, extent.rows); term += blockDim.x)
        total += matrix.at(term, sum);
    total = gm_reduce_block(GM_SUM, total);
    if (threadIdx.x == 0) parts[blockIdx.x] = total;
}

/* The squares to sum over the axes whose roles are the bits of `over`. */
template <class Values> static squares<Values> squares_over(const gm_call *call, unsigned over) {
    const gm_type *weight = call->in[GM_ADAFACTOR_WEIGHT].type;
    operands in = operands_of(call);
    return {{in}, gm_factor_walk_of(weight, in.attrs.roles, ~over), gm_factor_walk_of(weight, in.attrs.roles, over)};
}

template <class Matrix> static void sum_terms(gm_queue *queue, Matrix matrix, float *sums, float *scratch) {
    gm_extent extent = matrix.extent();
    if (!matrix.terms_are_neighbours()) return gm_sum_rows(queue, matrix, extent, sums, scratch);
    int64_t spans = GM_CEIL_DIV(extent.rows, SPAN);
    GM_LAUNCH(queue, sum_spans<Matrix>, spans * extent.width, gm_threads_for_row(extent.rows), matrix, extent,
              spans == 1 ? sums : scratch);
    if (spans > 1)
        gm_sum_rows(queue, gm_stored_matrix{scratch, extent.width}, {spans, extent.width}, sums,
                    scratch + spans * extent.width);
}

template <class Matrix> static int64_t scratch_for(Matrix matrix) {
    gm_extent extent = matrix.extent(), parts = {GM_CEIL_DIV(extent.rows, SPAN), extent.width};
    int64_t floats = matrix.terms_are_neighbours() ? parts.rows * parts.width + gm_sum_rows_scratch(parts)
                                                   : gm_sum_rows_scratch(extent);
    return floats * (int64_t)sizeof(float);
}

static squares<gradients> by_row(const gm_call *call) {
    return squares_over<gradients>(call, GM_BIT(GM_FACTOR_COLUMN));
}
static squares<gradients> by_column(const gm_call *call) {
    return squares_over<gradients>(call, GM_BIT(GM_FACTOR_ROW));
}
static squares<directions_and_weights> by_batch(const gm_call *call) {
    return squares_over<directions_and_weights>(call, ~GM_BIT(GM_FACTOR_BATCH));
}

static void launch_sums(gm_queue *queue, const gm_call *call) {
    sum_terms(queue, by_row(call), gm_floats(call->out[0]), (float *)call->scratch);
    sum_terms(queue, by_column(call), gm_floats(call->out[1]), (float *)call->scratch);
}

static int64_t sums_scratch(const gm_call *call) {
    return GM_MAX(scratch_for(by_row(call)), scratch_for(by_column(call)));
}

GM_CUDA_OP(adafactor_sums, launch_sums, sums_scratch);

static void launch_norms(gm_queue *queue, const gm_call *call) {
    sum_terms(queue, by_batch(call), gm_floats(call->out[0]), (float *)call->scratch);
}

static int64_t norms_scratch(const gm_call *call) { return scratch_for(by_batch(call)); }

GM_CUDA_OP(adafactor_norms, launch_norms, norms_scratch);

/* One thread for each quad of a line. */
static __global__ void step(gm_extent extent, operands in, gm_factor_lines lines) {
    gm_spot spot = gm_spot_in(extent);
    if (spot.left <= 0 || *in.factor == GM_SKIP_UPDATE) return;
    gm_factor_offsets start = gm_factor_at(&lines.starts, spot.row);
    float size = gm_adafactor_step_size(&in.attrs, in.rates->lr, in.norms ? in.norms + 2 * start.batch : NULL);
    gm_quad g = gm_load(in.gradient + spot.at, spot.left), w = gm_load(in.weight + spot.at, spot.left), v = {}, m = {};
    if (!in.second) v = gm_load(in.first + spot.at, spot.left);
    if (in.momentum) m = gm_load(in.momentum + spot.at, spot.left);
    GM_EACH(i) if (i < spot.left) {
        gm_factor_offsets at = start;
        at.row += lines.across_rows ? spot.column + i : 0;
        at.column += lines.across_rows ? 0 : spot.column + i;
        float move = size * in.direction(g.at[i], at, &v.at[i]);
        w.at[i] = in.momentum ? gm_adafactor_at(&in.attrs, in.rates->shrinkage, w.at[i], move, &m.at[i])
                              : gm_adafactor_at(&in.attrs, in.rates->shrinkage, w.at[i], move, NULL);
    }
    gm_store(in.weight + spot.at, spot.left, w);
    if (!in.second) gm_store(in.first + spot.at, spot.left, v);
    if (in.momentum) gm_store(in.momentum + spot.at, spot.left, m);
}

static void launch_step(gm_queue *queue, const gm_call *call) {
    gm_factor_lines lines = gm_factor_lines_of(call);
    gm_extent extent = {lines.starts.count, lines.length};
    GM_LAUNCH_QUADS(queue, step, extent, operands_of(call), lines);
}

GM_CUDA_OP(adafactor_factored, launch_step, NULL);
GM_CUDA_OP(adafactor_unfactored, launch_step, NULL);

static __global__ void renew(int64_t count, gm_adafactor_attrs a, const float *sums, const float *factor,
                             const gm_rates *rates, float *means, float *scales) {
    int64_t i = gm_thread_index();
    if (i >= count) return;
    float fresh = gm_renewed(means[i], sums[i] / a.count, a.epsilon1, rates->renewal);
    if (*factor != GM_SKIP_UPDATE) means[i] = gm_unless_nan(a.skips_nans, fresh, means[i]);
    scales[i] = a.relative ? fresh : gm_inverse_root(fresh);
}

/* One block for each batch index turns the means of rows into their scales. */
static __global__ void relate(gm_factor_walk batches, gm_factor_walk rows, float *scales) {
    float *first = scales + gm_factor_at(&batches, blockIdx.x).element, total = 0;
    for (int64_t i = threadIdx.x; i < rows.count; i += blockDim.x) total += first[gm_factor_at(&rows, i).element];
    float root = sqrtf(gm_reduce_block(GM_SUM, total) / (float)rows.count);
    for (int64_t i = threadIdx.x; i < rows.count; i += blockDim.x) {
        float *scale = first + gm_factor_at(&rows, i).element;
        *scale = root * gm_inverse_root(*scale);
    }
}

static void launch_renew(gm_queue *queue, const gm_call *call) {
    const gm_adafactor_attrs *a = (const gm_adafactor_attrs *)call->attrs;
    const gm_operand *in = call->in;
    int64_t count = gm_elements(in[0].type);
    GM_LAUNCH(queue, renew, GM_CEIL_DIV(count, GM_THREADS), GM_THREADS, count, *a, gm_floats(in[1]),
              gm_floats(in[GM_ADAFACTOR_FACTOR]), (const gm_rates *)in[GM_ADAFACTOR_RATES].data, gm_floats(in[0]),
              gm_floats(call->out[0]));
    if (!a->relative) return;
    gm_factor_walk batches = gm_factor_walk_of(in[0].type, a->roles, GM_BIT(GM_FACTOR_BATCH));
    gm_factor_walk rows = gm_factor_walk_of(in[0].type, a->roles, GM_BIT(GM_FACTOR_ROW));
    GM_LAUNCH(queue, relate, batches.count, gm_threads_for_row(rows.count), batches, rows, gm_floats(call->out[0]));
}

GM_CUDA_OP(adafactor_renew, launch_renew, NULL);

#include "core/backends/cuda/sum_rows.cuh"
#include "core/ops/clip/scalar.h"

enum { SPAN = 8 * GM_THREADS * GM_QUAD }; /* The floats that one block squares. */

static __global__ void square_spans(int64_t count, const float *x, const float *earlier, float *parts) {
    int64_t first = (int64_t)blockIdx.x * SPAN, size = GM_MIN(count - first, (int64_t)SPAN);
    float sum = 0;
    GM_EACH_QUAD_OF_ROW(column, size) {
        gm_quad q = gm_load(x + first + column, size - column);
        GM_EACH(i) sum += q.at[i] * q.at[i];
    }
    sum = gm_reduce_block(GM_SUM, sum);
    if (threadIdx.x == 0) parts[blockIdx.x] = earlier && blockIdx.x == gridDim.x - 1 ? sum + *earlier : sum;
}

static int64_t spans_of(const gm_call *call) { return GM_CEIL_DIV(gm_elements(call->in[0].type), SPAN); }

static void launch_sum_squares(gm_queue *queue, const gm_call *call) {
    int64_t spans = spans_of(call);
    float *total = gm_floats(call->out[0]), *parts = spans == 1 ? total : (float *)call->scratch;
    GM_LAUNCH(queue, square_spans, spans, GM_THREADS, gm_elements(call->in[0].type), gm_floats(call->in[0]),
              gm_floats(call->in[1]), parts);
    if (spans > 1) gm_sum_rows(queue, gm_stored_matrix{parts, 1}, {spans, 1}, total, parts + spans);
}

static int64_t sum_squares_scratch(const gm_call *call) {
    return (spans_of(call) + gm_sum_rows_scratch({spans_of(call), 1})) * (int64_t)sizeof(float);
}

GM_CUDA_OP(sum_squares, launch_sum_squares, sum_squares_scratch);

static __global__ void scale_gradients(const float *count, const float *squares, const float *loss_scale, float limit,
                                       float *factor, float *norm) {
    gm_scale_gradients_at(count, squares, loss_scale, limit, factor, norm);
}

static void launch_scale_gradients(gm_queue *queue, const gm_call *call) {
    const gm_operand *in = call->in, *out = call->out;
    GM_LAUNCH(queue, scale_gradients, 1, 1, gm_floats(in[0]), gm_floats(in[1]), gm_floats(in[2]),
              *(const float *)call->attrs, gm_floats(out[0]), gm_floats(out[1]));
}

GM_CUDA_OP(scale_gradients, launch_scale_gradients, NULL);

static __global__ void limit_factor(const float *factor, const float *squares, float limit, float *limited) {
    *limited = gm_limit_factor_at(*factor, *squares, limit);
}

static void launch_limit_factor(gm_queue *queue, const gm_call *call) {
    GM_LAUNCH(queue, limit_factor, 1, 1, gm_floats(call->in[0]), gm_floats(call->in[1]), *(const float *)call->attrs,
              gm_floats(call->out[0]));
}

GM_CUDA_OP(limit_factor, launch_limit_factor, NULL);

static __global__ void adjust_loss_scale(float *scale, float *good_steps, const float *factor) {
    gm_adjust_loss_scale_at(scale, good_steps, factor);
}

static void launch_adjust_loss_scale(gm_queue *queue, const gm_call *call) {
    GM_LAUNCH(queue, adjust_loss_scale, 1, 1, gm_floats(call->in[0]), gm_floats(call->in[1]), gm_floats(call->in[2]));
}

GM_CUDA_OP(adjust_loss_scale, launch_adjust_loss_scale, NULL);

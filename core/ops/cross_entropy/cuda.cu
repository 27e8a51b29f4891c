#include "core/backends/cuda/sum_rows.cuh"
#include "core/ops/cross_entropy/scalar.h"

/* By a whole block. A label of -1 is none of these classes. */
GM_DEVICE gm_logit_digest digest_row(const float *logits, int64_t classes, int64_t label) {
    float top = -INFINITY, sum = 0, total = 0, earlier = 0;
    GM_EACH_QUAD_OF_ROW(column, classes) {
        gm_quad q = gm_load(logits + column, classes - column);
        GM_EACH(i) if (column + i < classes) top = fmaxf(top, q.at[i]);
    }
    top = gm_reduce_block(GM_LARGEST, top);
    GM_EACH_QUAD_OF_ROW(column, classes) {
        gm_quad q = gm_load(logits + column, classes - column);
        GM_EACH(i) if (column + i < classes) sum += gm_exp(q.at[i] - top);
        GM_EACH(i) total += q.at[i];
        GM_EACH(i) if (column + i < label && q.at[i] == top) earlier = 1;
    }
    sum = gm_reduce_block(GM_SUM, sum);
    total = gm_reduce_block(GM_SUM, total);
    if (label < 0) return {top, sum, 0, 0, total};
    bool predicted = gm_reduce_block(GM_LARGEST, earlier) == 0 && logits[label] == top;
    return {top, sum, logits[label], predicted ? 1.0F : 0.0F, total};
}

/* A row's part of the sums is a quad: the loss, the count, and whether it is correct. */
GM_DEVICE void score_row(gm_cross_entropy_attrs attrs, int64_t row, bool counts, gm_logit_digest d, float *parts,
                         float *log_sums) {
    gm_quad part = {};
    if (counts) part = {{gm_loss_of_row(attrs, d), 1, d.predicted, 0}};
    gm_store(parts + row * GM_QUAD, GM_QUAD, part);
    if (log_sums) log_sums[row] = counts ? d.top + logf(d.sum) : 0;
}

/* One block for each row. */
static __global__ void score_logits(gm_cross_entropy_attrs attrs, const float *logits, const int32_t *labels,
                                    float *parts, float *log_sums) {
    int64_t row = blockIdx.x, label = labels[row], classes = attrs.classes.whole;
    bool counts = label >= 0 && label < classes;
    gm_logit_digest d = {};
    if (counts) d = digest_row(logits + row * classes, classes, label);
    if (threadIdx.x == 0) score_row(attrs, row, counts, d, parts, log_sums);
}

static __global__ void score_digests(int64_t rows, gm_cross_entropy_attrs attrs, const gm_logit_digest *digests,
                                     const int32_t *labels, float *parts, float *log_sums) {
    int64_t row = gm_thread_index();
    if (row >= rows) return;
    bool counts = labels[row] >= 0 && labels[row] < attrs.classes.whole;
    score_row(attrs, row, counts, gm_join_digests(digests + row, attrs.classes.ranks, rows), parts, log_sums);
}

static __global__ void hand_out(const float *sums, float *loss, float *count, float *correct) {
    *loss = sums[0];
    *count = sums[1];
    *correct = sums[2];
}

/* Input 0 has logits, or if the classes are split, their digests. */
static void launch_cross_entropy(gm_queue *queue, const gm_call *call) {
    const gm_operand *in = call->in, *out = call->out;
    int64_t rows = gm_elements(in[1].type), classes = gm_columns(in[0].type);
    float *sums = (float *)call->scratch, *parts = sums + GM_QUAD;
    gm_cross_entropy_attrs attrs = *(const gm_cross_entropy_attrs *)call->attrs;
    if (attrs.classes.ranks > 1) {
        GM_LAUNCH(queue, score_digests, GM_CEIL_DIV(rows, GM_THREADS), GM_THREADS, rows, attrs,
                  (const gm_logit_digest *)in[0].data, gm_ints(in[1]), parts, gm_floats(out[3]));
    } else {
        GM_LAUNCH(queue, score_logits, rows, gm_threads_for_row(classes), attrs, gm_floats(in[0]), gm_ints(in[1]),
                  parts, gm_floats(out[3]));
    }
    gm_sum_rows(queue, gm_stored_matrix{parts, GM_QUAD}, {rows, GM_QUAD}, sums, parts + rows * GM_QUAD);
    GM_LAUNCH(queue, hand_out, 1, 1, sums, gm_floats(out[0]), gm_floats(out[1]), gm_floats(out[2]));
}

static int64_t cross_entropy_scratch(const gm_call *call) {
    int64_t rows = gm_elements(call->in[1].type);
    return ((rows + 1) * GM_QUAD + gm_sum_rows_scratch({rows, GM_QUAD})) * (int64_t)sizeof(float);
}

GM_CUDA_OP(cross_entropy, launch_cross_entropy, cross_entropy_scratch);
GM_CUDA_OP(join_digests, launch_cross_entropy, cross_entropy_scratch);

static __global__ void digest_rows(int64_t classes, const float *logits, const int32_t *labels,
                                   gm_logit_digest *digests) {
    int64_t row = blockIdx.x;
    gm_logit_digest d = digest_row(logits + row * classes, classes, labels[row]);
    if (threadIdx.x == 0) digests[row] = d;
}

static void launch_digest_logits(gm_queue *queue, const gm_call *call) {
    gm_extent logits = gm_as_matrix(call->in[0].type);
    GM_LAUNCH(queue, digest_rows, logits.rows, gm_threads_for_row(logits.width), logits.width, gm_floats(call->in[0]),
              gm_ints(call->in[1]), (gm_logit_digest *)call->out[0].data);
}

GM_CUDA_OP(digest_logits, launch_digest_logits, NULL);

static __global__ void score_back(gm_extent extent, gm_cross_entropy_attrs attrs, const float *logits,
                                  const int32_t *labels, const float *log_sums, const float *dloss, float *dlogits) {
    gm_spot spot = gm_spot_in(extent);
    if (spot.left <= 0) return;
    int64_t label = labels[spot.row];
    gm_quad q = {};
    if (label >= 0 && label < attrs.classes.whole) {
        label -= attrs.classes.first;
        q = gm_load(logits + spot.at, spot.left);
        float log_sum = log_sums[spot.row];
        gm_logit_slopes slopes = gm_slopes_of_row(attrs, log_sum, *dloss);
        GM_EACH(i) q.at[i] = slopes.softmax * gm_exp(q.at[i] - log_sum) - slopes.each;
        GM_EACH(i) if (spot.column + i == label) q.at[i] -= slopes.label;
    }
    gm_store(dlogits + spot.at, spot.left, q);
}

static void launch_cross_entropy_back(gm_queue *queue, const gm_call *call) {
    const gm_operand *in = call->in;
    GM_LAUNCH_QUADS(queue, score_back, gm_as_matrix(in[0].type), *(const gm_cross_entropy_attrs *)call->attrs,
                    gm_floats(in[0]), gm_ints(in[1]), gm_floats(in[2]), gm_floats(in[3]), gm_floats(call->out[0]));
}

GM_CUDA_OP(cross_entropy_back, launch_cross_entropy_back, NULL);

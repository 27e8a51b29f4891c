#include "core/backends/cuda/kernel.cuh"
#include "core/ops/soft_cross_entropy/scalar.h"

typedef struct {
    const float *logits, *teacher;
    float scale;
} soft_inputs;

static soft_inputs inputs_of(const gm_call *call) {
    return {gm_floats(call->in[0]), gm_floats(call->in[1]), *(const float *)call->attrs};
}

GM_DEVICE float top_of_row(const float *logits, int64_t classes) {
    float top = -INFINITY;
    GM_EACH_QUAD_OF_ROW(column, classes) {
        gm_quad q = gm_load(logits + column, classes - column);
        GM_EACH(i) if (column + i < classes) top = fmaxf(top, q.at[i]);
    }
    return gm_reduce_block(GM_LARGEST, top);
}

/* One block for each row. It gives the digests if they are wanted, and otherwise the outputs. */
static __global__ void digest_soft_rows(int64_t classes, soft_inputs in, gm_soft_digest *digests, gm_soft_outputs out) {
    int64_t row = blockIdx.x;
    const float *logits = in.logits + row * classes, *teacher = in.teacher + row * classes;
    float top = top_of_row(logits, classes), teacher_top = top_of_row(teacher, classes);
    gm_soft_digest d = {in.scale * top, 0, in.scale * teacher_top, 0, 0};
    GM_EACH_QUAD_OF_ROW(column, classes) {
        gm_quad own = gm_load(logits + column, classes - column), taught = gm_load(teacher + column, classes - column);
        GM_EACH(i) if (column + i < classes) {
            float below = in.scale * (own.at[i] - top), weight = gm_exp(in.scale * (taught.at[i] - teacher_top));
            d.sum += gm_exp(below);
            d.teacher_sum += weight;
            d.overlap += gm_soft_overlap(weight, below);
        }
    }
    d.sum = gm_reduce_block(GM_SUM, d.sum);
    d.teacher_sum = gm_reduce_block(GM_SUM, d.teacher_sum);
    d.overlap = gm_reduce_block(GM_SUM, d.overlap);
    if (threadIdx.x != 0) return;
    if (digests) {
        digests[row] = d;
    } else {
        gm_store_soft_row(out, row, d);
    }
}

static void launch_rows(gm_queue *queue, const gm_call *call, gm_soft_digest *digests) {
    gm_extent logits = gm_as_matrix(call->in[0].type);
    GM_LAUNCH(queue, digest_soft_rows, logits.rows, gm_threads_for_row(logits.width), logits.width, inputs_of(call),
              digests, gm_soft_outputs_of(call));
}

static void launch_soft_cross_entropy(gm_queue *queue, const gm_call *call) { launch_rows(queue, call, NULL); }

static void launch_digest_soft_logits(gm_queue *queue, const gm_call *call) {
    launch_rows(queue, call, (gm_soft_digest *)call->out[0].data);
}

GM_CUDA_OP(soft_cross_entropy, launch_soft_cross_entropy, NULL);
GM_CUDA_OP(digest_soft_logits, launch_digest_soft_logits, NULL);

static __global__ void join_soft_rows(int64_t rows, int64_t ranks, const gm_soft_digest *digests, gm_soft_outputs out) {
    int64_t row = gm_thread_index();
    if (row < rows) gm_store_soft_row(out, row, gm_join_soft_digests(digests + row, ranks, rows));
}

static void launch_join_soft_digests(gm_queue *queue, const gm_call *call) {
    int64_t rows = gm_elements(call->out[0].type);
    GM_LAUNCH(queue, join_soft_rows, GM_CEIL_DIV(rows, GM_THREADS), GM_THREADS, rows, gm_rows(call->in[0].type) / rows,
              (const gm_soft_digest *)call->in[0].data, gm_soft_outputs_of(call));
}

GM_CUDA_OP(join_soft_digests, launch_join_soft_digests, NULL);

static __global__ void soft_back(gm_extent extent, soft_inputs in, const float *log_sums, const float *teacher_log_sums,
                                 const float *dlosses, float *dlogits) {
    gm_spot spot = gm_spot_in(extent);
    if (spot.left <= 0) return;
    gm_quad q = gm_load(in.logits + spot.at, spot.left), taught = gm_load(in.teacher + spot.at, spot.left);
    GM_EACH(i) {
        float wanted = gm_exp(in.scale * taught.at[i] - teacher_log_sums[spot.row]);
        q.at[i] = in.scale * dlosses[spot.row] * (gm_exp(in.scale * q.at[i] - log_sums[spot.row]) - wanted);
    }
    gm_store(dlogits + spot.at, spot.left, q);
}

static void launch_soft_back(gm_queue *queue, const gm_call *call) {
    const gm_operand *in = call->in;
    GM_LAUNCH_QUADS(queue, soft_back, gm_as_matrix(in[0].type), inputs_of(call), gm_floats(in[2]), gm_floats(in[3]),
                    gm_floats(in[4]), gm_floats(call->out[0]));
}

GM_CUDA_OP(soft_cross_entropy_back, launch_soft_back, NULL);

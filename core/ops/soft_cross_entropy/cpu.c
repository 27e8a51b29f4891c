#include "core/backends/cpu/kernel.h"
#include "core/ops/soft_cross_entropy/scalar.h"

static gm_soft_digest digest_row(const gm_call *call, int64_t row) {
    int64_t classes = gm_columns(call->in[0].type);
    const float *logits = gm_floats_at(call->in[0], row * classes), *teacher = gm_floats_at(call->in[1], row * classes);
    float scale = *(const float *)call->attrs, top = -INFINITY, teacher_top = -INFINITY;
    GM_SIMD_REDUCE(max : top, teacher_top) for (int64_t i = 0; i < classes; i++) {
        top = gm_larger(logits[i], top);
        teacher_top = gm_larger(teacher[i], teacher_top);
    }
    float sum = 0, teacher_sum = 0, overlap = 0;
    GM_SIMD_REDUCE(+ : sum, teacher_sum, overlap) for (int64_t i = 0; i < classes; i++) {
        float below = scale * (logits[i] - top), weight = gm_exp(scale * (teacher[i] - teacher_top));
        sum += gm_exp(below);
        teacher_sum += weight;
        overlap += gm_soft_overlap(weight, below);
    }
    return (gm_soft_digest){scale * top, sum, scale * teacher_top, teacher_sum, overlap};
}

static void score_share(const gm_call *call, void *context, gm_share share) {
    (void)context;
    for (int64_t row = share.begin; row < share.end; row++)
        gm_store_soft_row(gm_soft_outputs_of(call), row, digest_row(call, row));
}

bool GM_CPU(soft_cross_entropy)(const gm_call *call) {
    gm_parallel(call, gm_rows(call->in[0].type), 8.0 * gm_columns(call->in[0].type), score_share, NULL);
    return true;
}

static void digest_share(const gm_call *call, void *context, gm_share share) {
    (void)context;
    for (int64_t row = share.begin; row < share.end; row++)
        ((gm_soft_digest *)call->out[0].data)[row] = digest_row(call, row);
}

bool GM_CPU(digest_soft_logits)(const gm_call *call) {
    gm_parallel(call, gm_rows(call->in[0].type), 8.0 * gm_columns(call->in[0].type), digest_share, NULL);
    return true;
}

bool GM_CPU(join_soft_digests)(const gm_call *call) {
    const gm_soft_digest *digests = call->in[0].data;
    int64_t rows = gm_elements(call->out[0].type), ranks = gm_rows(call->in[0].type) / rows;
    for (int64_t row = 0; row < rows; row++)
        gm_store_soft_row(gm_soft_outputs_of(call), row, gm_join_soft_digests(digests + row, ranks, rows));
    return true;
}

static void back_share(const gm_call *call, void *context, gm_share share) {
    (void)context;
    int64_t classes = gm_columns(call->in[0].type);
    float scale = *(const float *)call->attrs;
    for (int64_t row = share.begin; row < share.end; row++) {
        const float *logits = gm_floats_at(call->in[0], row * classes);
        const float *teacher = gm_floats_at(call->in[1], row * classes);
        float log_sum = *gm_floats_at(call->in[2], row), teacher_log_sum = *gm_floats_at(call->in[3], row);
        float slope = scale * *gm_floats_at(call->in[4], row), *dlogits = gm_floats_at(call->out[0], row * classes);
        GM_SIMD for (int64_t i = 0; i < classes; i++) {
            dlogits[i] = slope * (gm_exp(scale * logits[i] - log_sum) - gm_exp(scale * teacher[i] - teacher_log_sum));
        }
    }
}

bool GM_CPU(soft_cross_entropy_back)(const gm_call *call) {
    gm_parallel(call, gm_rows(call->in[0].type), 6.0 * gm_columns(call->in[0].type), back_share, NULL);
    return true;
}

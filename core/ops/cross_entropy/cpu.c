#include "core/backends/cpu/kernel.h"
#include "core/ops/cross_entropy/scalar.h"

/* Among equal logits the first is the prediction. */
static bool predicts(const float *logits, float top, int32_t label) {
    if (logits[label] != top) return false;
    int32_t earlier = 0;
    GM_SIMD_REDUCE(+ : earlier) for (int32_t i = 0; i < label; i++) earlier += logits[i] == top;
    return earlier == 0;
}

static gm_logit_digest digest_row(const gm_call *call, int64_t row) {
    int64_t classes = gm_columns(call->in[0].type);
    int32_t label = ((const int32_t *)call->in[1].data)[row];
    const float *logits = gm_floats_at(call->in[0], row * classes);
    float top = -INFINITY, sum = 0, total = 0;
    GM_SIMD_REDUCE(max : top) for (int64_t i = 0; i < classes; i++) top = gm_larger(logits[i], top);
    GM_SIMD_REDUCE(+ : sum, total) for (int64_t i = 0; i < classes; i++) {
        sum += gm_exp(logits[i] - top);
        total += logits[i];
    }
    if (label < 0) return (gm_logit_digest){.top = top, .sum = sum, .total = total};
    return (gm_logit_digest){top, sum, logits[label], predicts(logits, top, label), total};
}

static void digest_share(const gm_call *call, void *context, gm_share share) {
    (void)context;
    for (int64_t row = share.begin; row < share.end; row++)
        ((gm_logit_digest *)call->out[0].data)[row] = digest_row(call, row);
}

bool GM_CPU(digest_logits)(const gm_call *call) {
    gm_parallel(call, gm_rows(call->in[0].type), 4.0 * gm_columns(call->in[0].type), digest_share, NULL);
    return true;
}

/* Input 0 has logits, or if the classes are split, their digests. */
static void score_share(const gm_call *call, void *context, gm_share share) {
    (void)context;
    const gm_cross_entropy_attrs *attrs = call->attrs;
    int ranks = attrs->classes.ranks;
    int64_t classes = attrs->classes.whole, rows = gm_elements(call->in[1].type);
    const int32_t *labels = call->in[1].data;
    float *log_sums = call->out[3].data;
    gm_cross_entropy_part part = {0};
    for (int64_t row = share.begin; row < share.end; row++) {
        if (log_sums) log_sums[row] = 0;
        if (labels[row] < 0 || labels[row] >= classes) continue;
        gm_logit_digest d = ranks > 1 ? gm_join_digests((const gm_logit_digest *)call->in[0].data + row, ranks, rows)
                                      : digest_row(call, row);
        if (log_sums) log_sums[row] = d.top + logf(d.sum);
        part.loss += gm_loss_of_row(*attrs, d);
        part.count += 1;
        part.correct += d.predicted;
    }
    ((gm_cross_entropy_part *)call->scratch)[share.index] = part;
}

bool GM_CPU(cross_entropy)(const gm_call *call) {
    double work = 4.0 * gm_columns(call->in[0].type) + 100;
    int shares = gm_parallel(call, gm_elements(call->in[1].type), work, score_share, NULL);
    const gm_cross_entropy_part *parts = call->scratch;
    gm_cross_entropy_part total = {0};
    for (int i = 0; i < shares; i++) {
        total.loss += parts[i].loss;
        total.count += parts[i].count;
        total.correct += parts[i].correct;
    }
    *(float *)call->out[0].data = (float)total.loss;
    *(float *)call->out[1].data = (float)total.count;
    *(float *)call->out[2].data = (float)total.correct;
    return true;
}

bool GM_CPU(join_digests)(const gm_call *call) { return GM_CPU(cross_entropy)(call); }

static void back_share(const gm_call *call, void *context, gm_share share) {
    (void)context;
    int64_t classes = gm_columns(call->in[0].type);
    const int32_t *labels = call->in[1].data;
    const gm_cross_entropy_attrs *attrs = call->attrs;
    float dloss = *(const float *)call->in[3].data;
    for (int64_t row = share.begin; row < share.end; row++) {
        const float *logits = gm_floats_at(call->in[0], row * classes);
        float *dlogits = gm_floats_at(call->out[0], row * classes), log_sum = *gm_floats_at(call->in[2], row);
        if (labels[row] < 0 || labels[row] >= attrs->classes.whole) {
            gm_fill_floats(dlogits, 0, classes);
            continue;
        }
        gm_logit_slopes slopes = gm_slopes_of_row(*attrs, log_sum, dloss);
        GM_SIMD for (int64_t i = 0; i < classes; i++) dlogits[i] =
            slopes.softmax * gm_exp(logits[i] - log_sum) - slopes.each;
        int64_t label = labels[row] - attrs->classes.first;
        if (label >= 0 && label < classes) dlogits[label] -= slopes.label;
    }
}

bool GM_CPU(cross_entropy_back)(const gm_call *call) {
    gm_parallel(call, gm_rows(call->in[0].type), 3.0 * gm_columns(call->in[0].type), back_share, NULL);
    return true;
}

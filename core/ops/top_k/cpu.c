#include "core/backends/cpu/kernel.h"
#include "core/ops/scalar.h"
#include "core/ops/top_k/op.h"

enum { BLOCK = 64 };

typedef struct {
    int32_t *ids;
    float *logits;
    int64_t count, k;
} ranking;

static void offer(ranking *r, int32_t id, float logit) {
    if (r->count == r->k && !(logit > r->logits[r->k - 1])) return;
    int64_t at = r->count < r->k ? r->count++ : r->k - 1;
    for (; at > 0 && logit > r->logits[at - 1]; at--) {
        r->ids[at] = r->ids[at - 1];
        r->logits[at] = r->logits[at - 1];
    }
    r->ids[at] = id;
    r->logits[at] = logit;
}

/* Most blocks hold nothing that enters the ranking, which a vector loop finds out. */
static void rank_row(const float *x, int64_t width, ranking r) {
    for (int64_t first = 0; first < width; first += BLOCK) {
        int64_t end = GM_MIN(first + BLOCK, width);
        int entering = r.count < r.k;
        float least = entering ? 0 : r.logits[r.k - 1];
        GM_SIMD_REDUCE(| : entering) for (int64_t i = first; i < end; i++) entering |= x[i] > least;
        for (int64_t i = first; entering && i < end; i++) offer(&r, (int32_t)i, x[i]);
    }
}

static void top_k_share(const gm_call *call, void *context, gm_share share) {
    (void)context;
    int64_t width = gm_columns(call->in[0].type), k = gm_columns(call->out[0].type);
    for (int64_t row = share.begin; row < share.end; row++) {
        const float *x = gm_floats_at(call->in[0], row * width);
        ranking r = {(int32_t *)call->out[0].data + row * k, gm_floats_at(call->out[1], row * k), 0, k};
        rank_row(x, ((const gm_top_k_attrs *)call->attrs)->among, r);
        float top = r.logits[0], sum = 0;
        GM_SIMD_REDUCE(+ : sum) for (int64_t i = 0; i < width; i++) sum += gm_exp(x[i] - top);
        *gm_floats_at(call->out[2], row) = top + logf(sum);
    }
}

bool GM_CPU(top_k)(const gm_call *call) {
    gm_parallel(call, gm_rows(call->in[0].type), 4 * (double)gm_columns(call->in[0].type), top_k_share, NULL);
    return true;
}

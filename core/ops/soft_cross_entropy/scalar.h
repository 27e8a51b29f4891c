#pragma once

#include "core/ops/scalar.h"
#include "core/ops/soft_cross_entropy/op.h"

/* One class's term of the overlap. Both models may have masked it out. */
GM_HD float gm_soft_overlap(float weight, float below) { return weight == 0 ? 0 : weight * below; }

/* The digest of a whole row, from those of its parts, which lie `stride` apart. */
GM_HD gm_soft_digest gm_join_soft_digests(const gm_soft_digest *parts, int64_t count, int64_t stride) {
    gm_soft_digest row = {parts->top, 0, parts->teacher_top, 0, 0};
    for (int64_t i = 1; i < count; i++) {
        row.top = gm_larger(parts[i * stride].top, row.top);
        row.teacher_top = gm_larger(parts[i * stride].teacher_top, row.teacher_top);
    }
    for (int64_t i = 0; i < count; i++) {
        gm_soft_digest part = parts[i * stride];
        if (part.top != -INFINITY) row.sum += part.sum * gm_exp(part.top - row.top);
        if (part.teacher_top == -INFINITY) continue;
        float weight = gm_exp(part.teacher_top - row.teacher_top);
        row.teacher_sum += weight * part.teacher_sum;
        row.overlap += weight * (part.overlap + part.teacher_sum * (part.top - row.top));
    }
    return row;
}

typedef struct {
    float *losses, *log_sums, *teacher_log_sums; /* The last two may be NULL. */
} gm_soft_outputs;

static inline gm_soft_outputs gm_soft_outputs_of(const gm_call *call) {
    gm_soft_outputs out = {(float *)call->out[0].data, (float *)call->out[1].data, (float *)call->out[2].data};
    return out;
}

GM_HD void gm_store_soft_row(gm_soft_outputs out, int64_t row, gm_soft_digest d) {
    out.losses[row] = logf(d.sum) - d.overlap / d.teacher_sum;
    if (out.log_sums) out.log_sums[row] = d.top + logf(d.sum);
    if (out.teacher_log_sums) out.teacher_log_sums[row] = d.teacher_top + logf(d.teacher_sum);
}

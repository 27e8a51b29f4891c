#pragma once

#include "core/ops/cross_entropy/op.h"
#include "core/ops/scalar.h"

/* The digest of a whole row, from those of its parts, which lie `stride` apart. */
GM_HD gm_logit_digest gm_join_digests(const gm_logit_digest *parts, int count, int64_t stride) {
    gm_logit_digest row = {parts->top, 0, 0, parts->predicted, 0};
    for (int i = 1; i < count; i++) {
        if (!(parts[i * stride].top > row.top)) continue;
        row.top = parts[i * stride].top;
        row.predicted = parts[i * stride].predicted;
    }
    for (int i = 0; i < count; i++) {
        gm_logit_digest part = parts[i * stride];
        if (part.top != -INFINITY) row.sum += part.sum * gm_exp(part.top - row.top); /* All may be masked out. */
        row.label_logit += part.label_logit;
        row.total += part.total;
    }
    return row;
}

/* The target's probability for each class but the label. */
GM_HD float gm_smoothed_share(gm_cross_entropy_attrs attrs) {
    return attrs.classes.whole > 1 ? attrs.options.label_smoothing / (float)(attrs.classes.whole - 1) : 0;
}

GM_HD float gm_loss_of_row(gm_cross_entropy_attrs attrs, gm_logit_digest d) {
    float log_sum = logf(d.sum), loss = d.top - d.label_logit + log_sum, share = gm_smoothed_share(attrs);
    /* Without smoothing the total is not read, as a class that is masked out makes it infinite. */
    if (share > 0) loss += share * ((float)attrs.classes.whole * d.label_logit - d.total);
    return loss + attrs.options.z_loss * (d.top + log_sum) * (d.top + log_sum);
}

/* A logit's gradient is `softmax` times its probability, less `each`, and less `label` too if it is the label's. */
typedef struct {
    float softmax, each, label;
} gm_logit_slopes;

GM_HD gm_logit_slopes gm_slopes_of_row(gm_cross_entropy_attrs attrs, float log_sum, float dloss) {
    float share = gm_smoothed_share(attrs);
    gm_logit_slopes slopes = {dloss * (1 + 2 * attrs.options.z_loss * log_sum), dloss * share,
                              dloss * (1 - (float)attrs.classes.whole * share)};
    return slopes;
}

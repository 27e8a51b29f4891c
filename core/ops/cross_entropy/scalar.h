#pragma once

#include "core/ops/cross_entropy/op.h"
#include "core/ops/scalar.h"

/* The digest of a whole row, from those of its parts, which lie `stride` apart. */
GM_HD gm_logit_digest gm_join_digests(const gm_logit_digest *parts, int count, int64_t stride) {
    gm_logit_digest row = {parts->top, 0, 0, parts->predicted};
    for (int i = 1; i < count; i++) {
        if (!(parts[i * stride].top > row.top)) continue;
        row.top = parts[i * stride].top;
        row.predicted = parts[i * stride].predicted;
    }
    for (int i = 0; i < count; i++) {
        gm_logit_digest part = parts[i * stride];
        if (part.top != -INFINITY) row.sum += part.sum * gm_exp(part.top - row.top); /* All may be masked out. */
        row.label_logit += part.label_logit;
    }
    return row;
}

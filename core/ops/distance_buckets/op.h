/* T5's buckets of relative positions: one for each short distance, then wider and wider ones. */
#pragma once

#include <math.h>

#include "core/graph/op.h"

typedef struct {
    int32_t buckets, max_distance;
    bool causal; /* Later keys are never seen, so earlier ones have all the buckets, and not half. */
} gm_distance_buckets_attrs;

/* i32[2 max_distance + 1]: the bucket of each key position minus query position, from -max_distance up. */
gm_val gm_distance_buckets(gm_graph *g, gm_distance_buckets_attrs attrs);

GM_DECLARE_OP(distance_buckets);

GM_HD int32_t gm_bucket_of(gm_distance_buckets_attrs attrs, int32_t offset) {
    if (offset > 0 && attrs.causal) return 0;
    int32_t count = attrs.causal ? attrs.buckets : attrs.buckets / 2, exact = count / 2;
    int32_t first = offset > 0 ? count : 0, distance = offset > 0 ? offset : -offset;
    if (distance < exact) return first + distance;
    double share = log((double)distance / exact) / log((double)attrs.max_distance / exact);
    /* The margin keeps rounding from moving a bucket that starts exactly at a whole distance. */
    int32_t bucket = exact + (int32_t)(share * (count - exact) + 1e-9);
    return first + (bucket < count ? bucket : count - 1);
}

/* What decoding needs of a model's logits, so that the host never goes through the vocabulary. It has no gradient. */
#pragma once

#include "core/graph/op.h"

typedef struct {
    gm_val ids, logits; /* The k largest along the last axis, falling. Of equal ones, the lowest id comes first. */
    gm_val log_sums;    /* The log-sum-exp of all of them. It is not finite where one is a NaN or +infinity. */
} gm_top;

typedef struct {
    int64_t k;
    int64_t among; /* Only so many ids are ranked: a model may have more logits than its vocabulary has tokens. */
} gm_top_k_attrs;

gm_top gm_top_k(gm_graph *g, gm_val logits, gm_top_k_attrs attrs);

GM_DECLARE_OP(top_k);

/* Cross-entropy against another model's softmax, for distillation. */
#pragma once

#include "core/graph/op.h"

/* For each vector of the last axis: -sum(softmax(teacher / temperature) log softmax(logits / temperature)).
 * No gradient passes to the teacher. */
gm_val gm_soft_cross_entropy(gm_graph *g, gm_val logits, gm_val teacher, double temperature);

/* All that the loss needs to know of some of a row's logits, each of them divided by the temperature. */
typedef struct {
    float top, sum; /* The largest, and the sum of exp(logit - top). */
    float teacher_top, teacher_sum;
    float overlap; /* The sum of exp(teacher's logit - teacher_top) (logit - top). */
} gm_soft_digest;

/* Inputs: the logits, the teacher's. Outputs: the losses, and if a gradient needs them, the log-sum-exps of both.
 * Attribute, here and for the next two: one over the temperature, a float. */
GM_DECLARE_OP(soft_cross_entropy);
/* Inputs: those two, the two log-sum-exps, the gradient of the losses. */
GM_DECLARE_OP(soft_cross_entropy_back);
/* Inputs: one rank's part of those two. Output: a digest of each row. */
GM_DECLARE_OP(digest_soft_logits);
/* Input: every rank's digests, stacked. Outputs: those of soft_cross_entropy. Attribute: their gm_type. */
GM_DECLARE_OP(join_soft_digests);

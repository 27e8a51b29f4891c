#pragma once

#include "core/graph/op.h"

/* Scalars, summed over the labels that are not padding. */
typedef struct {
    gm_val loss, count, correct;
} gm_cross_entropy_sums;

/* `labels` has the shape of `logits` without the last axis. A label outside the classes is padding. */
gm_cross_entropy_sums gm_cross_entropy(gm_graph *g, gm_val logits, gm_val labels);

typedef struct {
    float label_smoothing; /* The share of the target's probability that the other classes get, in equal parts. */
    float z_loss;          /* The weight of the square of the log-sum-exp, which is added to each row's loss. */
} gm_cross_entropy_options;

/* Whether the loss is a log-likelihood, whose exponential is the perplexity. */
static inline bool gm_is_plain_cross_entropy(gm_cross_entropy_options options) {
    return options.label_smoothing == 0 && options.z_loss == 0;
}

gm_cross_entropy_sums gm_cross_entropy_with(gm_graph *g, gm_val logits, gm_val labels,
                                            gm_cross_entropy_options options);

/* The attributes of every op here but digest_logits. */
typedef struct {
    gm_part classes; /* Those that the logits are for. */
    gm_cross_entropy_options options;
} gm_cross_entropy_attrs;

/* One thread's part of the sums. */
typedef struct {
    double loss, count, correct;
} gm_cross_entropy_part;

/* All that the loss needs to know of some of a row's logits. */
typedef struct {
    float top, sum;    /* The largest, and the sum of exp(logit - top). */
    float label_logit; /* 0 if the label is not among them. */
    float predicted;   /* 1 if the label is the first to have `top`. */
    float total;       /* The sum of the logits. */
} gm_logit_digest;

/* Outputs: the three sums, and each row's log-sum-exp if a gradient needs it. */
GM_DECLARE_OP(cross_entropy);
/* Inputs: logits, labels, log-sum-exps, the gradient of the loss. */
GM_DECLARE_OP(cross_entropy_back);
/* Inputs: one rank's part of the logits, and labels that count within that part. Output: a digest of each row. */
GM_DECLARE_OP(digest_logits);
/* Inputs: every rank's digests, stacked, and the labels. Outputs: those of cross_entropy. */
GM_DECLARE_OP(join_digests);

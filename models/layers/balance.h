/* The losses that spread tokens evenly over experts. Each is summed over the groups, and is zero for a group that is
 * all padding. */
#pragma once

#include "core/graph/graph.h"

/* Values are [groups, tokens, experts] unless they say otherwise. */
typedef struct {
    gm_val logits, noisy_logits;
    gm_val gates;       /* The softmax of the noisy logits. */
    gm_val last_choice; /* i32[groups, tokens] */
    gm_val demand;      /* [groups, 1, experts]: how many tokens chose each expert. */
    gm_val mask;        /* [groups, tokens, 1], or absent. */
    double deviation;   /* Of the noise. */
} gm_balance;

gm_val gm_importance_loss(gm_graph *g, const gm_balance *b);
/* The deviation must be above 0. */
gm_val gm_load_loss(gm_graph *g, const gm_balance *b);
gm_val gm_switch_loss(gm_graph *g, const gm_balance *b);

/* The square of the coefficient of variation along the last axis, which stays with extent 1; zero for zeros. */
gm_val gm_squared_variation(gm_graph *g, gm_val x);
/* x over its sum along the last axis; zeros for zeros. */
gm_val gm_shares_of(gm_graph *g, gm_val x);

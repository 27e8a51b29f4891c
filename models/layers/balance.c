#include "models/layers/balance.h"

#include "core/ops/arithmetic/op.h"
#include "core/ops/axes/op.h"
#include "core/ops/elementwise/op.h"
#include "models/layers/layer.h"

static gm_val sum_of_last(gm_graph *g, gm_val x) { return gm_sum_along(g, x, gm_type_of(g, x).rank - 1); }

gm_val gm_shares_of(gm_graph *g, gm_val x) {
    return gm_broadcast(g, x, GM_OVER, gm_map(g, sum_of_last(g, x), (gm_map_attrs){GM_MAP_CLAMP, 1e-9F, INFINITY}));
}

/* Shares have the same variation as x, and a mean of 1 / count. */
gm_val gm_squared_variation(gm_graph *g, gm_val x) {
    double count = (double)gm_last_axis(g, x).size;
    gm_val shares = gm_shares_of(g, x);
    gm_val deviations = gm_broadcast(g, shares, GM_MINUS, gm_affine(g, sum_of_last(g, shares), 1 / count, 0));
    return gm_affine(g, sum_of_last(g, gm_multiply(g, deviations, deviations)), count, 0);
}

static gm_val sum_of_tokens(gm_graph *g, const gm_balance *b, gm_val x) {
    return gm_sum_along(g, b->mask.id ? gm_broadcast(g, x, GM_TIMES, b->mask) : x, 1);
}

gm_val gm_importance_loss(gm_graph *g, const gm_balance *b) {
    gm_val clean = b->logits.id == b->noisy_logits.id ? b->gates : gm_softmax_of(g, b->logits, false);
    return gm_sum_all(g, gm_squared_variation(g, sum_of_tokens(g, b, clean)));
}

/* An expert's load is the expected number of tokens for which new noise would lift it past the last choice. */
gm_val gm_load_loss(gm_graph *g, const gm_balance *b) {
    gm_type column = gm_type_of(g, b->logits);
    column.axes[2].size = 1;
    gm_val threshold = gm_reshape(g, gm_pick(g, b->noisy_logits, b->last_choice), column);
    gm_val margins = gm_affine(g, gm_broadcast(g, b->logits, GM_MINUS, threshold), 1 / b->deviation, 0);
    gm_val chances = gm_map(g, margins, (gm_map_attrs){.function = GM_MAP_NORMAL_CDF});
    return gm_sum_all(g, gm_squared_variation(g, sum_of_tokens(g, b, chances)));
}

/* A token's gates sum to 1, so the shares of their sums are their means. */
gm_val gm_switch_loss(gm_graph *g, const gm_balance *b) {
    gm_val products = gm_multiply(g, gm_shares_of(g, b->demand), gm_shares_of(g, sum_of_tokens(g, b, b->gates)));
    return gm_affine(g, gm_sum_all(g, products), (double)gm_last_axis(g, b->gates).size, 0);
}

/* Normal noise. Like dropout's, each draw is a function of the key, the step, and the element's place in the whole
 * update's batch. */
#pragma once

#include "core/ops/dropout/op.h"

/* In training, adds noise of this standard deviation to x. Otherwise gives x. */
gm_val gm_add_noise(gm_graph *g, gm_val x, double deviation);

/* Inputs: x, the clock. Attribute: a gm_dropout_attrs, whose scale is the deviation. */
GM_DECLARE_OP(add_noise);

GM_HD float gm_noise_at(gm_dropout_attrs attrs, gm_key row_key, int64_t column) {
    return attrs.scale * gm_random_normal(row_key, attrs.first_column + (uint32_t)column);
}

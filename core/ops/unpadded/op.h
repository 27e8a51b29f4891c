#pragma once

#include "core/graph/op.h"

/* Real, in the shape of the targets: along the last axis, 1 up to the last that is not -1, and 0 after it. An earlier
 * -1 marks a token that is not scored, but is context for others. */
gm_val gm_unpadded(gm_graph *g, gm_val targets);

GM_DECLARE_OP(unpadded);

GM_HD void gm_mark_unpadded(const int32_t *targets, float *mask, int64_t length) {
    bool real = false;
    for (int64_t i = length - 1; i >= 0; i--) {
        real = real || targets[i] >= 0;
        mask[i] = real ? 1.0F : 0.0F;
    }
}

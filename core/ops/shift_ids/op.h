#pragma once

#include "core/graph/op.h"

/* What a decoder reads to predict `targets`: along the last axis, `first` and then each target but the last. */
gm_val gm_shift_ids(gm_graph *g, gm_val targets, int32_t first);

/* Attribute: `first`. */
GM_DECLARE_OP(shift_ids);

/* Accumulating sparse gradients. The batches' lists are kept one after the other, and merged for the update, so no
 * work or memory is in proportion to the rows of the parameter. */
#pragma once

#include "core/graph/variables.h"
#include "core/ops/gradient.h"

/* `number` is a scalar that says which of the update's `batches` this is, from 1. */
void gm_keep_sparse(gm_graph *g, const gm_variable *parameter, gm_gradient gradient, gm_val number, int64_t batches);
/* All the lists as one, not yet merged. Absent if no earlier trace has kept any for this parameter. */
gm_gradient gm_kept_sparse(gm_graph *g, const gm_variable *parameter);

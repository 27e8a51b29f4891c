/* Scoring real values. */
#pragma once

#include "core/train/model.h"

/* The loss is the squared error of `output` against `target`, which are both f32[batch] and as the column's
 * preparation has left them. Evaluation also gives "rmse" and "mae" in the units from before that, and "r2". */
gm_objective gm_regression_objective(gm_graph *g, const gm_column *column, gm_val output, gm_val target);
/* Undoes the column's preparation. */
gm_val gm_in_own_units(gm_graph *g, const gm_column *column, gm_val output);

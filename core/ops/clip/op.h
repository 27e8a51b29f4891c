/* From summed gradients to the one factor that averages, unscales and clips them. */
#pragma once

#include "core/graph/op.h"

/* The sum of the squares of x, plus the scalar `earlier` if it is present. */
gm_val gm_sum_squares(gm_graph *g, gm_val x, gm_val earlier);
/* The same for the values of a sparse gradient of `matrix` with `own_rows`, which every rank has a part of. */
gm_val gm_sum_own_squares(gm_graph *g, gm_val values, gm_val matrix, gm_val earlier);

typedef struct {
    gm_val factor;
    gm_val norm; /* Of the mean gradient, before clipping. */
} gm_scaling;

/* The factor of an update that must be left out. */
#define GM_SKIP_UPDATE (-1.0F)

/* 1 / count, and less where the mean gradient's norm would pass a `limit` above 0; that needs `squares`.
 * A `loss_scale`, if present, is divided out too, and `squares` that are not finite then skip the update. */
gm_scaling gm_scale_gradients(gm_graph *g, gm_val count, gm_val squares, gm_val loss_scale, double limit);
/* The factor, lowered if gradients with this sum of squares would have a norm above the limit after it. */
gm_val gm_limit_factor(gm_graph *g, gm_val factor, gm_val squares, double limit);
/* Halves the loss scale after a skipped update, and doubles it after enough good ones in a row. */
void gm_adjust_loss_scale(gm_graph *g, gm_val loss_scale, gm_val good_steps, gm_val factor);

/* Inputs: x, the earlier sum, and the matrix, of which only the placement matters. */
GM_DECLARE_OP(sum_squares);
/* The attribute of these two is the limit, a float. */
GM_DECLARE_OP(scale_gradients);
GM_DECLARE_OP(limit_factor);
GM_DECLARE_OP(adjust_loss_scale);

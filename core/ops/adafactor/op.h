/* Adafactor's update. A factored weight takes three passes: sums of the gradient's squares by row and by column, the
 * norms of the direction and the weight, and the step. Any other takes the last two. On a mesh, the sums are all that
 * ranks exchange. */
#pragma once

#include "core/ops/update/op.h"

/* Every mean is taken apart for each index of the batch axes. In a weight that is not factored, all others are columns.
 */
typedef enum { GM_FACTOR_ROW, GM_FACTOR_COLUMN, GM_FACTOR_BATCH } gm_factor_role;

typedef struct {
    gm_factor_role roles[GM_MAX_RANK];
    float epsilon1, epsilon2, beta1, rest1; /* rest1 is 1 - beta1. */
    float clipping_threshold, max_scale;    /* 0: none. */
    bool scales, skips_nans;
    /* gm_update_adafactor sets the rest. */
    bool relative; /* The scales are those of the means divided by their own mean, as for rows. */
    float count;   /* The terms of each sum that the op reads, over all ranks. */
} gm_adafactor_attrs;

/* Either both means by row and by column, or the whole `mean_square`. The momentum is optional. */
typedef struct {
    gm_val by_row, by_column, mean_square, momentum;
} gm_adafactor_state;

/* The gradient must be dense. */
void gm_update_adafactor(gm_graph *g, gm_update update, gm_adafactor_state state, gm_adafactor_attrs attrs);

/* The type of the means by row or by column: the weight's axes of that role, and its batch axes. */
gm_type gm_factor_type(const gm_type *weight, const gm_factor_role *roles, gm_factor_role role);

/* The inputs of the three passes, each of which takes the first few. FIRST is the scales of the rows, with those of the
 * columns in SECOND, or else the whole mean square. NORMS has the sums of squares of the direction and the weight. */
enum {
    GM_ADAFACTOR_WEIGHT,
    GM_ADAFACTOR_GRADIENT,
    GM_ADAFACTOR_FACTOR,
    GM_ADAFACTOR_RATES,
    GM_ADAFACTOR_FIRST,
    GM_ADAFACTOR_SECOND,
    GM_ADAFACTOR_NORMS,
    GM_ADAFACTOR_MOMENTUM,
};

GM_DECLARE_OP(adafactor_sums);
/* Takes the means by row or by column, new sums, the factor and the rates. Updates the means, and gives their scales.
 */
GM_DECLARE_OP(adafactor_renew);
GM_DECLARE_OP(adafactor_norms);
GM_DECLARE_OP(adafactor_factored);
GM_DECLARE_OP(adafactor_unfactored);

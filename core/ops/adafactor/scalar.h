/* Adafactor's rules for one element. Comparisons are written so that a NaN passes through. */
#pragma once

#include <float.h>
#include <math.h>

#include "core/ops/adafactor/walk.h"

GM_HD float gm_at_least(float x, float least) { return x < least ? least : x; }

/* A mean square may have been flushed to zero. */
GM_HD float gm_inverse_root(float mean_square) { return 1 / sqrtf(gm_at_least(mean_square, FLT_MIN)); }

GM_HD float gm_renewed(float old, float square, float epsilon, float renewal) {
    return (1 - renewal) * old + renewal * (square + epsilon);
}

GM_HD float gm_unless_nan(bool skips_nans, float fresh, float old) {
    return skips_nans && fresh != fresh ? old : fresh;
}

/* What a direction is multiplied by. `norms` are those of its batch index, or NULL if nothing needs them. */
GM_HD float gm_adafactor_step_size(const gm_adafactor_attrs *a, float lr, const float *norms) {
    if (!norms) return lr;
    if (a->clipping_threshold > 0) lr /= gm_at_least(sqrtf(norms[0] / a->count) / a->clipping_threshold, 1);
    if (!a->scales) return lr;
    float scale = gm_at_least(sqrtf(norms[1] / a->count), a->epsilon2);
    return lr * (a->max_scale > 0 && scale > a->max_scale ? a->max_scale : scale);
}

/* Gives the new weight. `momentum` may be NULL. */
GM_HD float gm_adafactor_at(const gm_adafactor_attrs *a, float shrinkage, float weight, float step, float *momentum) {
    if (momentum) {
        step = a->beta1 * *momentum + a->rest1 * step;
        *momentum = gm_unless_nan(a->skips_nans, step, *momentum);
    }
    return gm_unless_nan(a->skips_nans, weight - (shrinkage * weight + step), weight);
}

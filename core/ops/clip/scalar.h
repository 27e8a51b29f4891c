#pragma once

#include <float.h>
#include <math.h>

#include "core/ops/clip/op.h"

/* `squares` and `loss_scale` may be NULL. */
GM_HD void gm_scale_gradients_at(const float *count, const float *squares, const float *loss_scale, float limit,
                                 float *factor, float *norm) {
    float to_mean = *count > 0 ? 1 / *count / (loss_scale ? *loss_scale : 1) : 0;
    *norm = squares ? sqrtf(*squares) * to_mean : 0;
    *factor = limit > 0 && *norm > limit ? to_mean * limit / *norm : to_mean;
    if (loss_scale && squares && !(*squares <= FLT_MAX)) *factor = GM_SKIP_UPDATE;
}

/* GM_SKIP_UPDATE is negative, so it stays. */
GM_HD float gm_limit_factor_at(float factor, float squares, float limit) {
    return factor * sqrtf(squares) > limit ? limit / sqrtf(squares) : factor;
}

GM_HD void gm_adjust_loss_scale_at(float *scale, float *good_steps, const float *factor) {
    const float steps_to_grow = 2000;
    if (*factor == GM_SKIP_UPDATE) {
        *scale = fmaxf(*scale / 2, 1);
        *good_steps = 0;
    } else if (++*good_steps >= steps_to_grow) {
        if (*scale <= FLT_MAX / 2) *scale *= 2;
        *good_steps = 0;
    }
}

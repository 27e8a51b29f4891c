#pragma once

#include "core/ops/elementwise/op.h"
#include "core/ops/scalar.h"

GM_HD float gm_map_at(gm_mapping function, float a, float b, float x) {
    switch (function) {
    case GM_MAP_AFFINE: return a * x + b;
    case GM_MAP_EXP: return x > 88.0F ? gm_exp(x - 44) * gm_exp(44) * (x > 89.0F ? INFINITY : 1) : gm_exp(x);
    case GM_MAP_LOG: return logf(x);
    case GM_MAP_SQRT: return sqrtf(x);
    case GM_MAP_POWER: return powf(x, a);
    case GM_MAP_ABS: return fabsf(x);
    case GM_MAP_CLAMP: return x < a ? a : x > b ? b : x;
    case GM_MAP_NORMAL_CDF: return 0.5F * erfcf(-0.707106781F * x);
    }
    return x;
}

/* `y` is the function's value at x. */
GM_HD float gm_map_slope(gm_mapping function, float a, float x, float y) {
    switch (function) {
    case GM_MAP_AFFINE: return a;
    case GM_MAP_EXP: return y;
    case GM_MAP_LOG: return 1 / x;
    case GM_MAP_SQRT: return 0.5F / y;
    case GM_MAP_POWER: return a == 0 ? 0 : a * powf(x, a - 1);
    case GM_MAP_ABS: return x > 0 ? 1.0F : x < 0 ? -1.0F : 0.0F;
    case GM_MAP_CLAMP: return x == y ? 1.0F : 0.0F;
    case GM_MAP_NORMAL_CDF: return 0.398942280F * gm_exp(-0.5F * x * x);
    }
    return 1;
}

GM_HD float gm_operate(float a, gm_operator how, float b) {
    return how == GM_PLUS ? a + b : how == GM_MINUS ? a - b : how == GM_TIMES ? a * b : a / b;
}

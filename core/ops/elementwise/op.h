/* Element by element: functions of one number, and arithmetic that broadcasts. */
#pragma once

#include "core/graph/op.h"

typedef enum {
    GM_MAP_AFFINE,
    GM_MAP_EXP,
    GM_MAP_LOG,
    GM_MAP_SQRT,
    GM_MAP_POWER,
    GM_MAP_ABS,
    GM_MAP_CLAMP,
    GM_MAP_NORMAL_CDF
} gm_mapping;

typedef struct {
    gm_mapping function;
    float a, b; /* a x + b; x to the power a; x held between a and b. */
} gm_map_attrs;

gm_val gm_map(gm_graph *g, gm_val x, gm_map_attrs attrs);
/* scale * x + shift */
gm_val gm_affine(gm_graph *g, gm_val x, double scale, double shift);
/* The same values, through which no gradient passes. */
gm_val gm_stop_gradient(gm_graph *g, gm_val x);
/* Whole numbers as real ones. */
gm_val gm_to_real(gm_graph *g, gm_val ids);

typedef enum { GM_PLUS, GM_MINUS, GM_TIMES, GM_OVER } gm_operator;

/* Axes are matched from the last. One that an operand lacks, or has with extent 1, is repeated. */
gm_val gm_broadcast(gm_graph *g, gm_val a, gm_operator how, gm_val b);

/* Outputs: the values, and their slopes if a gradient needs them. */
GM_DECLARE_OP(map);
GM_DECLARE_OP(stop_gradient);
GM_DECLARE_OP(to_real);
/* Attribute: the gm_operator. */
GM_DECLARE_OP(broadcast);

/* How an operand is read for each axis of the result, last axis first. A stride of 0 repeats it. */
typedef struct {
    int64_t sizes[GM_MAX_RANK], strides[GM_MAX_RANK];
} gm_walk;

static inline gm_walk gm_walk_of(const gm_type *operand, const gm_type *result) {
    gm_walk walk;
    int64_t stride = 1;
    for (int i = 0; i < GM_MAX_RANK; i++) {
        int64_t size = i < operand->rank ? operand->axes[operand->rank - 1 - i].size : 1;
        walk.sizes[i] = i < result->rank ? result->axes[result->rank - 1 - i].size : 1;
        walk.strides[i] = size == 1 ? 0 : stride;
        stride *= size;
    }
    return walk;
}

/* Where the operand's part of one row of the result starts. */
GM_HD int64_t gm_row_start(const gm_walk *walk, int64_t row) {
    int64_t start = 0;
    for (int i = 1; i < GM_MAX_RANK; i++) {
        if (walk->sizes[i] == 1) continue;
        start += row % walk->sizes[i] * walk->strides[i];
        row /= walk->sizes[i];
    }
    return start;
}

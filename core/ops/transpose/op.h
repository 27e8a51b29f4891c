#pragma once

#include "core/ops/axes/op.h"

/* x with two of its axes, numbered from 0, in each other's place. */
gm_val gm_transpose(gm_graph *g, gm_val x, int first, int second);

typedef struct {
    int first, second; /* first < second */
} gm_transpose_attrs;

GM_DECLARE_OP(transpose);

/* The input as five axes: the two, and all those before, between and after them. */
typedef struct {
    int64_t before, first, between, second, after;
} gm_transposition;

static inline gm_transposition gm_transposition_of(const gm_call *call) {
    const gm_transpose_attrs *attrs = (const gm_transpose_attrs *)call->attrs;
    gm_around a = gm_around_axis(call->in[0].type, attrs->first), b = gm_around_axis(call->in[0].type, attrs->second);
    gm_transposition n = {a.outer, a.along, b.outer / a.outer / a.along, b.along, b.inner};
    return n;
}

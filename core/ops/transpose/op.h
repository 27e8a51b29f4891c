#pragma once

#include "core/graph/op.h"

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

gm_transposition gm_transposition_of(const gm_call *call);

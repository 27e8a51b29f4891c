/* Between a tensor and its parts along one axis, laid end to end, which is how collectives want them. */
#pragma once

#include "core/graph/op.h"

/* The tensor is seen as rows that run from that axis to the last. */
typedef struct {
    gm_type result;
    int64_t rows, row_bytes;
    int parts;
    const int64_t *edges; /* Part i of a row is its bytes from edges[i] * unit up to edges[i + 1] * unit. */
    int64_t unit;
    bool joins; /* The input is the parts, and the output the tensor. */
} gm_regroup_attrs;

/* For any element. The parts need not cover the rows, unless they are joined. */
GM_DECLARE_OP(regroup);

/* One part's copy, in bytes. */
typedef struct {
    const char *from;
    char *to;
    int64_t width, from_step, to_step;
} gm_strided_copy;

static inline gm_strided_copy gm_copy_of_part(const gm_call *call, int part) {
    const gm_regroup_attrs *a = (const gm_regroup_attrs *)call->attrs;
    int64_t width = (a->edges[part + 1] - a->edges[part]) * a->unit, in_tensor = a->edges[part] * a->unit;
    int64_t in_parts = (a->edges[part] - a->edges[0]) * a->unit * a->rows;
    gm_strided_copy copy = {(const char *)call->in[0].data + (a->joins ? in_parts : in_tensor),
                            (char *)call->out[0].data + (a->joins ? in_tensor : in_parts), width,
                            a->joins ? width : a->row_bytes, a->joins ? a->row_bytes : width};
    return copy;
}

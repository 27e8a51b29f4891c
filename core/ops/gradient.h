/* Gradients are ordinary nodes, appended to the graph. */
#pragma once

#include "core/graph/op.h"

/* Dense, or sparse: then `values` holds vectors to be added to the rows of a matrix, and `rows` the i32 number of each
 * one's row, or -1 for none. Both are absent where the loss does not depend on the value. */
typedef struct {
    gm_val values, rows;
    bool merged;            /* No row is listed twice. */
    bool own_rows;          /* Where a mesh splits the matrix by rows, each rank's list has only its own. */
    const gm_node *of_bags; /* The bag_back that makes it, for as long as an update may do without that. */
} gm_gradient;

/* The gradients of the scalar `loss` with respect to each of `sources`. */
void gm_backward(gm_graph *g, gm_val loss, const gm_val *sources, size_t count, gm_gradient *gradients);
/* The gradient of `x` as a whole tensor. */
gm_val gm_make_dense(gm_graph *g, gm_val x, gm_gradient gradient);

/* For an op's `grad`. A part that no source needs is dropped with the nodes that made it, so add them all. */
gm_graph *gm_tape_graph(const gm_tape *tape);
gm_val gm_grad_of(gm_tape *tape, gm_val y);
void gm_add_grad(gm_tape *tape, gm_val x, gm_val part);
void gm_add_sparse_grad(gm_tape *tape, gm_val x, gm_gradient part);

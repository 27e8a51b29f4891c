/* How one node's work is split. */
#pragma once

#include "core/graph/record.h"
#include "core/partition/labels.h"

typedef struct {
    gm_labels labels;
    /* For each axis of the mesh: every rank does it all, each does a part of one label, or each passes on its terms. */
    gm_cut cuts[GM_MESH_AXES];     /* In place of a tensor's axis, they have the label. */
    gm_cut crossing[GM_MESH_AXES]; /* A second split there, for the operands that lack the label of the first. */
} gm_choice;

/* `inputs` are placed so now. A failure is left in the graph. */
void gm_choose(gm_graph *g, const gm_node *node, const gm_placement *inputs, gm_choice *choice);
/* What that asks of an input, or gives for an output, counted as in gm_labels. */
gm_placement gm_operand_placement(const gm_choice *choice, int operand);

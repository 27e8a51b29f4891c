/* Activation recomputation: the backward pass works out a stretch of the forward pass again from what went into it, so
 * that its activations need not be kept. The copies are the same calls on the same numbers, so no bit changes. */
#pragma once

#include "core/graph/graph.h"

/* What is traced between these two is one stretch; one that lies within another stands alone. The second takes what the
 * first gave. */
int32_t gm_begin_recomputed(gm_graph *g);
void gm_end_recomputed(gm_graph *g, int32_t outer);

/* Puts a copy of each stretch before the first gradient that reads from it. This follows fusion and partitioning, so
 * that neither can decide otherwise because of it. The graph must have no dead nodes. */
void gm_recompute(gm_graph *g);

/* Turns a graph that was traced with whole shapes into one rank's part of it, with the collectives that it needs.
 * docs/architecture.md describes the method. */
#pragma once

#include "core/graph/graph.h"

/* For the mesh of the graph's variables. An input whose first axis is the batch then holds this rank's examples, and
 * every result is whole. A failure is left in the graph. */
void gm_partition(gm_graph *g);

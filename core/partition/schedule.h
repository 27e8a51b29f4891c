#pragma once

#include "core/graph/graph.h"

/* Puts every exchange in a bucket. Reductions move up to where their terms are made, so that they travel while the
 * backward pass goes on. The order comes out the same on every rank. */
void gm_schedule_exchanges(gm_graph *g);

/* What attention keeps from one step of decoding to the next. Outside decoding, these give x. */
#pragma once

#include "core/graph/graph.h"

/* x, [rows, length, width], joins what earlier steps left. Gives all that the cache has room for. */
gm_val gm_with_past(gm_graph *g, gm_val x);
/* For what follows from the source alone. Only the first step computes x, and with it the encoder. */
gm_val gm_computed_once(gm_graph *g, gm_val x);

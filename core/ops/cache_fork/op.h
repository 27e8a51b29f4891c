/* Beam search's reordering of a cache. A hypothesis that goes on stays in its row, so only its siblings need a copy. */
#pragma once

#include "core/graph/op.h"

/* `cache` is [batch, beams, length, width]. Each beam gets the first `position` places of the one of its example that
 * `sources`, i32[batch, beams], names. One whose source is -1 is left as it is, and only those can be sources. */
void gm_cache_fork(gm_graph *g, gm_val cache, gm_val sources, gm_val position);

GM_DECLARE_OP(cache_fork);

/* The row that `row` is copied from, counting through all examples; or -1. */
GM_HD int64_t gm_fork_source(const int32_t *sources, int64_t beams, int64_t row) {
    if (sources[row] < 0 || sources[row] >= beams) return -1;
    int64_t source = row - row % beams + sources[row];
    return sources[source] < 0 ? source : -1;
}

/* Several sets of examples, numbered one after the other, as one set in which each has a share that its weight decides.
 * A pass has as many examples as all the sets together. Each set goes on in the next pass where it left off. */
#pragma once

#include "core/train/stage.h"

typedef struct {
    int count;
    int64_t *edges;  /* Set i has the examples from edges[i] up to edges[i + 1]. */
    int64_t *quotas; /* Edges too: of the number of examples that each gives in a pass. */
} gm_mixture;

/* Sets the quotas in proportion to size times weight. Without weights, a pass has every example once. */
gm_status gm_weigh_mixture(gm_pool *pool, gm_mixture *mixture, gm_reals weights, gm_error *err);
/* The example at that place. The sets take turns as evenly as their shares allow. */
int64_t gm_pick_from_mixture(const gm_mixture *mixture, gm_pick pick);

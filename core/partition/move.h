/* Moving a value from one placement to another. */
#pragma once

#include "core/graph/record.h"

/* One rank's side of a value. */
typedef struct {
    gm_val local;
    gm_placement placement;
} gm_holding;

/* Adds the slices and collectives that it takes. `whole` is the value's type over all ranks. */
gm_val gm_move(gm_graph *g, const gm_type *whole, gm_holding from, const gm_placement *to);

/* The type of one rank's side. */
gm_type gm_local_type(const gm_mesh *mesh, const gm_type *whole, const gm_placement *placement);
/* The same placement of the same elements under other extents. Where no axis of `to` can carry a split, it gives
 * whole. */
gm_placement gm_reshape_placement(const gm_mesh *mesh, gm_placement placement, const gm_type *from, const gm_type *to);

/* For `localize`, where the same ranks split the batch (b) and the stack's rows (v). A rank's rows belong to a few
 * neighbouring tables, so it is sent the ids of those alone, and makes the vectors of those alone. */
#pragma once

#include "core/ops/bag/op.h"
#include "core/ops/move_columns/op.h"

typedef struct {
    const gm_parts *parts;
    int tables;       /* In the whole stack. */
    gm_bag_attrs own; /* This rank's tables, with their slots as gm_send_ids gives them. */
    /* For each rank, the ids that it needs and the vectors that it makes: from their columns, to those of a packed
     * tensor. */
    gm_column_block *ids, *vectors;
} gm_bag_routes;

/* False if memory ran out. */
bool gm_find_routes(gm_graph *g, const gm_bag_attrs *attrs, const gm_parts *parts, gm_bag_routes *routes);

/* From this rank's examples with all the tables, to all the examples with this rank's tables. */
gm_val gm_send_ids(gm_graph *g, const gm_bag_routes *routes, gm_val ids);
gm_val gm_send_vectors(gm_graph *g, const gm_bag_routes *routes, gm_val vectors);
/* The way back, on which the parts of a table that several ranks hold are added. */
gm_val gm_return_vectors(gm_graph *g, const gm_bag_routes *routes, gm_val vectors);

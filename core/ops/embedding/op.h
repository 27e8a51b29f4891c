#pragma once

#include "core/ops/gradient.h"

/* The rows of `table` that `ids` name. An id outside the table gives zeros. The table's gradient is sparse. */
gm_val gm_embed(gm_graph *g, gm_val table, gm_val ids);
/* i32 in the shape of `like`: 0, 1, 2, ... along its last axis, plus the i32 scalar `first` if it is present. */
gm_val gm_positions(gm_graph *g, gm_val like, gm_val first);
/* Sums a sparse gradient's values row by row, so that its rows are distinct, with -1 in the places left over. */
gm_gradient gm_merge_rows(gm_graph *g, gm_type table, gm_gradient gradient);
/* A sparse gradient as a whole matrix. */
gm_val gm_scatter_rows(gm_graph *g, gm_type table, gm_gradient gradient);
/* `lists` are variables, with equal room for `count` merged gradients. This one takes the place that the scalar
 * `number` counts, from 1. The first empties the others. */
void gm_keep_rows(gm_graph *g, gm_gradient lists, int64_t count, gm_gradient gradient, gm_val number);

/* For `localize`: ids counted from the start of this rank's part of what they name, and -1 for those outside it. */
gm_val gm_own_ids(gm_graph *g, gm_val ids, gm_part part);
/* The `localize` of an op whose input 1 has ids into the axis labelled v. */
gm_node gm_localize_ids(gm_graph *g, gm_node node, const gm_parts *parts);

GM_HD int32_t gm_own_id(int32_t id, int64_t first, int64_t count) {
    return id >= first && id - first < count ? (int32_t)(id - first) : -1;
}

typedef struct {
    gm_type table;
    bool only_scattered; /* Nothing but scatter_rows reads the outputs. */
} gm_embed_back_attrs;

/* An id, and where it stands among the ids. */
typedef struct {
    int32_t id, place;
} gm_id_use;

GM_DECLARE_OP(embed);
/* Inputs and outputs: a sparse gradient's values and rows, before and after merging. */
GM_DECLARE_OP(embed_back);
GM_DECLARE_OP(positions);
/* Inputs: merged rows, their values. Attribute: the table's type. */
GM_DECLARE_OP(scatter_rows);
/* Attribute: the places that each list has, an int64_t. A gradient may have fewer. */
GM_DECLARE_OP(keep_rows);
enum { GM_KEEP_ALL_ROWS, GM_KEEP_ALL_VALUES, GM_KEEP_ROWS, GM_KEEP_VALUES, GM_KEEP_NUMBER, GM_KEEP_INPUTS };
/* Attribute: the gm_part. */
GM_DECLARE_OP(own_ids);

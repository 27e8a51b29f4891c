/* Copies blocks of columns from one tensor into another, where blocks that meet are added. */
#pragma once

#include "core/graph/op.h"

typedef struct {
    int32_t from, to, width;
} gm_column_block;

typedef struct {
    gm_axis columns;               /* The last axis of the result. */
    const gm_column_block *blocks; /* Must last as long as the graph. */
    int64_t count;
    /* For collectives: the result, or the input, has its blocks end to end, each with all its rows. A result that is
     * packed must be covered by its blocks exactly, and may be of integers. */
    bool packs, unpacks;
} gm_move_columns_attrs;

/* `base`, or zeros if it is absent, plus those blocks of x. */
gm_val gm_move_columns(gm_graph *g, gm_val x, gm_val base, gm_move_columns_attrs attrs);
/* a and b side by side, along a last axis of this name. */
gm_val gm_join_columns(gm_graph *g, gm_val a, gm_val b, const char *name);

GM_DECLARE_OP(move_columns);

/* Where one row of a block starts, in a tensor of `rows` and `columns` that has the block at column `at`. */
GM_HD int64_t gm_block_row(bool packed, int64_t rows, int64_t columns, int64_t at, int64_t width, int64_t row) {
    return packed ? at * rows + row * width : row * columns + at;
}

/* How Adafactor's kernels go through a weight whose axes have their roles in any order. */
#pragma once

#include "core/ops/adafactor/op.h"

/* Where an element is in the weight, and in the tensors by row, by column and by batch. */
typedef struct {
    int64_t element, row, column, batch;
} gm_factor_offsets;

GM_HD gm_factor_offsets gm_factor_step(gm_factor_offsets from, gm_factor_offsets step, int64_t times) {
    from.element += times * step.element;
    from.row += times * step.row;
    from.column += times * step.column;
    from.batch += times * step.batch;
    return from;
}

/* Counts through the indices of some of a weight's axes. Neighbours of one role are joined. */
typedef struct {
    int rank;
    int64_t count, sizes[GM_MAX_RANK];
    gm_factor_offsets steps[GM_MAX_RANK];
} gm_factor_walk;

/* `wanted` has a bit for each role. */
static inline gm_factor_walk gm_factor_walk_of(const gm_type *weight, const gm_factor_role *roles, unsigned wanted) {
    gm_factor_offsets steps[GM_MAX_RANK], next = {1, 1, 1, 1};
    for (int i = weight->rank - 1; i >= 0; i--) {
        bool in_row = roles[i] != GM_FACTOR_COLUMN, in_column = roles[i] != GM_FACTOR_ROW;
        gm_factor_offsets step = {next.element, in_row ? next.row : 0, in_column ? next.column : 0,
                                  in_row && in_column ? next.batch : 0};
        steps[i] = step;
        next = gm_factor_step(next, step, weight->axes[i].size - 1);
    }
    gm_factor_walk walk = {0, 1, {0}, {{0, 0, 0, 0}}};
    for (int i = 0; i < weight->rank; i++) {
        if (!(wanted & GM_BIT(roles[i]))) continue;
        if (i == 0 || roles[i] != roles[i - 1]) walk.sizes[walk.rank++] = 1;
        walk.sizes[walk.rank - 1] *= weight->axes[i].size;
        walk.steps[walk.rank - 1] = steps[i];
        walk.count *= weight->axes[i].size;
    }
    return walk;
}

/* `from`, moved to the walk's place number `index`. */
GM_HD gm_factor_offsets gm_factor_move(const gm_factor_walk *walk, int64_t index, gm_factor_offsets from) {
    for (int i = walk->rank - 1; i >= 0; i--) {
        int64_t outer = i ? index / walk->sizes[i] : 0;
        from = gm_factor_step(from, walk->steps[i], index - outer * walk->sizes[i]);
        index = outer;
    }
    return from;
}

GM_HD gm_factor_offsets gm_factor_at(const gm_factor_walk *walk, int64_t index) {
    gm_factor_offsets origin = {0, 0, 0, 0};
    return gm_factor_move(walk, index, origin);
}

/* The weight as lines of elements that lie side by side in one row or one column. */
typedef struct {
    gm_factor_walk starts;
    int64_t length;
    bool across_rows; /* The row changes along a line; otherwise the column does. */
} gm_factor_lines;

static inline gm_factor_lines gm_factor_lines_of(const gm_call *call) {
    const gm_type *weight = call->in[GM_ADAFACTOR_WEIGHT].type;
    const gm_factor_role *roles = ((const gm_adafactor_attrs *)call->attrs)->roles;
    gm_factor_lines lines = {gm_factor_walk_of(weight, roles, ~0U), 1, false};
    if (!weight->rank || roles[weight->rank - 1] == GM_FACTOR_BATCH) return lines;
    lines.across_rows = roles[weight->rank - 1] == GM_FACTOR_ROW;
    lines.length = lines.starts.sizes[--lines.starts.rank];
    lines.starts.count /= lines.length;
    return lines;
}

/* The types of the batches that data will give, without their content: all that planning needs. */
#pragma once

#include "core/train/data.h"

typedef struct {
    const gm_data_spec *model; /* Its columns are those of the outlines. */
    const gm_data_spec *data;
    const char *task; /* If set, the columns of other tasks have one row. */
} gm_outlines;

/* A batch of one example of the model's own. */
gm_batch gm_outline_example(const gm_data_spec *model);

/* Full batches. Whatever the data gives fits into one of them. */
static inline size_t gm_outline_count(gm_outlines outlines) { return GM_MAX(outlines.data->shapes.count, 1); }
gm_batch gm_outline_full(gm_outlines outlines, size_t index);

/* The largest short batch with fewer rows than `ranks`. Its size is 0 if there is none. */
gm_batch gm_outline_short(gm_outlines outlines, int ranks);

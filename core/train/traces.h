/* The graphs that a learner runs. Their context is a gm_recipe. */
#pragma once

#include "core/optim/group.h"
#include "core/train/model.h"

typedef struct {
    const gm_object *model;
    const gm_data_spec *spec;
    gm_grouping grouping;
    int64_t accumulate;
    double clip_norm;
    bool keeps_average;
    GM_ARRAY(gm_variable *) parameters; /* Those that the first trace of the loss declared. */
    gm_tasks tasks;
} gm_recipe;

/* A trace that takes a batch has its columns first, and gives the sums and counts of its metrics (see metrics.h),
 * starting with "loss". */
/* A trace that updates has these as its last inputs: the weights of the moving average's blend, then the rates of
 * each optimizer. After any sums it gives "grad_norm" if it clips, and "loss_scale" in fp16. */
enum { GM_INPUT_BLEND, GM_INPUT_RATES };

/* These two also give the values for scorers, and leave their tally in the graph's pass. */
gm_trace gm_trace_loss;
gm_trace gm_trace_averaged_loss;
/* A whole step on one batch. After the columns: the clock, then the inputs of the update. */
gm_trace gm_trace_step;
/* Adds one batch's gradients and sums to buffers, and gives the sums so far. After the columns: the clock, then the
 * weights of that blend. */
gm_trace gm_trace_accumulation;
/* Where a model has several losses, the weight of each depends on its count in the whole update. This adds one batch's
 * counts to buffers, and must have run on all of them before the trace above runs on any. It has the same inputs.
 * For a model with one loss it does nothing. */
gm_trace gm_trace_counts;
/* Updates from those buffers. Its inputs are those of the update. */
gm_trace gm_trace_accumulated_update;

/* The inside of a learner, which learner.c sets up and learner_step.c runs. */
#pragma once

#include "core/graph/engine.h"
#include "core/ops/arithmetic/op.h"
#include "core/ops/dropout/op.h"
#include "core/train/learner.h"
#include "core/train/traces.h"

enum { GM_MOST_PENDING = 1024 };

struct gm_learner {
    gm_pool pool;
    gm_learner_options options;
    gm_recipe recipe;
    /* Plans are found by their context, so the recipe has a lasting copy for each state that its tasks have had. */
    GM_ARRAY(gm_recipe *) variants;
    const gm_recipe *current; /* The context of the next job. */
    gm_engine engine;
    gm_predictor predictor;
    gm_translations translations;
    const gm_graph *first_trace;
    GM_ARRAY(gm_tensor *) state;
    gm_cost step_cost; /* Without the sizes. */

    /* A step's numbers are those of its batches, those of an accumulated update, then the learning rate. */
    gm_readout eval_readout, train_readout;
    size_t width;           /* The most numbers in either. */
    float *pending;         /* Where those of each job that was started will arrive: GM_MOST_PENDING rows. */
    int started, finished;  /* Of those rows. */
    bool last_step_pending; /* The data ended within a step that is not finished yet. */
    double *sums;           /* One row. */

    /* When losses are counted ahead, the batches of one update, with copies of their columns. */
    gm_batch *kept_batches;
    gm_pool kept_columns;

    /* What the jobs' inputs point to. */
    gm_array *inputs;
    gm_clock clock;
    float accumulation_blend[2], average_blend[2];
    gm_rates *rates;
};

/* The device that the options choose. */
gm_status gm_open_device(const gm_learner_options *options, gm_device **device, gm_error *err);

/* Makes `current` the recipe as it now is, with only that task at work unless it is NULL. */
gm_status gm_choose_recipe(gm_learner *learner, const char *task, gm_error *err);

/* Jobs on the learner's own inputs, each valid until the next is made. */
gm_job gm_loss_job(gm_learner *learner, const gm_batch *batch, bool averaged);
/* A whole step, or with accumulation one batch's part of it. */
gm_job gm_batch_job(gm_learner *learner, const gm_batch *batch);
gm_job gm_counts_job(gm_learner *learner, const gm_batch *batch);
gm_job gm_accumulated_update_job(gm_learner *learner);

/* A trained model, loaded from a run or a checkpoint, for evaluation and prediction. It needs no data file. */
#pragma once

#include "bindings/lua/experiment.h"
#include "bindings/run/seat.h"
#include "checkpoints/checkpoint.h"

/* By default, the moving average if train.moving_average asks for one. */
typedef enum { GM_WEIGHTS_DEFAULT, GM_WEIGHTS_LIVE, GM_WEIGHTS_AVERAGED } gm_weights;
extern const char *const gm_weights_names[];

typedef struct {
    gm_weights weights;
    bool aes; /* Each task's k comes from the checkpoint, not from the config. */
} gm_load_options;

typedef struct {
    gm_checkpoint *checkpoint;
    gm_experiment *experiment; /* The stored one, with the overrides. */
    const gm_train *train;
    const gm_data_spec *spec; /* Of the training data, with its vocabularies. */
    int64_t step;
    const gm_listener *listener;
    gm_pool pool;
    gm_seat seat;
    gm_load_options options; /* Zeroed by opening; may be set before loading. */

    /* Set by gm_trained_load. */
    gm_learner *learner;
    bool averaged; /* The weights are the moving average. */
} gm_trained;

/* Reads the config and the spec. `path` is a checkpoint, or a run, which stands for its newest whole checkpoint.
 * Changes nothing on disk. Call gm_trained_close after a failure too. */
gm_status gm_trained_open(const char *path, gm_strings overrides, const gm_listener *listener, gm_trained *trained,
                          gm_error *err);
/* The same on all ranks, which then make all calls together. Only rank 0 reads `path`. */
gm_status gm_trained_open_on(gm_world *world, const char *path, gm_strings overrides, const gm_listener *listener,
                             gm_trained *trained, gm_error *err);
/* Makes the learner and fills in its weights, and tells the listener if those are averaged by default.
 * `eval_spec` is NULL when the learner will only predict. */
gm_status gm_trained_load(gm_trained *trained, const gm_data_spec *eval_spec, gm_error *err);
/* Loads, and makes one pass over train.eval_data. The metrics' names last until the next load. */
gm_status gm_trained_evaluate(gm_trained *trained, gm_metrics *metrics, gm_error *err);
void gm_trained_close(gm_trained *trained);

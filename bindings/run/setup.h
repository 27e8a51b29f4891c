/* All that can be checked about an experiment without reading data in bulk or allocating a tensor. */
#pragma once

#include "bindings/run/origins.h"
#include "bindings/run/seat.h"

typedef struct {
    gm_seat seat;
    gm_origins origins;
    gm_stream *data, *eval_data; /* The second is NULL when there is none. */
    gm_stream *hook_data;        /* Of a hook that validates on data of its own. */
    gm_learner *learner;
} gm_setup;

/* Checks the files, the data's spec, the model's shapes, the hooks, and the checkpoints to start from. `resumed` is the
 * run's own checkpoint, or NULL; it must outlive the setup. Call gm_setup_close after a failure too. */
gm_status gm_setup_open(const gm_object *train, gm_seat seat, const gm_checkpoint *resumed, const gm_listener *listener,
                        gm_setup *setup, gm_error *err);
/* Only the model and the hooks, for a setup that has its data already. */
gm_status gm_setup_open_learner(const gm_object *train, const gm_listener *listener, gm_setup *setup, gm_error *err);
/* A learner for the setup's data as it now is. */
gm_status gm_open_training_learner(const gm_object *train, const gm_setup *setup, const gm_listener *listener,
                                   gm_learner **learner, gm_error *err);
/* By train.accumulate or train.effective_batch_size. */
int64_t gm_batches_in_update(const gm_train *train, const gm_data_spec *spec);
/* What a hook validates on: its own data, or else the evaluation's. */
static inline gm_stream *gm_validation_data(const gm_setup *setup) {
    return setup->hook_data ? setup->hook_data : setup->eval_data;
}
void gm_setup_close(gm_setup *setup);

/* The options of a learner that only evaluates and predicts. */
gm_learner_options gm_model_options(const gm_object *train, const gm_data_spec *spec, const gm_data_spec *eval_spec,
                                    const gm_listener *listener);
/* Puts a learner on its rank. */
void gm_seat_learner(gm_learner_options *options, gm_seat seat);
/* The evaluation data for a model of that spec. */
gm_status gm_open_data(const gm_train *train, gm_seat seat, const gm_data_spec *model_spec, const gm_listener *listener,
                       gm_stream **stream, gm_error *err);

/* batch.size = "auto". The chosen size becomes one more override, so the run's config records it. */
#pragma once

#include "bindings/lua/experiment.h"
#include "bindings/run/setup.h"

/* Lets the data of `train` open, with each such size at its least. */
void gm_begin_auto_sizes(const gm_train *train, gm_seat seat);
/* Then finds the largest whose plan fits into memory, and leaves the streams and the objects of `train` with those.
 * It allocates no tensor, and reads no more data. All ranks call it together, and choose alike. */
gm_status gm_choose_auto_sizes(const gm_object *train, const gm_listener *listener, gm_setup *setup, gm_error *err);

/* These give a new experiment with numbers in place of "auto", or NULL if there is nothing to put there. */
/* The sizes that were chosen. */
gm_status gm_record_auto_sizes(const gm_experiment *experiment, const gm_listener *listener, gm_experiment **settled,
                               gm_error *err);
/* Those of `earlier`: what the run's folder holds, on rank 0, or NULL. All ranks call it together. */
gm_status gm_keep_auto_sizes(gm_world *world, const gm_experiment *experiment, const gm_experiment *earlier,
                             const gm_listener *listener, gm_experiment **settled, gm_error *err);

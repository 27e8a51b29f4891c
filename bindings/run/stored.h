/* Loading the experiments that an earlier run stored. Nothing here changes the disk. */
#pragma once

#include "bindings/lua/experiment.h"
#include "checkpoints/series.h"

/* As gm_experiment_load, with the problems in `err`. */
gm_status gm_load_experiment(gm_experiment_request request, gm_experiment **experiment, gm_error *err);
/* A new experiment from the same sources, with more overrides. The listener hears its `print`. */
gm_status gm_reload_experiment(const gm_experiment *experiment, gm_strings overrides, const gm_listener *listener,
                               gm_experiment **reloaded, gm_error *err);
/* The resolved config of a checkpoint. */
gm_status gm_load_stored_config(const gm_checkpoint *checkpoint, gm_experiment **experiment, gm_error *err);

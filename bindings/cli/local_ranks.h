/* train.num_devices: the ranks are `gimlet rank` processes under an mpirun that this process starts. Rank 0 sends back
 * what a run would tell its listener and its observer, so callers see no difference from a run in this process. */
#pragma once

#include "bindings/run/run.h"

/* As gm_run_experiment: on the ranks of this process's job, on those that train.num_devices asks for, or alone.
 * Afterwards gm_stop_signal tells of a signal to any of them. */
gm_status gm_run_on_ranks(gm_run_request request, gm_run_result *result, gm_error *err);

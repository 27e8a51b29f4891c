/* mesh.measure_shares. The measured shares become one more override, so the run's config records them. */
#pragma once

#include "bindings/lua/experiment.h"
#include "core/parallel/world.h"

/* All ranks call this together. `settled` is a new experiment that has the shares, or NULL if `experiment` needs none.
 * `earlier` is what the run's folder holds, on rank 0, or NULL: shares that were measured for it are kept. */
gm_status gm_settle_shares(gm_world *world, const gm_experiment *experiment, const gm_experiment *earlier,
                           const gm_listener *listener, gm_experiment **settled, gm_error *err);

/* Fuzzing what goes into an experiment. */
#pragma once

#include "bindings/lua/experiment.h"
#include "tests/fuzz/harness.h"

/* The words of the file "arguments", each ended by a NUL. */
gm_strings fuzz_arguments(gm_pool *pool);

/* Loads it. What `gimlet show` prints of it must load too, and give the same values. */
void fuzz_experiment(gm_experiment_request request);

/* Timing a device, to divide batches among unequal ones. */
#pragma once

#include "core/train/learner.h"

/* The FLOP/s of dense products, over about a third of a second. Of the options, only those that choose the device, its
 * threads and the precision matter. The ranks of their world are timed together, as they may slow each other down. */
gm_status gm_measure_speed(const gm_learner_options *options, double *speed, gm_error *err);

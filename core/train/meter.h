/* Steps and tokens a second, from one log line to the next. */
#pragma once

#include "core/train/progress.h"

/* Ready when zeroed. */
typedef struct {
    int64_t steps;
    double seconds;
    gm_token_counts tokens; /* This rank's part. */
} gm_meter;

void gm_meter_add(gm_meter *meter, int64_t steps, gm_token_counts tokens, double seconds);
/* Gives the speed since the last reading. All ranks call it together. */
gm_status gm_meter_read(gm_meter *meter, gm_world *world, gm_speed *speed, gm_error *err);

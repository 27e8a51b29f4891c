/* The mean of several checkpoints. */
#pragma once

#include "checkpoints/checkpoint.h"

typedef struct {
    gm_checkpoint *const *sources; /* Verified, with the same parameters, and the newest first. */
    size_t count;
    const gm_checkpoint_header *header;   /* Of the result. */
    bool (*leaves_out)(const char *path); /* Optional. */
} gm_averaging;

/* Writes the newest's tensors, with the mean in place of its weights and its moving average. Needs memory only for a
 * few pieces. After a failure or a crash, `path` is as it was. */
gm_status gm_checkpoint_average(gm_averaging averaging, const char *path, gm_error *err);

/* Checkpoints that are made from others: their average, and the student alone. */
#pragma once

#include "bindings/lua/experiment.h"
#include "checkpoints/series.h"

/* What a checkpoint says of its experiment. Ready when zeroed. */
typedef struct {
    gm_text config;
    json_t *sources;
} gm_description;

gm_status gm_describe(const gm_experiment *experiment, gm_description *description, gm_error *err);
/* The experiment that a distillation would be with its student as the model. */
gm_status gm_describe_student(const gm_experiment *experiment, gm_description *description, gm_error *err);
void gm_description_free(gm_description *description);

/* Whether a tensor's path is that of one of a teacher's parameters. */
bool gm_is_teacher_tensor(const char *path);

typedef struct {
    /* Of this run or folder of checkpoints, it takes the newest `most` that are whole, and warns of the others. */
    const char *run;
    int64_t most;
    bool only_regular; /* At the cadence `every`, so that the stops of a run do not change its average. */
    int64_t every;
    gm_series inputs;              /* Without a run it takes all these, which must be whole. */
    const char *output;            /* A name that ends in ".h5", or a folder, which gets checkpoints/step-N.h5. */
    const gm_description *student; /* If set, it takes the place of the newest's, and the teacher is left out. */
    const gm_listener *listener;
} gm_derivation;

/* Writes the mean of the inputs. It replaces or removes only what an earlier call wrote.
 * `result` is optional: {"path", "step", "steps"}. */
gm_status gm_derive_checkpoint(gm_derivation derivation, json_t **result, gm_error *err);

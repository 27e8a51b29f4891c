/* Takes what the training loop has to keep into the run's folder: metrics, traces and checkpoints. */
#pragma once

#include "bindings/run/saving.h"
#include "bindings/run/tensorboard.h"
#include "core/train/trainer.h"

typedef struct {
    gm_training *training;
    gm_saver *saver;
    gm_folder *folder;
    gm_tensorboard board;
} gm_run_recorder;

/* On rank 0, before the first step: takes the claimed folder back to the step that the run goes on from.
 * `changed`: the config or the data is not what the folder was last written with. */
gm_status gm_recorder_rewind(const gm_run_recorder *recorder, bool changed, gm_error *err);
gm_recorder gm_recorder_of(gm_run_recorder *recorder);

/* `train`, the root of every experiment. */
#pragma once

#include "core/train/learner.h"

typedef struct {
    gm_object *model;
    gm_objects data, eval_data, scorers;
    gm_object *optimizer;
    gm_objects optimizer_groups;
    gm_strings freeze;
    gm_object *warm_start; /* Its `self` is a gm_warm_start. */
    int64_t steps, seed, accumulate, effective_batch_size;
    double clip_norm, moving_average;
    int64_t log_every, eval_every, checkpoint_every, keep, threads;
    int64_t average_last_checkpoints, keep_exports;
    const char *export_on_best;
    int64_t timed_steps;
    bool save, trace;
    int device; /* A gm_device_choice. */
    int precision;
    int64_t num_devices;
    gm_object *mesh; /* Its `self` is a gm_mesh_config. */
    gm_objects hooks;
    gm_object *trainer;
} gm_train;

extern const gm_kind gm_kind_train;
extern const gm_component gm_train_component;

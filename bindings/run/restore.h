/* Filling a learner's state from a checkpoint that may have been written under another config. */
#pragma once

#include "checkpoints/checkpoint.h"
#include "core/train/learner.h"

/* "body/1/weight" for the tensor "params/body/1/weight"; NULL for a tensor that is no parameter. */
const char *gm_parameter_path(const char *tensor_path);

/* Parameters that a checkpoint and a model do not have alike. Ready when zeroed. */
typedef struct {
    int count;
    gm_error lines;
} gm_differences;

/* A NULL type is an absent parameter. */
void gm_add_difference(gm_differences *found, const char *name, const gm_type *stored, const gm_type *wanted);
/* The first few. Each line starts with a newline. */
gm_error gm_show_differences(const gm_differences *found);

/* Refuses a checkpoint whose parameters are not exactly the learner's, with the differences. */
gm_status gm_check_parameters(const gm_checkpoint *checkpoint, const gm_learner *learner, gm_error *err);
/* Refuses data whose ids would stand for other tokens than in the checkpoint. */
gm_status gm_check_vocabularies(const gm_checkpoint *checkpoint, const gm_data_spec *spec, gm_error *err);
/* Whether the ids of two columns stand for the same tokens, classes or features, and their tables are alike. */
bool gm_same_ids(const gm_column *a, const gm_column *b);
/* Refuses two checkpoints that differ in their parameters or their vocabularies. */
gm_status gm_check_alike(const gm_checkpoint *a, const gm_checkpoint *b, gm_error *err);

bool gm_has_moving_average(const gm_checkpoint *checkpoint);
/* `path` is the first such tensor. */
void gm_tell_of_fresh_state(const gm_listener *listener, const char *path);

/* Fills an allocated learner whose parameters were checked. With `averaged`, the weights are the moving average.
 * Optimizer state that the checkpoint lacks starts afresh, and a moving average that it lacks starts at the weights. */
gm_status gm_restore(const gm_checkpoint *checkpoint, gm_learner *learner, bool averaged, const gm_listener *listener,
                     gm_error *err);

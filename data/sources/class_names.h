/* Turns the names that a source finds for its classes into ids. */
#pragma once

#include "core/train/stage.h"

/* Training data numbers the names in their order, and `target` keeps them. Evaluation data takes the model's ids. */
gm_status gm_number_classes(const gm_stage *source, gm_strings names, gm_column *target, int32_t *ids, gm_error *err);

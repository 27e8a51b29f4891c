#pragma once

#include "core/train/model.h"

extern const gm_component gm_classifier, gm_language_model, gm_output_sum, gm_detector, gm_multitask, gm_task, gm_dlrm;
extern const gm_component gm_encoder_decoder, gm_table_model;

/* The places in a spec of the columns that a model reads and predicts. */
typedef struct {
    int input, target;
} gm_column_roles;

/* Fails the graph, and gives false, unless the input has this element and the target holds ids. `needs` says what
 * the model takes, for the message. */
bool gm_find_roles(gm_graph *g, const gm_data_spec *spec, gm_dtype input, int target_rank, const char *needs,
                   gm_column_roles *roles);

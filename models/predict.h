/* From a model's outputs to its predictions. */
#pragma once

#include "core/train/model.h"

/* Makes one example's prediction, in the predictor's pool, from its row of each result. */
typedef gm_status gm_row_reader(gm_predictor *predictor, const gm_array *outputs, gm_prediction *prediction,
                                gm_error *err);
/* For a model whose inputs all have one shape. The trace's context is the predictor. As in `objective`, its inputs are
 * the spec's columns with a batch axis; it must not read those that were not given. It has at most GM_MAX_COLUMNS
 * results. */
gm_status gm_predict_rows(gm_predictor *predictor, gm_trace *trace, gm_row_reader *read, gm_questions questions,
                          gm_error *err);
/* The first result is the logits of the classes. */
gm_row_reader gm_read_class;
/* The first result is the target's real values. */
gm_row_reader gm_read_values;

/* The trace's input for the column of that name. */
gm_val gm_given_column(const gm_predictor *predictor, const gm_val *inputs, const char *name);

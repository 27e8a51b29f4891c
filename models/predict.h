/* From a model's logits to its prediction for `infer`. Each `trace` gets the predictor as its context, and names the
 * logits as its one result. */
#pragma once

#include "core/train/model.h"

/* As gm_run, with the predictor as the context, and within its task if it has one. */
gm_status gm_run_prediction(gm_predictor *predictor, gm_trace *trace, const gm_array *inputs, size_t count,
                            gm_results *results, gm_error *err);

/* The likeliest class. The trace's one input is a batch of one. */
gm_status gm_predict_class(gm_predictor *predictor, gm_trace *trace, const gm_array *input, gm_prediction *prediction,
                           gm_error *err);

/* The tokens that continue a prompt. The trace starts with gm_begin_decoding. */
gm_status gm_predict_tokens(gm_predictor *predictor, gm_trace *trace, const gm_object *decoder, const gm_array *input,
                            gm_prediction *prediction, gm_error *err);
/* Makes the pass a causal one that decodes, and gives its new tokens. */
gm_val gm_begin_decoding(const gm_predictor *predictor, gm_graph *g, const gm_val *inputs);

const gm_column *gm_token_column(const gm_data_spec *spec);
int64_t gm_context_length(const gm_data_spec *spec);

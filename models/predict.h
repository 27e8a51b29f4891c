/* From a model's outputs to its predictions. Each `trace` gets the predictor as its context. */
#pragma once

#include "core/train/model.h"

/* A plan's identity, beside the types of its inputs. */
typedef struct gm_variant {
    gm_predictor *predictor;
    gm_trace *trace;
    /* Optional: runs in place of `trace`, which it calls, with `settings` to steer it. */
    void (*around)(const struct gm_variant *variant, gm_graph *g, const gm_val *inputs);
    int64_t settings[3];
} gm_variant;

/* As gm_run, with the predictor's weights, and within its task if it has one. */
gm_status gm_run_prediction(gm_variant variant, const gm_array *inputs, size_t count, gm_results *results,
                            gm_error *err);

/* The rows of a batch for `count` examples: a power of two or the batch size, so that few plans serve all counts. */
int64_t gm_rows_for(int64_t count, int64_t batch_size);

/* Makes one example's prediction, in the predictor's pool, from its row of each result. */
typedef gm_status gm_row_reader(gm_predictor *predictor, const gm_array *outputs, gm_prediction *prediction,
                                gm_error *err);
/* For a model whose inputs all have one shape. As in `objective`, the trace's inputs are the spec's columns with a
 * batch axis; it must not read those that were not given. It has at most GM_MAX_COLUMNS results. */
gm_status gm_predict_rows(gm_predictor *predictor, gm_trace *trace, gm_row_reader *read, gm_questions questions,
                          gm_error *err);
/* The first result is the logits of the classes. */
gm_row_reader gm_read_class;
/* The first result is the target's real values. */
gm_row_reader gm_read_values;

/* The trace's input for the column of that name. */
gm_val gm_given_column(const gm_predictor *predictor, const gm_val *inputs, const char *name);

/* The tokens that continue each prompt. The trace starts with gm_begin_decoding. */
gm_status gm_predict_tokens(gm_predictor *predictor, gm_trace *trace, const gm_object *decoder, gm_questions questions,
                            gm_error *err);
/* Makes the pass a causal one that decodes, and gives its new tokens. */
gm_val gm_begin_decoding(const gm_predictor *predictor, gm_graph *g, const gm_val *inputs);

const gm_column *gm_token_column(const gm_data_spec *spec);
int64_t gm_context_length(const gm_data_spec *spec);

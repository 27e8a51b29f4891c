/* Prediction for every model of tokens: it sorts the inputs into batches, and has each decoded or scored. */
#pragma once

#include "models/decoding/steps.h"

typedef struct {
    gm_next_logits *logits;
    const gm_object *decoder;
    /* The most tokens that it can read at once. 0: any number with a source, else as many as in training. */
    int64_t positions;

    /* The "input" is then a source, and not a prompt. */
    bool has_source;
    int32_t start;            /* The first token that the decoder reads. */
    int64_t source_positions; /* 0: any number. */
} gm_token_model;

/* The caches of all shapes together take less than four times those of the largest. */
gm_status gm_predict_tokens(gm_predictor *predictor, gm_token_model model, gm_questions questions, gm_error *err);

const gm_column *gm_token_column(const gm_data_spec *spec);

/* A trained model that answers inputs, one at a time. */
#pragma once

#include "bindings/run/infer_input.h"
#include "bindings/run/trained.h"

/* Zero it, and open `trained`. It must not move from then on. */
typedef struct {
    gm_trained trained;
    gm_data_spec spec; /* Of the task that predicts. */
    const gm_column *target;
    gm_codec codec;
    gm_infer_input input;

    gm_array example; /* The caller has `input` fill this in. */
    gm_pool received; /* Holds it on all ranks but rank 0. */
    gm_prediction prediction;
    gm_text text; /* For a model of text: the prompt as it was given, then its continuation. */
} gm_inference;

/* Loads the weights, with the k that training had reached for each task. */
gm_status gm_inference_load(gm_inference *inference, gm_error *err);
/* Sets up `input` and loads the weights. */
gm_status gm_inference_prepare(gm_inference *inference, gm_error *err);
/* Reads `example` from the open `input`, which only rank 0 has. Its data is NULL at the end, or unless `wanted`. */
gm_status gm_inference_next(gm_inference *inference, bool wanted, gm_error *err);
/* Answers `example`. */
gm_status gm_inference_predict(gm_inference *inference, gm_error *err);
/* The name of the class that it chose; no bytes if the classes have no names. */
gm_span gm_inference_class_name(const gm_inference *inference);
/* That answer as a new object, or NULL when memory runs out. */
json_t *gm_inference_json(const gm_inference *inference);
/* A detector's objects, without their masks. */
json_t *gm_inference_boxes(const gm_inference *inference);
void gm_inference_close(gm_inference *inference);

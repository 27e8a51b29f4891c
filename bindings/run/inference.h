/* A trained model that answers inputs: those of a file a window at a time, and others one by one. */
#pragma once

#include "bindings/run/infer_input.h"
#include "bindings/run/infer_table.h"
#include "bindings/run/trained.h"
#include "bindings/run/window.h"

/* Zero it, and open `trained`. It must not move from then on. */
typedef struct {
    gm_trained trained;
    /* These may be set before preparing. */
    int64_t batch_size;  /* 0: the default. */
    bool scores_targets; /* Each input comes with a line of `targets`, which is scored. */
    bool shows_scores, shows_token_scores;

    gm_data_spec spec; /* Of the task that predicts. */
    const gm_column *target;
    gm_codec codec, target_codec; /* The second only for a vocabulary of its own. */
    gm_infer_input input, targets;
    gm_infer_table table; /* In place of `input`, if it has a schema. */

    gm_window window;
    gm_prediction *predictions; /* Of its examples. */
    /* A bad input ends its window, and is reported once those before it have their answers. */
    gm_status held_status;
    gm_error held_error;
} gm_inference;

/* Loads the weights, with the k that training had reached for each task. */
gm_status gm_inference_load(gm_inference *inference, gm_error *err);
/* Sets up `input` and loads the weights. */
gm_status gm_inference_prepare(gm_inference *inference, gm_error *err);
/* Opens the inputs. A NULL path is standard input. */
gm_status gm_inference_open(gm_inference *inference, const char *path, gm_error *err);
/* Fills the window from the open `input`, which only rank 0 has. It is empty at the end, or unless `wanted`. */
gm_status gm_inference_next(gm_inference *inference, bool wanted, gm_error *err);
/* In place of that, fills it with one example that `input` has taken. */
gm_status gm_inference_take(gm_inference *inference, const gm_array *example, gm_error *err);
/* Answers the window's examples. */
gm_status gm_inference_predict(gm_inference *inference, gm_error *err);
/* Fails if the model has refused that one of them. */
gm_status gm_inference_check(const gm_inference *inference, size_t index, gm_error *err);
void gm_inference_close(gm_inference *inference);

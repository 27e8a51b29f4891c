/* Evaluating stored checkpoints: one, or each that a follower gives. */
#pragma once

#include "bindings/run/follower.h"
#include "bindings/run/trained.h"

typedef struct {
    gm_strings overrides;
    gm_load_options load;
    const gm_listener *listener;
    gm_world *world; /* All ranks make the call together. Only rank 0 looks at the run. */

    /* For a series. */
    void *context;
    void (*show)(void *context, const json_t *result);
    bool (*wants_stop)(void *context);
} gm_evaluation;

/* `path` is as for gm_trained_open. The result has "step", "weights", "seconds" and "eval". Changes nothing on disk. */
gm_status gm_evaluate_one(const gm_evaluation *evaluation, const char *path, json_t **result, gm_error *err);

/* Appends each result to `results`, and to the run's own log of evaluations. A checkpoint that is damaged, or that goes
 * away, is passed over with a warning. */
gm_status gm_evaluate_series(const gm_evaluation *evaluation, gm_follower *follower, json_t *results, gm_error *err);

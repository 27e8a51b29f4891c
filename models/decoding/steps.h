/* Runs a model of tokens on one batch, a token at a time, with the keys and values so far in caches. */
#pragma once

#include "models/decoding/decoder.h"

/* The logits after each of `tokens`, which are [rows, length]. `source` is [examples, length], or absent. The pass is a
 * causal one that decodes. Each example has the same number of neighbouring rows. */
typedef gm_val gm_next_logits(const gm_predictor *predictor, gm_graph *g, gm_val tokens, gm_val source);

/* Set the members of the first group, and zero the rest. */
typedef struct {
    gm_decoding decoding; /* With `examples`, `tokens`, `end`, `keys`, `sequences` and `lasting`. */
    gm_predictor *predictor;
    gm_next_logits *logits;
    gm_search search;
    int64_t classes;
    int64_t batch;    /* The examples, and as many idle ones as make the batch a usual size. */
    int64_t capacity; /* Of the caches. */
    gm_array source;  /* i32[batch, length], or no data. */

    int32_t *history; /* [rows, capacity]: the tokens that the caches hold. */
    int32_t position; /* How many that is. */
} gm_stepper;

/* `starts` is [examples, length]: the tokens that each sequence continues, no more than the capacity. The memory is
 * the decoding's scratch. */
gm_status gm_start_steps(gm_stepper *stepper, const int32_t *starts, int64_t length, gm_error *err);

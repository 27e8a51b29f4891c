/* A decoder picks tokens, one after another, from a model's logits. It runs on the host. */
#pragma once

#include "core/train/model.h"

extern const gm_kind gm_kind_decoder;
extern const gm_component gm_sample;

typedef struct {
    float *values; /* The reader may change them. */
    int64_t count;
} gm_logits;

typedef struct {
    const int32_t *prompt;
    int64_t prompt_length, classes;
    /* The logits of the token after these, which must extend those of the last call. */
    gm_status (*next_logits)(void *context, int32_t *tokens, int64_t count, gm_logits *logits, gm_error *err);
    void *context;
    gm_key key;
    gm_pool *pool;
} gm_decoding;

typedef struct {
    gm_status (*decode)(const void *self, const gm_decoding *decoding, gm_sequence *sequence, gm_error *err);
} gm_decoder_methods;

/* Probabilities at a temperature, and the first of the likeliest classes. At 0 that class has them all.
 * Fails on a NaN or an infinity that leaves them undefined. */
gm_status gm_softmax(gm_logits logits, double temperature, float *probabilities, int32_t *best, gm_error *err);

/* What a model is asked when it predicts, and what it answers. */
#pragma once

#include "core/base/pool.h"
#include "core/graph/run.h"
#include "core/train/objects.h"
#include "core/train/tasks.h"

/* One input. All those of one call have the same columns. */
typedef struct {
    /* One for each column of the spec, with no batch axis, and with NULL as its data if it is not given. A sequence has
     * its own length, and no padding. Where the "target" of a model of sequences is given, it is scored. */
    const gm_array *columns;
    int64_t number; /* Among all inputs. With the seed, it decides the random draws. */
} gm_example;

typedef struct {
    const int32_t *ids; /* Without the vocabulary's `end`. */
    int64_t count;
    double score;              /* The log-probability of the ids, and of the `end` if that was reached. */
    const float *token_scores; /* Of each id, if they were given to be scored; else NULL. */
} gm_sequence;

/* A probability is an answer of two classes, where what counts is how likely the second is. */
typedef enum {
    GM_ANSWER_CLASS,
    GM_ANSWER_PROBABILITY,
    GM_ANSWER_VALUES,
    GM_ANSWER_SEQUENCES,
    GM_ANSWER_DETECTIONS
} gm_answer_kind;

/* What a model made of one input. */
typedef struct {
    gm_answer_kind kind;
    int32_t label;                /* The likeliest class. */
    const float *values;          /* The probability of each class, or the target's real values. */
    const gm_sequence *sequences; /* The best first. */
    int64_t count;                /* Of those values or sequences. */
    bool continues;               /* The sequences go on from the input, which is a prompt and no source. */
    const gm_detections *detections;
    const char *refusal; /* If set, why the model cannot answer this input. Nothing else is set then. */
} gm_prediction;

enum { GM_USUAL_BATCH_SIZE = 32 };

/* Some inputs, in any order and of any lengths. The model forms the batches, and no answer depends on them. */
typedef struct {
    const gm_example *examples;
    gm_prediction *predictions; /* One for each, to be filled in. */
    int64_t count;
    int64_t batch_size; /* The most to work on at once. */
} gm_questions;

/* It keeps its address from call to call, and is the context of a model's traces. */
typedef struct {
    const void *self; /* The model's. */
    const gm_data_spec *spec;
    gm_engine *engine;
    bool averaged; /* Parameters stand for their moving averages. */
    gm_key key;    /* For random draws, with an input's number. */
    gm_pool pool;  /* For the predictions of one call. */
    const gm_tasks *tasks;
    const gm_model_task *task; /* While one task's model predicts. */

    /* For models/predict.c: what tells its plans apart. */
    GM_ARRAY(struct gm_variant *) variants;
    gm_pool variant_pool;
} gm_predictor;

static inline void gm_predictor_free(gm_predictor *predictor) {
    gm_pool_free(&predictor->pool);
    gm_pool_free(&predictor->variant_pool);
}

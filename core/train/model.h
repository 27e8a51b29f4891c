/* Models as the learner sees them. A model only traces: it never sees a device. */
#pragma once

#include "core/train/prediction.h"

extern const gm_kind gm_kind_model;

/* Scalars, summed over a batch. They are divided by the summed count once for each update or evaluation, so how
 * examples fall into batches changes nothing. */
typedef struct {
    gm_val loss, count;
    gm_val correct;      /* Optional: gives "accuracy". */
    bool has_perplexity; /* The loss is that of tokens, so its exponential is worth reporting. */
    /* What its loss scored, such as logits and labels, for a model that wraps this one. Absent if that is unknown. */
    gm_val output, target;
} gm_objective;

/* What a model with several tasks has in place of `objective`. */
typedef struct {
    void (*list)(const void *self, gm_tasks *tasks);
    gm_objective (*objective)(const void *self, gm_graph *g, const gm_data_spec *spec, const gm_val *columns,
                              const gm_tasks *tasks);
    /* The name of the one that `predict` serves. */
    const char *(*predicted)(const void *self);
} gm_multitask_methods;

typedef struct {
    /* `columns` are those of the spec, each with a leading batch axis. */
    gm_objective (*objective)(const void *self, gm_graph *g, const gm_data_spec *spec, const gm_val *columns);
    gm_status (*predict)(gm_predictor *predictor, gm_questions questions, gm_error *err);
    const gm_multitask_methods *multitask;
} gm_model_methods;

/* The columns that the model's predictions are about. */
gm_data_spec gm_predicted_spec(const gm_object *model, const gm_data_spec *spec);

/* Adds it to the pass's tally, with "loss" first. */
void gm_enter_objective(gm_graph *g, gm_objective objective);
/* If the graph has failed and nothing has been blamed yet, blames the object. */
void gm_blame_in_graph(gm_graph *g, const gm_object *object);

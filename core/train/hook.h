/* A hook adds behaviour to the training loop. All that it remembers is in `state`, a JSON object that starts empty
 * and travels in checkpoints, so a resumed run decides as an unbroken one does. */
#pragma once

#include <jansson.h>

#include "core/train/progress.h"
#include "core/train/train.h"

typedef struct {
    const gm_train *train;
    const gm_progress *progress;
    json_t *state;
    /* After a validation: its results, and the model's tasks. */
    gm_metrics validation;
    const gm_tasks *tasks;
} gm_hook_event;

/* A hook's own evaluations, with the live weights. */
typedef struct {
    int64_t every;   /* 0: no hook validates. */
    int64_t batches; /* Of each task; 0: all. */
    gm_objects data; /* Empty: train.eval_data. */
    int64_t max_k;   /* What the hook may raise a task's k to. */
} gm_validation;

/* A hook that fails blames itself. */
typedef gm_status gm_hook_follower(const void *self, const gm_hook_event *event, gm_error *err);

/* Each is optional. */
typedef struct {
    /* Before training: refuses what cannot work with the metrics that evaluation will give. */
    gm_status (*prepare)(const gm_object *hook, const gm_metrics *eval_metrics, gm_error *err);
    /* These follow each log line and each evaluation at the cadence. An extra one at the end is not shown, as the
     * run may yet be extended. */
    gm_hook_follower *after_log, *after_evaluation;
    bool (*wants_stop)(const void *self, const json_t *state);
    /* Only one hook of a run may have these two. */
    gm_validation (*validation)(const void *self);
    gm_hook_follower *after_validation;
} gm_hook_methods;

gm_validation gm_validation_of(const gm_train *train);

/* GM_FINISHED or GM_EARLY_STOPPED when no update is left to make, otherwise GM_RUNNING. */
gm_outcome gm_progress_outcome(const gm_progress *progress, const gm_train *train);
/* Whether the last log line and the last evaluation are done as well. */
bool gm_progress_is_complete(const gm_progress *progress, const gm_train *train);
typedef enum { GM_AFTER_LOG, GM_AFTER_EVALUATION } gm_occasion;
/* Shows the last log line or evaluation to the hooks. They run on rank 0 alone, and the others get their state. */
gm_status gm_progress_tell_hooks(gm_progress *progress, const gm_train *train, gm_occasion occasion, gm_world *world,
                                 gm_error *err);
/* The same for a validation. */
gm_status gm_progress_tell_validation(gm_progress *progress, const gm_train *train, gm_metrics metrics,
                                      const gm_tasks *tasks, gm_world *world, gm_error *err);

extern const gm_kind gm_kind_hook;
extern const gm_component gm_early_stopping;

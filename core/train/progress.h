/* How far a run has come: all that the loop needs, beside the tensors, to go on as if it had never stopped. */
#pragma once

#include <jansson.h>

#include "core/base/pool.h"
#include "core/train/train.h"

typedef enum { GM_RUNNING, GM_FINISHED, GM_STOPPED, GM_EARLY_STOPPED, GM_DIVERGED, GM_FAILED } gm_outcome;

/* "finished", "early_stopped", ... */
const char *gm_outcome_name(gm_outcome outcome);

/* Metrics and the step that they belong to; 0 while there are none. */
typedef struct {
    int64_t step;
    gm_metrics metrics;
    int room; /* In a progress: how many metrics its memory can hold. */
} gm_record;

/* In a second, over all ranks; 0 where there is none. */
typedef struct {
    double steps, source_tokens, target_tokens;
} gm_speed;

/* A zeroed one is the start of a run. What is stored of it holds no time, so equal runs have equal checkpoints. */
typedef struct {
    gm_record train;  /* Of the last update. Its step is the run's. */
    gm_record logged; /* The last update that was logged. */
    gm_record eval;   /* The last evaluation. */
    gm_cursor cursor;
    json_t *hooks;  /* The state of each hook, and of a trainer that has any, under its path in the config. */
    gm_speed speed; /* Between the last two log lines. It is not stored. */
    gm_pool pool;   /* Of the records. */
} gm_progress;

void gm_progress_free(gm_progress *progress);

/* Sets one of the progress's records to a copy of the metrics. */
gm_status gm_progress_keep(gm_progress *progress, gm_record *record, int64_t step, gm_metrics metrics, gm_error *err);

/* These give NULL when memory runs out. */
json_t *gm_metrics_to_json(const gm_metrics *metrics);
json_t *gm_progress_to_json(const gm_progress *progress);
gm_status gm_progress_from_json(const json_t *json, gm_progress *progress, gm_error *err);

/* The state of a hook or a trainer, made if it has none. NULL when memory runs out. */
json_t *gm_progress_memory(gm_progress *progress, const gm_object *owner);

/* Training an experiment in a folder: from the start, or from where an earlier run there left off. */
#pragma once

#include <limits.h>

#include "bindings/lua/experiment.h"
#include "core/train/trainer.h"

typedef struct {
    const gm_experiment *experiment;
    gm_strings files, overrides; /* What it was loaded from, if from files. */
    gm_strings command;          /* For the record. */
    const char *folder;          /* NULL: a new one under runs/. */
    int64_t stop_at;             /* 0: nowhere. */
    bool measures_at_stop;       /* Logs and evaluates that step. */
    bool allow_changes;
    const gm_listener *listener;
    gm_observer observer;
    gm_world *world; /* All ranks make the call together, and get the same status and outcome. */
} gm_run_request;

typedef struct {
    /* As `gimlet train --json` prints it; the caller releases it. NULL after a failure that run.json does not
     * record, such as a refusal, and on all ranks but rank 0. With the outcomes GM_DIVERGED and GM_FAILED, its "error"
     * gives the cause. */
    json_t *summary;
    gm_outcome outcome;
    int64_t eval_step; /* The step of the summary's evaluation. */
    char folder[PATH_MAX];
} gm_run_result;

/* Divergence is an outcome, not a failure. */
gm_status gm_run_experiment(const gm_run_request *request, gm_run_result *result, gm_error *err);

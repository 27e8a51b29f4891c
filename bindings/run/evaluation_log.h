/* What `gimlet eval` adds to a run's folder: lines in evaluations.jsonl, and a folder below tensorboard/ for each
 * invocation. The run's writer touches neither, and any number of evaluators may work at once. */
#pragma once

#include "bindings/run/tensorboard.h"

typedef struct {
    gm_pool pool;
    const char *run;
    gm_tensorboard board;
} gm_evaluation_log;

/* `result` has "step", "weights", "seconds" and "eval", and is the line as it stands. */
gm_status gm_evaluation_log_append(gm_evaluation_log *log, json_t *result, gm_error *err);
void gm_evaluation_log_close(gm_evaluation_log *log);

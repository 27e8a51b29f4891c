/* metrics.jsonl: reading any, and writing that of a claimed folder. */
#pragma once

#include <sys/types.h>

#include "bindings/run/folder.h"
#include "core/train/progress.h"

typedef struct {
    int64_t number; /* From 1. */
    off_t end;      /* Where the next line starts. */
    bool torn;      /* It has no newline, so its writer was cut off or is still at work. */
    int64_t step;
    const char *split;
    json_t *metrics; /* Without the step and the split. NULL if this is not a whole line of metrics. */
} gm_log_line;

/* Shows each line to `visit`, until that fails. The line lasts for the call. */
typedef gm_status gm_log_visitor(void *context, const gm_log_line *line, gm_error *err);
gm_status gm_log_read(const char *path, gm_log_visitor *visit, void *context, gm_error *err);

/* How the log stands to the progress that a run goes on from. */
typedef struct {
    const gm_progress *progress;
    off_t kept_size, whole_size;
    int64_t train_step, eval_step; /* The last line of each split that stays. */
    int64_t last_step;             /* Of all its lines. */
    int64_t bad_line;              /* The first; 0: none. */
    int64_t kept_bad_line;         /* Between good lines, where it cannot be the work of a crash; 0: none. */
} gm_log_survey;

gm_status gm_survey_log(const gm_folder *folder, const gm_progress *progress, gm_log_survey *survey, gm_error *err);
/* Copies the log to metrics.jsonl.earlier, if rewinding would drop a line of metrics. */
gm_status gm_log_set_aside(const gm_folder *folder, gm_log_survey survey, gm_error *err);
/* Makes the log end where the progress does: drops the lines past it, and mends a torn end. */
gm_status gm_log_rewind(const gm_folder *folder, gm_log_survey survey, gm_error *err);
gm_status gm_log_append(const gm_folder *folder, const char *split, const gm_record *record, gm_error *err);
/* Waits until the lines are on disk. */
gm_status gm_log_flush(const gm_folder *folder, gm_error *err);

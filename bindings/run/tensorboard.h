/* A run's tensorboard/ folder. Each start copies metrics.jsonl into a new event file and empties the one before.
 * So every step is there once, whatever became of the last start, and nothing needs to wait for the disk. */
#pragma once

#include "bindings/run/folder.h"
#include "core/train/progress.h"

typedef struct {
    const char *path; /* In the folder's pool. NULL while no file is open. */
    int file;
} gm_tensorboard;

/* For a claimed folder whose log has been rewound. Call gm_tensorboard_close after a failure too. */
gm_status gm_tensorboard_open(gm_folder *folder, const gm_experiment *experiment, gm_tensorboard *board, gm_error *err);
/* For another process than the run's writer: a file in a new folder, tensorboard/NAME-DATE-TIME, which TensorBoard
 * shows as a run of its own. */
gm_status gm_tensorboard_open_beside(gm_pool *pool, const char *run, const char *name, gm_tensorboard *board,
                                     gm_error *err);
/* Releases `scalars`. `split` may be NULL. */
gm_status gm_tensorboard_add(const gm_tensorboard *board, const char *split, int64_t step, json_t *scalars,
                             gm_error *err);
gm_status gm_tensorboard_append(const gm_tensorboard *board, const char *split, const gm_record *record, gm_error *err);
/* Comes before the log line of its step, so that a later start finds it there. */
gm_status gm_tensorboard_add_speed(const gm_tensorboard *board, int64_t step, gm_speed speed, gm_error *err);
/* Marks the run as a success or, if it diverged, a failure. A stop leaves no mark. */
gm_status gm_tensorboard_end(const gm_tensorboard *board, gm_outcome outcome, gm_error *err);
void gm_tensorboard_close(gm_tensorboard *board);

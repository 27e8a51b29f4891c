/* What run.json and `gimlet train --json` tell of a run. */
#pragma once

#include "bindings/run/folder.h"
#include "bindings/run/setup.h"
#include "core/config/flat.h"
#include "core/train/trainer.h"

/* That of the start before this one; NULL if there was none. */
static inline json_t *gm_stored_summary(const gm_folder *folder) { return json_object_get(folder->record, "summary"); }
/* NULL when memory runs out. */
json_t *gm_summarize(gm_training *training, const gm_setup *setup, const gm_folder *folder);

typedef struct {
    gm_strings command;
    json_t *data_files;
    const gm_origins *origins;
    gm_changes changes; /* Since the start before. */
    bool resumes;       /* From a checkpoint, so its origins are those of an earlier start. */
} gm_run_inputs;

/* Writes run.json, and releases `summary`. */
gm_status gm_write_run_record(gm_folder *folder, gm_run_inputs inputs, json_t *summary, gm_error *err);

/* What may differ between a run and the experiment that resumes it. */
#pragma once

#include "bindings/lua/experiment.h"
#include "core/config/flat.h"
#include "core/train/train.h"

/* Refuses the changes that a run cannot take in its stride, with the differences. */
gm_status gm_refuse_changes(gm_changes changes, const char *folder, gm_error *err);
/* Lists changes below a heading. Does nothing if there are none. */
void gm_tell_changes(gm_changes changes, const gm_listener *listener, gm_severity severity, const char *heading);

/* For a change within a model: false if only training reads it. */
bool gm_matters_to_outputs(const gm_change *change);

/* Compares two lists from gm_describe_files. A changed evaluation file is a warning, and so is a changed training
 * file if `allowed`. */
gm_status gm_check_file_changes(const json_t *before, const json_t *after, bool allowed, const gm_listener *listener,
                                gm_error *err);
/* Warns if the best export or a hook will compare evaluations on new data with those on the old. */
void gm_warn_of_other_evaluations(const gm_train *train, gm_changes changes, const json_t *files_before,
                                  const json_t *files, const gm_listener *listener);

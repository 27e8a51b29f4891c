/* Trials whose results are not those that their names stand for. A name does not depend on what the files hold. */
#pragma once

#include "bindings/run/setup.h"
#include "bindings/sweep/study.h"

/* Notes what the data files of `train`, and the checkpoints that it starts from, now hold. */
gm_status gm_note_present_inputs(gm_study *study, const gm_object *train, const gm_setup *setup, gm_error *err);
/* Once the trials have been read. */
void gm_warn_of_stale_trials(gm_study *study);

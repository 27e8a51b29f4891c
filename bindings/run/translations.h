/* The translations that train.scorers compare with the evaluation data's. They are those that `infer` gives. */
#pragma once

#include "core/train/learner.h"

gm_translator gm_translate;

/* Writes the hypotheses of the learner's last evaluation, if it made any, to RUN/eval/predictions.txt.STEP. */
gm_status gm_save_translations(const gm_learner *learner, const char *run, int64_t step, gm_error *err);

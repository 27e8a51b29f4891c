/* Adaptive expert selection: a hook that moves each task's k while the model trains. */
#pragma once

#include <jansson.h>

#include "core/train/learner.h"

extern const gm_component gm_adaptive_experts;

/* The k that a run has reached for a task, by the `hooks` of its progress; 0 if nothing has adapted it. */
int64_t gm_adapted_k(const json_t *hooks, const char *task);
/* Has the learner use those from now on. */
gm_status gm_use_adapted_k(const json_t *hooks, gm_learner *learner, gm_error *err);

/* Running a model to predict, with few plans. */
#pragma once

#include "core/train/model.h"

/* As gm_run, with the predictor's weights, and within its task if it has one. If `context_size` is not 0, the
 * context need not last: its bytes, not its address, tell one plan from another. */
gm_status gm_run_prediction(gm_predictor *predictor, gm_job job, size_t context_size, gm_results *results,
                            gm_error *err);

/* The lowest that is at least `count`, or `most` if that is less. With such sizes, few plans serve all inputs. */
int64_t gm_power_of_two(int64_t count, int64_t most);

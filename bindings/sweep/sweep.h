/* Running a sweep: options in, a JSON result out. docs/sweeps.md describes both. */
#pragma once

#include <jansson.h>

#include "bindings/sweep/request.h"

/* `*result` is a new object, as `gimlet sweep --json` prints it, or NULL after a failure. Trials that fail are part
 * of the result, whose "status" is "finished", "failed" (some trial failed or diverged), "stopped" or "planned".
 * Trials are started as `PROGRAM trial ...`, where PROGRAM is the running one, so that must be gimlet. */
gm_status gm_sweep(const gm_sweep_request *request, json_t **result, gm_error *err);

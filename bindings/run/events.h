/* TensorBoard's event files: records with checksums, each of which holds one Event in protobuf's wire format. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "core/base/text.h"

/* These append records. Times are in seconds since 1970. */
/* What a file starts with. It makes a TensorBoard that has read an earlier file of the run forget that one. */
void gm_events_begin(gm_text *records, double time);
/* Each member of `values` becomes a hyperparameter: a number, a bool, or else text. */
void gm_events_hyperparameters(gm_text *records, double time, const json_t *values);
/* Each member of `metrics` becomes the scalar "SPLIT/NAME", or "NAME" with no split; one that is no number is NaN. */
void gm_events_scalars(gm_text *records, double time, int64_t step, const char *split, const json_t *metrics);
void gm_events_end(gm_text *records, double time, bool success);

/* Every event of speeds has this scalar. */
#define GM_STEPS_PER_SECOND "steps_per_sec"

/* Reads the time and the step of the next record that these functions wrote. False at the end, and at damage.
 * It passes over events of speeds, and appends those up to `last_step` to `speeds`. */
bool gm_events_next(FILE *file, double *time, int64_t *step, int64_t last_step, gm_text *speeds);

/* Metrics that are no sums, such as average precision, and so need the whole evaluation set.
 *
 * While it is traced, a model hands some values to a scorer (see tally.h). Each rank makes notes on its own examples,
 * on the host. Rank 0 then scores all the notes in the order of the data, so batches and ranks change nothing. */
#pragma once

#include "core/graph/graph.h"

enum { GM_MAX_SCORED = 4 };

/* One example, without the batch's axis. */
typedef struct {
    gm_array outputs[GM_MAX_SCORED];
    gm_array truth;
} gm_scored_example;

typedef struct {
    const char *metrics[GM_MAX_SCORED + 1]; /* Ends with NULL. */
    const char *truth;                      /* A column of the evaluation data, which the model need not read. */
    /* Appends any bytes to `notes`. */
    gm_status (*note)(const void *self, const gm_scored_example *example, gm_text *notes, gm_error *err);
    /* Gives a value for each metric. It may reorder the notes, which lie end to end. */
    gm_status (*score)(const void *self, void *notes, size_t size, double *values, gm_error *err);
} gm_scorer;

/* A scorer's use in a trace. */
typedef struct {
    const gm_scorer *scorer;
    const void *self;
    const char *prefix; /* Of its metrics and its column: the task's name and a slash, or nothing. */
    gm_val outputs[GM_MAX_SCORED];
    int count;
    bool idle;
} gm_scoring;

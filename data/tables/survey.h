/* Works out what a table's columns are, and how a model will read them. */
#pragma once

#include "data/tables/rows.h"

/* What users say of the columns. */
typedef struct {
    const char *label;
    gm_strings numbers, categories, ignore;
    int64_t max_categories, hold_out_every;
} gm_table_choices;

/* Of each `every` rows with a label, one is held out, at a place that no seed changes. `row` counts those from 0. */
bool gm_is_held_out(int64_t row, int64_t every);

/* Reads all of `rows`, which wants no columns yet, and tells what it found. The schema is the JSON text that
 * docs/checkpoints.md describes under `table`. */
gm_status gm_survey_table(gm_pool *pool, gm_table_rows *rows, const gm_table_choices *choices,
                          const gm_listener *listener, const char **schema, int64_t *training_rows, gm_error *err);

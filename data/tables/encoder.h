/* Turns rows into a model's columns, by a table's schema. Training, evaluation and prediction all go through it. */
#pragma once

#include <jansson.h>

#include "core/train/data.h"
#include "data/tables/rows.h"

typedef struct {
    const char *name;
    gm_cell_kind kind; /* A word for a category. */
    double mean, deviation;
    gm_reals quantiles;
    bool has_gaps;
    gm_name_index categories;
    int64_t unseen; /* Cells so far whose category it lacks. */
    int64_t known;  /* Cells so far that told the model something. */
} gm_table_feature;

/* Empty when zeroed. */
typedef struct {
    gm_pool pool;
    const char *schema;
    json_t *json;
    GM_LIST_OF(gm_table_feature) features;
    gm_table_feature label;
    int64_t numbers, ids; /* In each example. */
    int64_t rows;         /* Encoded so far. */
} gm_table_encoder;

/* The schema must outlive it. The caller closes it, on failure too. */
gm_status gm_table_encoder_open(gm_table_encoder *encoder, const char *schema, gm_error *err);
/* Appends "input" if there are numbers, "ids" if there are categories, and "target". */
gm_status gm_add_table_columns(gm_table_encoder *encoder, gm_data_spec *spec, gm_error *err);

/* Makes each feature a column of `rows`, in their order, and then the label unless that is NULL. */
gm_status gm_want_features(const gm_table_encoder *encoder, const char *label, gm_table_rows *rows, gm_error *err);
/* These encode the last row. The target is an int32_t or a float, and must not be missing. */
gm_status gm_encode_features(gm_table_encoder *encoder, gm_table_rows *rows, float *numbers, int32_t *ids,
                             gm_error *err);
gm_status gm_encode_label(gm_table_encoder *encoder, gm_table_rows *rows, void *target, gm_error *err);

void gm_tell_unseen(const gm_table_encoder *encoder, const gm_table_rows *rows, const gm_listener *listener);
void gm_table_encoder_close(gm_table_encoder *encoder);

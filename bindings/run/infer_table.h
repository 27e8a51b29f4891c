/* Inputs for a model of a table: the rows of a CSV or TFRecord file, whose columns go by their names. */
#pragma once

#include "data/tables/encoder.h"

/* Set the first three members and zero the rest. */
typedef struct {
    const char *schema;
    gm_table_dialect dialect;
    const gm_listener *listener;

    gm_reader *reader;
    const char *path; /* NULL unless it can be read twice. */
    gm_table_encoder encoder;
    gm_table_rows rows;
    float *numbers;
    int32_t *ids;
    int64_t count; /* Of the rows so far. */
    bool ended;
} gm_infer_table;

/* A NULL path is standard input. The caller closes it, on failure too. */
gm_status gm_infer_table_open(gm_infer_table *table, const char *path, gm_error *err);
/* Fills in the spec's "input" and "ids", or at the end sets `ended`. */
gm_status gm_infer_table_next(gm_infer_table *table, const gm_data_spec *spec, gm_array *columns, gm_error *err);
void gm_infer_table_close(gm_infer_table *table);

/* Inputs for a model that reads a column of ids beside its numbers, one on each line. If a criteo source trained it, a
 * line is a row of such a file, with or without the label. Otherwise it has the numbers and then every slot's id. */
#pragma once

#include "data/files/csv_columns.h"
#include "data/files/numbers.h"
#include "data/sources/criteo.h"

typedef struct {
    gm_pool pool;
    const gm_column *column; /* Of the ids. */
    gm_array numbers, ids;   /* Of the last line. */

    gm_numbers values;
    const gm_object *criteo; /* Or NULL. */
    gm_criteo_layout layout;
    gm_csv_columns rows;
    int64_t raw_ids, all_ids; /* So far. */
} gm_infer_ids;

/* `input` is zeroed, and the spec has "input" and "ids". The caller closes it, on failure too. */
gm_status gm_infer_ids_open(gm_infer_ids *input, const gm_data_spec *spec, const gm_object *source, gm_error *err);
/* With `criteo`: sets `numbers`, unless the reader has ended. */
gm_status gm_infer_ids_next_row(gm_infer_ids *input, gm_reader *reader, gm_array *numbers, gm_error *err);
/* Without it: sets `example` to the numbers, unless the line is blank. */
gm_status gm_infer_ids_parse(gm_infer_ids *input, gm_span line, gm_array *example, gm_error *err);
/* The same for the numbers and ids themselves, whatever the source. */
gm_status gm_infer_ids_take(gm_infer_ids *input, const gm_numbers *given, gm_array *example, gm_error *err);
void gm_infer_ids_close(gm_infer_ids *input);

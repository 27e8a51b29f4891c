/* The formats behind rows.h. */
#pragma once

#include "data/tables/rows.h"

gm_status gm_open_csv_rows(gm_table_rows *rows, gm_error *err);
gm_status gm_next_csv_row(gm_table_rows *rows, bool *ended, gm_error *err);
gm_status gm_next_tfrecord_row(gm_table_rows *rows, bool *ended, gm_error *err);

gm_status gm_add_field(gm_table_rows *rows, gm_span name, gm_error *err);
/* Gives columns to the fields from `first` on. */
gm_status gm_match_fields(gm_table_rows *rows, size_t first, gm_error *err);
/* Fails if a wanted column is not in this file or, unless `in_this_file`, in any. */
gm_status gm_check_columns(const gm_table_rows *rows, bool in_this_file, gm_error *err);
/* Sets a cell from its text. */
void gm_set_cell(const gm_table_rows *rows, gm_table_column *column, gm_span text);

/* A second reader of the file at hand, with the same columns. The caller closes it, on failure too. */
gm_status gm_reread_rows(const gm_table_rows *rows, gm_table_rows *again, gm_error *err);

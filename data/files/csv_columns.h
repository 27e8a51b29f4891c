/* Known columns of delimited text, as rows with tabs. A header names them in any order and letter case. A file without
 * one has just those columns, in their order. */
#pragma once

#include "core/config/component.h"
#include "data/files/csv.h"

/* Rows are followed by this many bytes that may be read. */
enum { GM_ROW_SLACK = 8 };

/* Set the first three members, `csv` as gm_csv_open wants it, and zero the rest. */
typedef struct {
    gm_csv csv;
    gm_strings names;      /* The first is the label. */
    const char *any_label; /* Optional: stands in for a label that is empty, or that the file lacks. */

    gm_csv_position start; /* Of the first row. */
    bool holds_row;        /* Opening has read it. */
    bool unlabelled;
    size_t width, spare; /* The cells of a record, and how many more may follow if they are empty. */
    size_t *places;      /* Of each column in a record. */
    gm_text row;
} gm_csv_columns;

/* Passes titles and the header. The caller closes it, on failure too. */
gm_status gm_csv_columns_open(gm_csv_columns *table, gm_error *err);
/* The row ends with a newline, and lasts until the next call. Its `bytes` are NULL at the end. */
gm_status gm_csv_columns_next(gm_csv_columns *table, gm_span *row, gm_error *err);
/* Puts the place of a column in the last row before a failure's text; for -1, that of the row. */
gm_status gm_csv_columns_blame(const gm_csv_columns *table, int64_t column, gm_status status, gm_error *err);
void gm_csv_columns_close(gm_csv_columns *table);

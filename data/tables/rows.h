/* Reads the rows of CSV and TFRecord files as cells in named columns, in whatever order a file has those. */
#pragma once

#include "core/config/component.h"
#include "data/files/csv.h"
#include "data/files/tf_example.h"
#include "data/files/tfrecord_file.h"
#include "data/tables/cells.h"
#include "data/tables/name_index.h"

/* What users say of their files. All may be zero. */
typedef struct {
    const char *delimiter, *encoding;
    int decimal, dates; /* 1 or 2: the reading of a gm_cell_value, where a column's own cells leave that open. */
    gm_strings missing, names;
} gm_table_dialect;

typedef struct {
    const char *name;
    bool wanted; /* It is an error if the input lacks it. */

    /* Its cell in the last row. The text ends with a NUL, and is empty if the value is missing. */
    gm_span text;
    gm_cell_value value; /* Of a TFRecord's number or binary data. Otherwise a word: the text has not been read yet. */

    int64_t field;  /* Where this file has it, or -1. */
    bool found;     /* In any file. */
    int reading[2]; /* As in the dialect, for this file's numbers and for its dates; 0 until a cell shows it. */
} gm_table_column;

/* What was in the files besides rows. */
typedef struct {
    int64_t titles, headers, empty;
    const char *guessed; /* The first file with lines that were read as Windows-1252. */
    size_t unnamed;      /* The first column, from 1, that has values but no name. */
    const char *total;   /* The place of the first file's last row that seems to sum up the others. */
} gm_table_litter;

/* Set the members before the gap, zero the rest, and want some columns. */
typedef struct {
    const gm_table_dialect *dialect;
    gm_strings paths;
    gm_reader *lent; /* In place of the only path, which is NULL for a pipe: a reader that the caller closes. */
    bool takes_all;  /* Columns that are not wanted are added as they come. */

    GM_ARRAY(gm_table_column) columns;
    gm_table_litter litter;

    gm_pool pool;
    gm_name_index index; /* Of the columns. */
    size_t opened;       /* Files so far. */
    struct gm_table_file {
        gm_reader *reader;
        bool is_tfrecord, looked_through;
        gm_pool pool;
        GM_ARRAY(const char *) fields; /* The names that it has, in its order. */
        GM_ARRAY(int32_t) columns;     /* Of each field, or -1. */
        gm_csv csv;
        bool holds_row;             /* The CSV has no header, so its first record is yet to be given. */
        int64_t totals, total_line; /* Rows that start with "Total", and the last row's line if it is one. */
        gm_tfrecords records;
        gm_tf_example example;
        gm_token_set names; /* A TFRecord's fields. */
        gm_text texts;      /* Its cells. */
    } file;
} gm_table_rows;

/* Adds a column, before the first row. The name must outlive the rows. */
gm_status gm_want_column(gm_table_rows *rows, const char *name, gm_error *err);
/* Waits for nothing beyond this one row. */
gm_status gm_next_row(gm_table_rows *rows, bool *ended, gm_error *err);
/* A TFRecord shows only at its end that it lacks a column. This reads ahead in a file until it has found all. */
gm_status gm_look_for_columns(const gm_table_rows *rows, gm_error *err);

/* The last row's cell, which is not missing, as a number or a date if it is one. It fails if that is ambiguous, or
 * is written otherwise than the rest of its column, but gives the kind then too. */
gm_status gm_cell_number(gm_table_rows *rows, size_t column, gm_cell_kind *kind, double *number, gm_error *err);
/* Puts the file, the line or record, and the column before a failure's text. */
gm_status gm_blame_cell(const gm_table_rows *rows, size_t column, gm_status status, gm_error *err);

/* For messages: the only file's name in quotes, or the first's and how many follow. */
gm_error gm_show_table(const gm_table_rows *rows);
void gm_tell_litter(const gm_table_rows *rows, const gm_listener *listener);
void gm_tell_unlabelled(const gm_table_rows *rows, int64_t count, const gm_listener *listener);
void gm_table_rows_close(gm_table_rows *rows);

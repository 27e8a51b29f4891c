/* Reads the records of delimited text, one at a time, from a file or a pipe, the same however it was saved. */
#pragma once

#include <iconv.h>

#include "core/base/pool.h"
#include "data/files/reader.h"

/* Between two records. */
typedef struct {
    int64_t offset; /* In the reader's bytes. */
    int64_t lines;  /* That lie before it. */
} gm_csv_position;

/* Set the first three members and zero the rest. */
typedef struct {
    gm_reader *reader;    /* At the start of its file. The caller closes it. */
    char delimiter;       /* 0: a tab, semicolon, comma or bar, by a line "sep=;" or by the first records. */
    const char *encoding; /* As iconv names it. NULL: UTF-16 or UTF-8, and Windows-1252 for lines that are neither. */

    size_t usual_width; /* The commonest number of cells in the first records. */
    /* The last record: UTF-8 without quotes or the blanks around it. Each is followed by a NUL. */
    GM_ARRAY(gm_span) cells;
    int64_t line; /* Where it starts, from 1. */
    /* Where the next is sought. To go back there, put the reader at that offset and assign this. */
    gm_csv_position position;
    int64_t empty_records; /* That were passed over, as they hold nothing but delimiters and blanks. */
    int64_t guessed_line;  /* The first that was read as Windows-1252 though nobody said so, or 0. */

    gm_pool pool;
    gm_text record, stored;
    size_t unit; /* The bytes of a delimiter or a newline, as stored. */
    bool big_endian, has_converter;
    iconv_t converter;
} gm_csv;

/* Finds the encoding and the delimiter. On a pipe it waits only until two records agree on that, or for one if the
 * delimiter is given. The caller closes it, on failure too. */
gm_status gm_csv_open(gm_csv *csv, gm_error *err);
/* Leaves no cells at the end. Records may differ in width. It waits for no input past the record's end. */
gm_status gm_csv_next(gm_csv *csv, gm_error *err);
/* Puts "'a.csv', line 3, column 2: " before a failure's text. `cell` counts from 0, and may lie past the last. */
gm_status gm_csv_blame(const gm_csv *csv, size_t cell, gm_status status, gm_error *err);
void gm_csv_close(gm_csv *csv);

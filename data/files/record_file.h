/* One file as a sequence of records that are not yet parsed: the payloads of a TFRecord file, or the rows of a table.
 * Where the format allows it, reading may start anywhere. */
#pragma once

#include "core/config/component.h"
#include "data/files/span.h"

typedef struct gm_record_file gm_record_file;

typedef struct {
    gm_span content; /* Its `bytes` are NULL at the end. A row has tabs between its cells, and a newline after them. */
    int64_t offset;
    bool is_row;
} gm_file_record;

/* `columns` are those of a table, in the order that its rows get. A file with a header is searched for those names, in
 * any letter case; another file has them in that order. Without any, the file must be a TFRecord file. */
gm_status gm_record_file_open(const char *path, gm_strings columns, gm_record_file **file, gm_error *err);
void gm_record_file_close(gm_record_file *file);

/* Whether gm_record_file_enter works. It does not in gzip, nor where quotes may hide a newline. */
bool gm_record_file_divides(const gm_record_file *file);
/* Goes to the first record that starts at `from` or later, and gives up at `until`. From 0 it works in any file. */
gm_status gm_record_file_enter(gm_record_file *file, int64_t from, int64_t until, gm_error *err);
/* Goes to the offset of a record. */
gm_status gm_record_file_seek(gm_record_file *file, int64_t offset, gm_error *err);
/* The next record, if it starts before `until`. It lasts until the next call. */
gm_status gm_record_file_next(gm_record_file *file, int64_t until, gm_file_record *record, gm_error *err);

/* Where a record is wrong. `cell` is an index into the columns, or -1. */
typedef struct {
    const char *path;
    int64_t offset, cell;
} gm_record_fault;

/* Puts that place before the text of a failure. Reads the file up to there, to count its lines or records. */
gm_status gm_blame_record(gm_record_fault fault, gm_strings columns, gm_status status, gm_error *err);

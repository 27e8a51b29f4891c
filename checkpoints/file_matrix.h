/* A matrix of floats that lies in a file. It is read a band of rows at a time, so it may be larger than memory. */
#pragma once

#include "core/base/error.h"
#include "core/graph/type.h"

/* Reads all the bytes. The message does not name the file. */
gm_status gm_read_at(int file, void *bytes, size_t size, int64_t offset, gm_error *err);

typedef struct {
    int file;
    int64_t offset;
    gm_dtype dtype;
    int64_t rows, columns;
    int64_t stride;  /* Elements from one of the file's rows to the next. */
    bool transposed; /* The file's rows are its columns. */
} gm_file_matrix;

/* A tensor, with its last axis as the columns. */
gm_file_matrix gm_matrix_in_file(int file, int64_t offset, const gm_type *type);
gm_file_matrix gm_transposed_matrix(gm_file_matrix matrix);
/* One of so many equal stretches of its columns, counted from 0. */
gm_file_matrix gm_part_of_matrix(gm_file_matrix matrix, int part, int parts);

/* Some rows in memory. */
typedef struct {
    int64_t first, rows;
    float *values;
    int64_t stride;
} gm_band;

enum { GM_BAND_VALUES = 2 << 20 };

gm_status gm_read_band(const gm_file_matrix *matrix, gm_band band, gm_error *err);

/* An array of numbers in a .npy, .npz or HDF5 file, which is told by its content. */
#pragma once

#include "core/base/pool.h"
#include "core/graph/type.h"
#include "data/files/bulk.h"
#include "data/files/reader.h"

typedef struct {
    char kind; /* As in NumPy: 'b' for truth values, 'i', 'u' or 'f'. */
    size_t size;
    bool big_endian;
} gm_element;

typedef struct gm_array_file gm_array_file;

/* Set the first three members and zero the rest. */
struct gm_array_file {
    gm_pool *pool;
    const char *path;
    const char *name; /* Within the file; NULL for its only array. */

    const char *label; /* For messages: "'x.npy'", or "'data.h5', array 'x'". */
    gm_element element;
    int rank;
    int64_t extents[GM_MAX_RANK];
    bool column_major;

    gm_status (*load)(gm_array_file *file, gm_error *err); /* Its format's. */
    size_t header_size;                                    /* Of a .npy. */
    gm_bulk bulk;
    const unsigned char *values; /* Once it is loaded. */
};

/* Whether the bytes ahead start a .npy or HDF5 file. It waits for no more than the first. */
gm_status gm_detect_arrays(gm_reader *reader, bool *are_arrays, gm_error *err);
/* Reads the element and the extents. The caller closes it, on failure too. */
gm_status gm_array_file_open(gm_array_file *file, gm_error *err);
/* Reads or maps the values. No library is called after that, so any thread may use them. */
gm_status gm_array_file_load(gm_array_file *file, gm_error *err);
void gm_array_file_close(gm_array_file *file);

int64_t gm_array_file_elements(const gm_array_file *file);
/* How many elements lie from one place on an axis to the next. */
int64_t gm_array_file_stride(const gm_array_file *file, int axis);
/* By its place in the file. */
double gm_array_file_value(const gm_array_file *file, int64_t index);

/* The formats behind array_file.h. */
#pragma once

#include "data/files/array_file.h"
#include "data/files/span.h"

gm_status gm_open_npy(gm_array_file *file, gm_error *err);
gm_status gm_open_npz(gm_array_file *file, gm_error *err);
/* Leaves `load` NULL if the file is not HDF5. */
gm_status gm_open_hdf5(gm_array_file *file, gm_error *err);

/* `head` is the start of a .npy. `size` is that of the whole, or -1 if that is not known. */
gm_status gm_parse_npy_header(gm_array_file *file, gm_span head, int64_t size, gm_error *err);

/* Refuses an array without values, or with more than a file can hold. */
gm_status gm_check_array_extents(const gm_array_file *file, gm_error *err);
size_t gm_array_file_bytes(const gm_array_file *file);

typedef GM_ARRAY(const char *) gm_array_names;
/* Holds `name` against the arrays that the file has, or sets it to the only one. Completes the label. */
gm_status gm_choose_array(gm_array_file *file, gm_array_names names, gm_error *err);

/* The safetensors format: the length of a JSON header, the header, and the tensors' bytes end to end. */
#pragma once

#include "checkpoints/checkpoint.h"
#include "checkpoints/file_matrix.h"

typedef struct {
    const char *name;
    const char *path;    /* Of its file. */
    const char *element; /* "F32", "BOOL", ... */
    bool is_float;       /* Of a dtype that `type` can tell. */
    gm_type type;        /* Its axes have no names. */
    int64_t offset, bytes;
} gm_safetensor;

typedef GM_ARRAY(gm_safetensor) gm_safetensors;

/* Checks the file's header, and appends its tensors. */
gm_status gm_list_safetensors(gm_pool *pool, const char *path, gm_safetensors *tensors, gm_error *err);
/* "[512, 2048]" */
gm_label gm_show_shape(const gm_type *type);

/* How a parameter lies in one of the format's tensors. */
typedef struct {
    const char *name;
    bool transposed;
    int part, parts; /* So many parameters of one shape lie side by side, along the tensor's last axis. */
} gm_tensor_layout;

/* Of the tensor that holds such a parameter. */
gm_type gm_laid_out_type(const gm_type *parameter, gm_tensor_layout layout);

/* Writes a checkpoint whose tensor i is read from sources[i], which holds floats and has the laid-out shape. */
gm_status gm_checkpoint_from_safetensors(const char *path, const gm_checkpoint_header *header, gm_tensors tensors,
                                         const gm_safetensor *const *sources, const gm_tensor_layout *layouts,
                                         gm_error *err);
/* Whether two tensors hold the same floats. */
gm_status gm_compare_safetensors(const gm_safetensor *a, const gm_safetensor *b, bool *same, gm_error *err);

typedef struct {
    const gm_stored_array *array;
    gm_tensor_layout layout;
} gm_laid_out_array;

typedef GM_ARRAY(gm_laid_out_array) gm_laid_out_arrays;

/* Writes arrays of a verified checkpoint to a new file, as float32, and flushes it. Sorts `arrays`. */
gm_status gm_write_safetensors(const char *path, const gm_checkpoint *checkpoint, gm_laid_out_arrays arrays,
                               gm_error *err);

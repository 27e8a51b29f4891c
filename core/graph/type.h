/* The type of a tensor: its element, its extents, and the logical name of each axis. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "core/base/text.h"

enum { GM_MAX_RANK = 6 };

/* The 16-bit types are only ever the factors of matrix products. */
typedef enum { GM_F32, GM_I32, GM_BF16, GM_F16 } gm_dtype;

typedef struct {
    const char *name; /* "batch", "length", "embed", "mlp", "vocab", ... */
    int64_t size;
} gm_axis;

typedef struct {
    gm_dtype dtype;
    int rank;
    gm_axis axes[GM_MAX_RANK]; /* Row-major: the last varies fastest. */
} gm_type;

/* GM_TYPE(GM_F32, {"embed", 64}, {"mlp", 256}) */
#define GM_TYPE(element, ...)                                                                                          \
    ((gm_type){.dtype = (element), .rank = (int)GM_COUNT(((gm_axis[]){__VA_ARGS__})), .axes = {__VA_ARGS__}})
#define GM_SCALAR(element) ((gm_type){.dtype = (element)})

/* A tensor in the host's memory. */
typedef struct {
    gm_type type;
    void *data;
} gm_array;

const char *gm_dtype_name(gm_dtype dtype);
size_t gm_dtype_size(gm_dtype dtype);

/* Both stop at INT64_MAX rather than overflow. */
int64_t gm_elements(const gm_type *type);
int64_t gm_bytes(const gm_type *type);

/* A tensor seen as a matrix: the last axis, and all the others together. */
int64_t gm_columns(const gm_type *type);
int64_t gm_rows(const gm_type *type);

/* The same element and extents; names may differ. */
bool gm_type_equal(const gm_type *a, const gm_type *b);
/* Whether it has an axis of the name that `search` wants. The names of other axes are offered to the search. */
bool gm_seek_axis(const gm_type *type, gm_nearest *search);
/* `type` with one more axis in front. Its rank must be below GM_MAX_RANK. */
gm_type gm_type_prepend(const gm_type *type, gm_axis axis);
/* "f32[batch 64, embed 128]" */
gm_label gm_show_type(const gm_type *type);

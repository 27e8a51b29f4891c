/* A tensor that outlives a step: a weight, optimizer state, a cache. Its memory is the device's. */
#pragma once

#include "core/base/error.h"
#include "core/graph/type.h"

typedef struct gm_device gm_device;

typedef struct {
    const char *path;
    gm_type type; /* Of the whole, over all ranks. */
    /* This rank holds the block of these extents that starts at these indices, and stores it in row-major order. */
    gm_type part;
    int64_t first[GM_MAX_RANK];
    int mesh_axes[GM_MAX_RANK]; /* The gm_mesh_axis that splits each axis, or -1. */
    gm_device *device;
    void *data; /* NULL until allocated. Only kernels may look behind it. */
} gm_tensor;

/* One that is not split. */
gm_tensor gm_whole_tensor(const char *path, gm_type type, gm_device *device);

typedef struct {
    gm_tensor *const *items;
    size_t count;
} gm_tensors;

/* Of this rank's parts. */
size_t gm_tensors_bytes(gm_tensors tensors);

/* Copy `size` bytes, from `offset` bytes into this rank's part, to and from the host. Large tensors can thus move in
 * pieces. */
gm_status gm_tensor_read(const gm_tensor *tensor, size_t offset, void *host, size_t size, gm_error *err);
gm_status gm_tensor_write(gm_tensor *tensor, size_t offset, const void *host, size_t size, gm_error *err);

/* The place in this rank's part of the first element that it holds from element `index` of the whole on. So of any
 * stretch of the whole, a rank holds one stretch of its part. */
int64_t gm_tensor_place(const gm_tensor *tensor, int64_t index);
/* The converse: the index in the whole of the element at `place` in the part. */
int64_t gm_tensor_index(const gm_tensor *tensor, int64_t place);
/* The part's elements lie in the whole in unbroken runs of this many. */
int64_t gm_tensor_run(const gm_tensor *tensor);

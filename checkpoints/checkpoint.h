/* One checkpoint file. docs/checkpoints.md gives the format.
 * GM_E_CHECKPOINT always means that the file's content is bad. A read error or a newer format is GM_E_IO. */
#pragma once

#include <jansson.h>

#include "core/base/pool.h"
#include "core/graph/tensor.h"
#include "core/parallel/world.h"
#include "core/train/data.h"

enum { GM_CHECKPOINT_FORMAT = 1 };

/* All that a checkpoint holds beside the tensors. */
typedef struct {
    int64_t step;
    const char *config;       /* The resolved config, as Lua. */
    const json_t *sources;    /* What the config was resolved from. */
    const json_t *state;      /* Of the training loop. */
    const gm_data_spec *spec; /* Of the training data, with its vocabularies. */
} gm_checkpoint_header;

/* After a failure or a crash, `path` is as it was. Equal contents give equal bytes, however they are split.
 * All ranks call it together; only rank 0 writes, and needs `path` and `header`. */
gm_status gm_checkpoint_save(gm_world *world, const char *path, const gm_checkpoint_header *header, gm_tensors tensors,
                             gm_error *err);

typedef struct {
    const char *path;
    bool is_tensor; /* Otherwise it is a part of the header, and has no `type`. */
    gm_type type;
    int64_t offset, bytes; /* Its place in the file. */
    uint32_t crc32c;
} gm_stored_array;

typedef GM_ARRAY(gm_stored_array) gm_stored_arrays;

typedef struct gm_checkpoint gm_checkpoint;

/* Reads and checks the header and the list of arrays, but no tensor. */
gm_status gm_checkpoint_open(const char *path, gm_checkpoint **checkpoint, gm_error *err);
void gm_checkpoint_close(gm_checkpoint *checkpoint);
/* Closes the file, whose space would otherwise stay taken once it is removed. The header can still be read. */
void gm_checkpoint_let_go(gm_checkpoint *checkpoint);
/* Gives all ranks the checkpoint that rank 0 has just opened, or NULL if it has none. From then on they verify and
 * restore together: rank 0 reads each piece once, and passes it on. The caller closes it, after a failure too. */
gm_status gm_checkpoint_share(gm_world *world, gm_checkpoint **checkpoint, gm_error *err);

/* What these give lives as long as the checkpoint is open. */
const char *gm_checkpoint_path(const gm_checkpoint *checkpoint);
const gm_checkpoint_header *gm_checkpoint_get_header(const gm_checkpoint *checkpoint);
/* In order of path. */
gm_stored_arrays gm_checkpoint_arrays(const gm_checkpoint *checkpoint);
/* NULL if there is none. */
const gm_stored_array *gm_checkpoint_find(const gm_checkpoint *checkpoint, const char *path);

/* Reads every array, and compares it with its checksum. */
gm_status gm_checkpoint_verify(const gm_checkpoint *checkpoint, gm_error *err);
/* Fills this rank's part of a tensor of the array's type. After a failure its content is undefined. */
gm_status gm_checkpoint_restore(const gm_checkpoint *checkpoint, const gm_stored_array *array, gm_tensor *tensor,
                                gm_error *err);

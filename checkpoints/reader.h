/* The inside of an open checkpoint. */
#pragma once

#include "checkpoints/checkpoint.h"

struct gm_checkpoint {
    gm_pool pool;
    const char *path;
    int file;        /* -1 on all ranks but rank 0. */
    gm_world *world; /* Once it is shared. */
    gm_stored_arrays arrays;
    gm_checkpoint_header header;
    gm_data_spec spec;
    json_t *sources, *state, *spec_json;
};

/* Sets `file`, `arrays` and the header's step. This is all of the reading that HDF5 does. */
gm_status gm_checkpoint_read_index(gm_checkpoint *checkpoint, gm_error *err);

/* Sets the rest of the header, from its arrays. */
gm_status gm_checkpoint_read_header(gm_checkpoint *checkpoint, gm_error *err);

/* Hands an array to `take` (which may be NULL, and may change them) in pieces, and then checks it. */
typedef gm_status gm_piece_taker(void *context, size_t offset, void *bytes, size_t size, gm_error *err);
gm_status gm_checkpoint_read_pieces(const gm_checkpoint *checkpoint, const gm_stored_array *array, gm_piece_taker *take,
                                    void *context, gm_error *err);
/* A stretch of an array, with no check. Only for a checkpoint that is not shared. */
gm_status gm_checkpoint_read_at(const gm_checkpoint *checkpoint, const gm_stored_array *array, size_t offset,
                                void *bytes, size_t size, gm_error *err);
/* Reads a whole array into the checkpoint's pool, and adds a NUL. */
gm_status gm_checkpoint_read_whole(gm_checkpoint *checkpoint, const char *path, char **bytes, size_t *size,
                                   gm_error *err);
/* Puts the file's name before a failure. */
gm_status gm_checkpoint_blame(const gm_checkpoint *checkpoint, gm_status status, gm_error *err);

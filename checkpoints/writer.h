/* Writing a checkpoint whose tensors lie on no device. */
#pragma once

#include "checkpoints/checkpoint.h"

/* Gives `size` bytes of the tensor, at most GM_PIECE_BYTES, from `offset` on. They last until its next call. */
typedef gm_status gm_piece_giver(void *context, const gm_tensor *tensor, size_t offset, size_t size, const char **piece,
                                 gm_error *err);

/* As gm_checkpoint_save on a single rank. Only the paths and types of the tensors are read; `context` is not NULL. */
gm_status gm_checkpoint_write(const char *path, const gm_checkpoint_header *header, gm_tensors tensors,
                              gm_piece_giver *give, void *context, gm_error *err);
/* Whether it may run on one thread while others use HDF5. That depends on how the library was built. */
bool gm_checkpoint_writes_concurrently(void);

/* Brings a tensor that is split over ranks to rank 0, one piece of GM_PIECE_BYTES at a time. */
#pragma once

#include "core/graph/tensor.h"
#include "core/parallel/world.h"

typedef struct gm_gatherer gm_gatherer;

/* NULL when memory runs out. */
gm_gatherer *gm_gatherer_new(gm_world *world);
void gm_gatherer_free(gm_gatherer *gatherer);

/* All ranks make these two calls alike. */
gm_status gm_gather_begin(gm_gatherer *gatherer, const gm_tensor *tensor, gm_error *err);
/* Gives rank 0 the bytes from `offset` of the whole, until the next call. */
gm_status gm_gather_piece(gm_gatherer *gatherer, size_t offset, size_t size, const char **piece, gm_error *err);

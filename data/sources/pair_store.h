/* Pairs of sentences as ids. Only their index, of 16 bytes for each pair, is in memory. */
#pragma once

#include "data/files/line_pairs.h"
#include "data/files/spool.h"
#include "data/tokenizers/codec.h"

typedef struct {
    int64_t offset;
    int32_t lengths[GM_SIDES];
} gm_stored_pair;

/* Set the first four members and zero the rest. */
typedef struct {
    const gm_column *columns; /* One for each side. They say how to encode. */
    const gm_listener *listener;
    bool training;                 /* Training drops pairs. Evaluation drops none, and keeps their text too. */
    int64_t max_lengths[GM_SIDES]; /* 0: no limit. */

    gm_stored_pair *pairs;
    int64_t count, capacity, dropped, longest[GM_SIDES];
    gm_spool spool;
} gm_pair_store;

/* Adds the pairs of those files, and tells the listener what was dropped or unknown. It fails if none is left. */
gm_status gm_store_pairs(gm_pair_store *store, const gm_pair_files *files, gm_error *err);
void gm_pair_store_free(gm_pair_store *store);

/* Writes one side of a pair to `ids`, padded with -1 to `width`. */
gm_status gm_read_stored_ids(const gm_pair_store *store, int64_t index, int side, int32_t *ids, int64_t width,
                             gm_error *err);
/* Appends the line, in a store for evaluation. */
gm_status gm_read_stored_text(const gm_pair_store *store, int64_t index, int side, gm_text *text, gm_error *err);

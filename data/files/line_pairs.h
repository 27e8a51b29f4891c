/* Reads pairs of lines: from two files whose lines go together, or from one with a tab in each line. */
#pragma once

#include "data/files/span.h"

#include "core/base/error.h"

enum { GM_SOURCE, GM_TARGET, GM_SIDES };

typedef struct {
    const char *paths[GM_SIDES]; /* The second is NULL for a file with tabs. */
    bool any_bytes[GM_SIDES];    /* The text need not be UTF-8. */
} gm_pair_files;

static inline const char *gm_path_of_side(const gm_pair_files *files, int side) {
    return files->paths[side] ? files->paths[side] : files->paths[GM_SOURCE];
}

/* Nothing but spaces and tabs. */
bool gm_is_blank_line(gm_span line);

/* The lines have no line end, and last for the call. `number` counts from 1. */
typedef gm_status gm_pair_taker(void *context, const gm_span lines[GM_SIDES], int64_t number, gm_error *err);

/* In a file with tabs, a blank line that has none is no pair. */
gm_status gm_read_pairs(const gm_pair_files *files, gm_pair_taker *take, void *context, gm_error *err);

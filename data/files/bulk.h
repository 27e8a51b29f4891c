/* Room for a whole data set, which may be larger than memory. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "core/base/error.h"

/* Data up to this size is held in memory, where a file that changes under the run cannot harm it. */
enum { GM_BULK_IN_MEMORY = 256 << 20 };

/* Empty when zeroed. */
typedef struct {
    unsigned char *bytes;
    size_t size;
    bool mapped;
} gm_bulk;

/* $TMPDIR, by default /var/tmp. */
const char *gm_temporary_folder(void);
/* Opens a new file there that has no name. Gives an errno, or 0. */
int gm_open_temporary(const char *folder, int *file);

/* Writable room: memory or, past GM_BULK_IN_MEMORY, a temporary file. */
gm_status gm_bulk_allocate(gm_bulk *bulk, size_t size, gm_error *err);
/* The first `size` bytes of an open file, read-only. */
gm_status gm_bulk_map(gm_bulk *bulk, int descriptor, size_t size, gm_error *err);
void gm_bulk_free(gm_bulk *bulk);

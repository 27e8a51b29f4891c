/* Bytes that are written once, without knowing how many will come, and then read in any order. All but the last
 * megabyte lies in a temporary file, so a spool takes the same memory whatever its size. */
#pragma once

#include "core/base/error.h"
#include "core/base/pool.h"
#include "core/base/text.h"

/* Empty when zeroed. */
typedef struct {
    gm_text tail;
    int64_t filed; /* The bytes before the tail. */
    int file;
    bool has_file;
} gm_spool;

static inline int64_t gm_spool_size(const gm_spool *spool) { return spool->filed + (int64_t)spool->tail.size; }

gm_status gm_spool_add(gm_spool *spool, const void *bytes, size_t size, gm_error *err);
/* Reads from within what one call added. Several threads may do so at once. */
gm_status gm_spool_read(const gm_spool *spool, int64_t offset, void *bytes, size_t size, gm_error *err);
/* Gives a path at which all that has been added can be read, until the spool is freed. */
gm_status gm_spool_as_file(gm_spool *spool, gm_pool *pool, const char **path, gm_error *err);
void gm_spool_free(gm_spool *spool);

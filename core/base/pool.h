/* A pool owns many small allocations and frees them together. A zeroed pool is empty and ready. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "core/base/macros.h"

typedef struct {
    struct gm_block *newest;
} gm_pool;

/* All of these give NULL when memory runs out. New memory is zeroed. */
void *gm_pool_alloc(gm_pool *pool, size_t count, size_t size);
/* Copies `size` bytes and adds a NUL. */
void *gm_pool_copy(gm_pool *pool, const void *bytes, size_t size);
char *gm_pool_string(gm_pool *pool, const char *text);
char *gm_pool_format(gm_pool *pool, const char *format, ...) GM_PRINTF(2, 3);
void gm_pool_free(gm_pool *pool);
/* The memory that it holds. Visits every allocation. */
size_t gm_pool_bytes(const gm_pool *pool);

#define GM_NEW(pool, type, count) ((type *)gm_pool_alloc(pool, count, sizeof(type)))

/* A growing array in a pool. Growth moves the items, so keep indices rather than pointers while it grows. */
#define GM_ARRAY(type)                                                                                                 \
    struct {                                                                                                           \
        type *items; /* NOLINT(bugprone-macro-parentheses): a type takes none. */                                      \
        size_t count, capacity;                                                                                        \
    }

/* Appends the value; false when memory runs out. */
#define GM_PUSH(pool, array, ...)                                                                                      \
    (gm_pool_reserve(pool, &(array)->items, &(array)->capacity, (array)->count, sizeof *(array)->items) &&             \
     ((array)->items[(array)->count] = (__VA_ARGS__), ++(array)->count))

bool gm_pool_reserve(gm_pool *pool, void *items, size_t *capacity, size_t count, size_t size);

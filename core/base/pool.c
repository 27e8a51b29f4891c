#include "core/base/pool.h"

#include <malloc.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* One malloc for each allocation, so that sanitizers see every overrun. */
struct gm_block {
    struct gm_block *older;
    max_align_t bytes[];
};

void *gm_pool_alloc(gm_pool *pool, size_t count, size_t size) {
    if (size && count > (PTRDIFF_MAX - sizeof(struct gm_block)) / size) return NULL;
    struct gm_block *block = calloc(1, sizeof *block + count * size);
    if (!block) return NULL;
    block->older = pool->newest;
    pool->newest = block;
    return block->bytes;
}

void *gm_pool_copy(gm_pool *pool, const void *bytes, size_t size) {
    void *copy = gm_pool_alloc(pool, size + 1, 1);
    if (copy && size) memcpy(copy, bytes, size);
    return copy;
}

char *gm_pool_string(gm_pool *pool, const char *text) { return gm_pool_copy(pool, text, strlen(text)); }

char *gm_pool_format(gm_pool *pool, const char *format, ...) {
    va_list args;
    va_start(args, format);
    char *text;
    int size = vasprintf(&text, format, args);
    va_end(args);
    if (size < 0) return NULL;
    char *copy = gm_pool_copy(pool, text, (size_t)size);
    free(text);
    return copy;
}

void gm_pool_free(gm_pool *pool) {
    struct gm_block *block = pool->newest;
    pool->newest = NULL; /* First: the pool may live in one of its own blocks. */
    while (block) {
        struct gm_block *older = block->older;
        free(block);
        block = older;
    }
}

size_t gm_pool_bytes(const gm_pool *pool) {
    size_t bytes = 0;
    for (struct gm_block *block = pool->newest; block; block = block->older) bytes += malloc_usable_size(block);
    return bytes;
}

bool gm_pool_reserve(gm_pool *pool, void *items, size_t *capacity, size_t count, size_t size) {
    if (count < *capacity) return true;
    size_t wanted = GM_MAX(2 * count, 8);
    void *old, *grown = gm_pool_alloc(pool, wanted, size);
    if (!grown) return false;
    memcpy(&old, items, sizeof old);
    if (count) memcpy(grown, old, count * size);
    memcpy(items, &grown, sizeof grown);
    *capacity = wanted;
    return true;
}

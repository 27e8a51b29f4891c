/* Lays out blocks in one arena as they come and go. It deals in offsets, and owns no memory but its list of gaps. */
#pragma once

#include <stdint.h>

#include "core/base/pool.h"

typedef struct {
    int64_t offset, size;
} gm_arena_place;

/* Ready when zeroed, once it has a pool. */
typedef struct {
    gm_pool *pool;
    GM_ARRAY(gm_arena_place) gaps; /* In order, and never touching. */
    int64_t size;
} gm_arena;

/* The smallest gap that fits, or else the end. */
gm_arena_place gm_arena_take(gm_arena *arena, int64_t size);
/* False when memory runs out. */
bool gm_arena_give_back(gm_arena *arena, gm_arena_place span);

#include "core/graph/arena.h"

#include <string.h>

static void remove_gap(gm_arena *arena, gm_arena_place *gap) {
    size_t after = (size_t)(arena->gaps.items + --arena->gaps.count - gap);
    memmove(gap, gap + 1, after * sizeof *gap);
}

static gm_arena_place take_from_end(gm_arena *arena, int64_t size) {
    gm_arena_place span = {arena->size, size};
    gm_arena_place *last = arena->gaps.count ? &arena->gaps.items[arena->gaps.count - 1] : NULL;
    if (last && last->offset + last->size == arena->size) {
        span.offset = last->offset;
        remove_gap(arena, last);
    }
    arena->size = span.offset + size;
    return span;
}

gm_arena_place gm_arena_take(gm_arena *arena, int64_t size) {
    gm_arena_place *best = NULL;
    for (size_t i = 0; i < arena->gaps.count; i++) {
        gm_arena_place *gap = &arena->gaps.items[i];
        if (gap->size >= size && (!best || gap->size < best->size)) best = gap;
    }
    if (!best) return take_from_end(arena, size);
    gm_arena_place span = {best->offset, size};
    best->offset += size;
    best->size -= size;
    if (best->size == 0) remove_gap(arena, best);
    return span;
}

static void join_with_next(gm_arena *arena, size_t index) {
    gm_arena_place *gap = &arena->gaps.items[index];
    if (index + 1 >= arena->gaps.count || gap->offset + gap->size != gap[1].offset) return;
    gap->size += gap[1].size;
    remove_gap(arena, gap + 1);
}

bool gm_arena_give_back(gm_arena *arena, gm_arena_place span) {
    if (span.size == 0) return true;
    if (!GM_PUSH(arena->pool, &arena->gaps, span)) return false;
    gm_arena_place *gaps = arena->gaps.items;
    size_t at = arena->gaps.count - 1;
    for (; at > 0 && gaps[at - 1].offset > span.offset; at--) gaps[at] = gaps[at - 1];
    gaps[at] = span;
    join_with_next(arena, at);
    if (at > 0) join_with_next(arena, at - 1);
    return true;
}

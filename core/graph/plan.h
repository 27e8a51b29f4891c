/* A graph made ready to replay: dead nodes dropped, and every activation given its place in one arena. */
#pragma once

#include "core/graph/arena.h"
#include "core/graph/record.h"

typedef struct {
    gm_graph *graph; /* Owns all the memory below. */
    size_t count;
    gm_call *calls;
    const gm_node **nodes;   /* Of each call. */
    gm_arena_place *scratch; /* Of each call. */
    gm_arena_place *places;  /* Of each value that owns memory in the arena, by id. */
    int64_t arena_bytes;
    double flops;
} gm_plan;

/* Without `reuse` no two values share memory. A failure is left in the graph. */
void gm_plan_graph(gm_plan *plan, gm_graph *g, bool reuse);
/* Points the calls at an arena of at least arena_bytes, and at the variables, which must have their memory. */
void gm_plan_bind(gm_plan *plan, char *arena);
void *gm_plan_address(const gm_plan *plan, char *arena, gm_val x);

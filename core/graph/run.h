/* Running a traced function on host arrays. This is all that a model sees of the engine. */
#pragma once

#include "core/graph/graph.h"

typedef struct gm_engine gm_engine;

/* Records a computation on `inputs`, and names its results with gm_output. */
typedef void gm_trace(const void *context, gm_graph *g, const gm_val *inputs);

typedef struct {
    gm_trace *trace;
    const void *context; /* What it points to must trace the same way every time. */
    const gm_array
        *inputs; /* On a mesh, one whose first axis is "batch" need only have this rank's examples filled in. */
    size_t count;
} gm_job;

enum { GM_RECENT_PLANS = 16 };

/* In the host's memory, until the next run of the same plan, or until GM_RECENT_PLANS different ones have been used. */
typedef struct {
    const char *const *names;
    const gm_array *arrays;
    size_t count;
} gm_results;

/* Traces and plans on first meeting a function, context and input types. After that it only replays, and allocates
 * nothing. */
gm_status gm_run(gm_engine *engine, gm_job job, gm_results *results, gm_error *err);

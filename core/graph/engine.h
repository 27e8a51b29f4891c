/* Trace, plan, replay: the engine keeps the variables, the plans, and the one arena that all plans share. */
#pragma once

#include "core/graph/device.h"
#include "core/graph/plan.h"
#include "core/graph/run.h"
#include "core/graph/timeline.h"

/* Ready when zeroed, once `variables` has its device and seed. */
struct gm_engine {
    gm_variables variables;
    gm_precision precision;
    void (*partition)(gm_graph *g); /* Needed if the variables have a mesh. */
    bool no_reuse;                  /* For tests: no two values share memory. */
    gm_timeline *timeline;          /* While this is set, every call is timed. */
    gm_pool pool;
    GM_ARRAY(struct gm_program *) programs;
    char *arena;
    int64_t arena_bytes;
};

/* Traces and plans a job if it is new, without reading its inputs' data or allocating a tensor. */
gm_status gm_engine_plan(gm_engine *engine, gm_job job, const gm_plan **plan, gm_error *err);
/* Runs a job whose results are all f32, without waiting: they lie end to end in `numbers` once the device has been
 * waited for. The inputs may be changed at once. */
gm_status gm_engine_start(gm_engine *engine, gm_job job, float *numbers, gm_error *err);
/* The size of the arena that the plans so far need. */
int64_t gm_engine_arena_bytes(const gm_engine *engine);
/* Gives memory to the variables and the arena. Running does so too, where it is needed. */
gm_status gm_engine_allocate(gm_engine *engine, gm_error *err);
/* Leaves the device open. */
void gm_engine_free(gm_engine *engine);

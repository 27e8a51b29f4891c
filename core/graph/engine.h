/* Trace, plan, replay: the engine keeps the variables, the plans, and the one arena that all plans share. */
#pragma once

#include "core/graph/device.h"
#include "core/graph/plan.h"
#include "core/graph/run.h"
#include "core/graph/timeline.h"

/* Beyond their budget, the plans that have gone unused for longest are dropped, to be made again if need be. */
enum { GM_PLAN_BUDGET = 256 << 20 };

/* Ready when zeroed, once `variables` has its device and seed. */
struct gm_engine {
    gm_variables variables;
    gm_precision precision;
    void (*partition)(gm_graph *g); /* Needed if the variables have a mesh. */
    bool no_reuse;                  /* For tests: no two values share memory. */
    gm_timeline *timeline;          /* While this is set, every call is timed. */
    gm_pool pool;
    size_t plan_budget;                     /* The bytes of plans to keep; 0 means GM_PLAN_BUDGET. */
    GM_ARRAY(struct gm_program *) programs; /* The one that was used last is the last. */
    char *arena;
    int64_t arena_bytes, planned_bytes;
};

/* Traces and plans a job if it is new, without reading its inputs' data or allocating a tensor. The plan lasts
 * as results do. */
gm_status gm_engine_plan(gm_engine *engine, gm_job job, const gm_plan **plan, gm_error *err);
/* Makes the plan that was used last live as long as the engine. */
void gm_engine_keep_plan(gm_engine *engine);
/* Runs a job whose results are all f32, without waiting: they lie end to end in `numbers` once the device has been
 * waited for. The inputs may be changed at once. */
gm_status gm_engine_start(gm_engine *engine, gm_job job, float *numbers, gm_error *err);
/* The size of the arena that the plans so far need, dropped ones too. */
int64_t gm_engine_arena_bytes(const gm_engine *engine);
/* Gives memory to the variables and the arena. Running does so too, where it is needed. */
gm_status gm_engine_allocate(gm_engine *engine, gm_error *err);
/* Leaves the device open. */
void gm_engine_free(gm_engine *engine);

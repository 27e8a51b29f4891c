/* When each call ran. An engine that is given a timeline waits for each job, and adds its calls. */
#pragma once

#include "core/graph/plan.h"

typedef struct {
    int64_t step;
    const gm_node *node; /* NULL: a job's inputs were being read and copied in. */
    double start, end;   /* By gm_seconds. */
} gm_interval;

typedef struct gm_timeline {
    gm_pool pool;
    GM_ARRAY(gm_interval) intervals;
    int64_t step;
    double reached; /* The host has been at work on the next job's inputs since then. */
} gm_timeline;

/* Runs a plan that is bound and has its inputs. */
gm_status gm_timeline_run(gm_timeline *timeline, const gm_plan *plan, gm_error *err);

/* A mesh whose ranks are threads, for tests. */
#pragma once

#include "core/graph/engine.h"

enum { MOST_THREAD_RANKS = 8 };

typedef struct {
    int size;
    gm_mesh meshes[MOST_THREAD_RANKS];
    gm_engine engines[MOST_THREAD_RANKS];
    gm_results results[MOST_THREAD_RANKS]; /* Of the last job. */
    struct thread_network *network;
} thread_mesh;

/* Takes the sizes, rules and shares of `shape`. */
void open_thread_mesh(thread_mesh *m, gm_mesh shape, gm_precision precision);
void close_thread_mesh(thread_mesh *m);

/* Runs a job on every rank, unless it cannot be planned. Parameters get their initial values before the first.
 * Data moves only when a bucket finishes, and until then its place holds NaNs, so memory that is used too early or
 * given back too soon shows. Every rank must make the same transfers, and get the same bits. */
gm_status run_on_thread_mesh(thread_mesh *m, gm_job job, gm_error *err);

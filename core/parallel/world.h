/* The processes of one job. Wherever a world is passed, NULL stands for a single process. */
#pragma once

#include "core/parallel/links.h"

/* A failure that has been put to the other ranks; see agreement.h. */
typedef struct {
    gm_status status; /* GM_OK: there is none. */
    bool shared;      /* They all have it. Otherwise they were out of reach. */
    gm_error error;
} gm_job_failure;

/* Every rank makes the same calls in the same order. One that waits for more than `timeout` seconds fails with
 * GM_E_RANKS, and so does every call after it. */
typedef struct gm_world {
    int rank, size;
    int local_rank, local_size; /* Among the ranks of this host. */
    const int *hosts;           /* Of each rank, numbered from 0 in the order of their lowest ranks. */
    double timeout;             /* May be changed between calls. 0: none. */
    gm_job_failure verdict;

    /* `all` takes `bytes` from each rank, in order. */
    gm_status (*all_gather)(struct gm_world *world, const void *mine, size_t bytes, void *all, gm_error *err);
    /* From the rank `root`. */
    gm_status (*broadcast)(struct gm_world *world, void *data, size_t bytes, int root, gm_error *err);
    /* Rank 0 gets sizes[i] bytes from rank i, end to end in `all`. Only it needs `sizes` and `all`. */
    gm_status (*gather)(struct gm_world *world, const void *mine, size_t bytes, const size_t *sizes, void *all,
                        gm_error *err);
    /* The mesh must outlive the links, and so must the world. */
    gm_status (*link)(struct gm_world *world, const gm_mesh *mesh, gm_links **links, gm_error *err);
    /* Without `together`, or after a failure, it waits for no other rank, and the process must then exit with a failure
     * for the launcher to end the others. */
    void (*close)(struct gm_world *world, bool together);
} gm_world;

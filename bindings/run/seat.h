/* One process's place among the ranks of a job. */
#pragma once

#include <jansson.h>

#include "core/train/train.h"

/* A zeroed one is a single rank. With a mesh but no world, a learner can only tell its costs. */
typedef struct {
    gm_world *world;
    const gm_mesh *mesh;
    int threads;         /* Its share of the cores, for train.threads = 0; 0: all. */
    int idle_cores;      /* Those of its host that the launcher lets no rank use. */
    bool plans;          /* It will read no examples. */
    double device_bytes; /* For a plan: the memory to assume; 0: what is free here. */
    const gm_listener *listener;
} gm_seat;

/* All ranks make each of these calls together. The mesh lives in the pool. */
gm_status gm_take_seat(gm_pool *pool, const gm_train *train, gm_world *world, const gm_listener *listener,
                       gm_seat *seat, gm_error *err);
/* Checks the devices and their memory, allocates, and connects. From here on, waits end after mesh.timeout. */
gm_status gm_start_learner(const gm_train *train, gm_seat seat, gm_learner *learner, gm_error *err);

/* Refuses ranks whose `facts`, an object, are not those of rank 0, with the differences. Releases `facts`. */
gm_status gm_check_ranks_alike(gm_world *world, json_t *facts, gm_error *err);
/* The same for the values of a config, of which only train.threads may differ. Releases `values`. */
gm_status gm_check_configs_alike(gm_world *world, json_t *values, gm_error *err);
/* The same for data files, as gm_describe_files gives them. */
gm_status gm_check_files_alike(gm_world *world, const json_t *files, gm_error *err);

/* `train.mesh`: what a config says of the mesh, and the mesh that follows from it on some ranks. */
#pragma once

#include "core/config/tree.h"
#include "core/parallel/topology.h"

typedef struct {
    int64_t model;
    gm_ints submesh;
    bool tile_by_host;
    gm_object *rules;
    gm_reals shares;
    bool measure_shares;
    double timeout;
} gm_mesh_config;

extern const gm_kind gm_kind_mesh;
/* Ends with NULL. */
extern const gm_component *const gm_mesh_components[];

/* One rank's view of the mesh. `hosts` has the host of each rank, as in gm_world, or is NULL for one host. The mesh
 * lives in the pool, and needs `object` no longer.
 *
 * A single rank gets NULL whatever the config says, so that any run can be evaluated or resumed on one. The listener,
 * which may be NULL, hears of a setting that has no effect. */
gm_status gm_make_mesh(gm_pool *pool, const gm_object *object, int ranks, const int *hosts, int rank,
                       const gm_listener *listener, gm_mesh **mesh, gm_error *err);
/* The same, on any topology. */
gm_status gm_make_mesh_on(gm_pool *pool, const gm_object *object, const gm_topology *topology, int rank,
                          const gm_listener *listener, gm_mesh **mesh, gm_error *err);

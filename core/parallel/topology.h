/* The devices of a job, one for each rank, and the ways to lay a mesh over them. */
#pragma once

#include "core/base/error.h"
#include "core/base/pool.h"
#include "core/base/text.h"
#include "core/parallel/mesh.h"

/* Devices have two coordinates, (host, place within it), or in a simulated grid four: (x, y, z, core). */
enum { GM_HOST_DIMS = 2, GM_GRID_DIMS = 4 };

typedef struct {
    int at[GM_GRID_DIMS];
} gm_coords;

typedef struct {
    int ranks, dims;
    const int *hosts;              /* Of each rank, numbered from 0. */
    const gm_coords *coords;       /* Of each rank. */
    gm_coords bounds, host_bounds; /* The extents of the whole, and of the block that one host fills. */
} gm_topology;

/* `hosts` may be NULL, for one host, and must outlive the topology. Hosts with unequal numbers of ranks fill no grid,
 * so their ranks get the coordinates of a single host's, host after host. */
gm_status gm_topology_of_hosts(gm_pool *pool, int ranks, const int *hosts, gm_topology *topology, gm_error *err);
/* A grid of chips as in a TPU pod, where a host has 2 x 2 x 1 chips of up to 2 cores. The core counts fastest in the
 * ranks, then x, y and z. */
gm_status gm_topology_of_grid(gm_pool *pool, gm_coords bounds, gm_topology *topology, gm_error *err);

/* The block of devices that holds one copy of a model which is split that many ways. */
gm_status gm_default_submesh(const gm_topology *topology, int partitions, gm_coords *submesh, gm_error *err);
/* Sets the sizes and the ranks of a mesh whose rows are blocks of that shape. With `tile_by_host`, the devices of each
 * host fill a rectangle of it. */
gm_status gm_lay_out_mesh(gm_pool *pool, const gm_topology *topology, gm_coords submesh, bool tile_by_host,
                          gm_mesh *mesh, gm_error *err);

/* "4x4x1x2" */
gm_label gm_show_coords(gm_coords coords, int dims);

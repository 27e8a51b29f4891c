/* What the ranks of one host hold between them: their rectangle of the mesh, and so their chunk of any tensor. */
#pragma once

#include "core/parallel/mesh.h"

/* Rectangles of this size cut each axis of the mesh into `chunks`, and this one is number `chunk_ids`. Collectives
 * along an axis with more than one chunk cross the network. */
typedef struct {
    const gm_mesh *mesh;
    int sizes[GM_MESH_AXES], chunks[GM_MESH_AXES], chunk_ids[GM_MESH_AXES];
} gm_local_mesh;

/* `hosts` has the host of each rank. False if this host's ranks fill no such rectangle. */
bool gm_find_local_mesh(const gm_mesh *mesh, const int *hosts, int host, gm_local_mesh *local);

/* The host's stretch of a tensor's axis, which `axis` splits in equal shares. */
gm_range gm_local_slice(const gm_local_mesh *local, gm_mesh_axis axis, int64_t length);
/* Numbers from 0 the hosts that hold the same chunk of a tensor whose axes are split by these gm_mesh_axis. */
int gm_replica_id(const gm_local_mesh *local, const int *mesh_axes, int count);

/* Hosts with the same shard read the same examples. */
typedef struct {
    int shards, shard_id;
    gm_range examples;
    bool is_first; /* Of the hosts with this shard. */
} gm_data_layout;

gm_data_layout gm_data_layout_of(const gm_local_mesh *local, int64_t batch_size);

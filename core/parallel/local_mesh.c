#include "core/parallel/local_mesh.h"

#include "core/base/macros.h"

bool gm_find_local_mesh(const gm_mesh *mesh, const int *hosts, int host, gm_local_mesh *local) {
    int columns = mesh->sizes[GM_MESH_MODEL], count = 0;
    int first[GM_MESH_AXES] = {GM_MOST_RANKS, GM_MOST_RANKS}, last[GM_MESH_AXES] = {0};
    for (int place = 0; place < mesh->sizes[GM_MESH_DATA] * columns; place++) {
        if (hosts[mesh->ranks[place]] != host) continue;
        int at[GM_MESH_AXES] = {place / columns, place % columns};
        for (int a = 0; a < GM_MESH_AXES; a++) {
            first[a] = GM_MIN(first[a], at[a]);
            last[a] = GM_MAX(last[a], at[a]);
        }
        count++;
    }
    local->mesh = mesh;
    for (int a = 0; a < GM_MESH_AXES; a++) {
        int size = local->sizes[a] = last[a] - first[a] + 1;
        if (!count || mesh->sizes[a] % size || first[a] % size) return false;
        local->chunks[a] = mesh->sizes[a] / size;
        local->chunk_ids[a] = first[a] / size;
    }
    return count == local->sizes[GM_MESH_DATA] * local->sizes[GM_MESH_MODEL];
}

gm_range gm_local_slice(const gm_local_mesh *local, gm_mesh_axis axis, int64_t length) {
    if (axis == GM_NO_MESH_AXIS) return (gm_range){0, length};
    int64_t edges[GM_MOST_RANKS + 1];
    gm_share_out(length, local->mesh->sizes[axis], NULL, edges);
    int first = local->chunk_ids[axis] * local->sizes[axis];
    return (gm_range){edges[first], edges[first + local->sizes[axis]] - edges[first]};
}

int gm_replica_id(const gm_local_mesh *local, const int *mesh_axes, int count) {
    int id = 0;
    for (int a = 0; a < GM_MESH_AXES; a++) {
        bool splits = false;
        for (int i = 0; i < count; i++) splits |= mesh_axes[i] == a;
        if (!splits) id = id * local->chunks[a] + local->chunk_ids[a];
    }
    return id;
}

/* The examples of the host's first rank, or of its last. */
static gm_range corner_examples(const gm_local_mesh *local, int64_t batch_size, bool last) {
    gm_mesh view = *local->mesh;
    for (int a = 0; a < GM_MESH_AXES; a++) view.at[a] = (local->chunk_ids[a] + last) * local->sizes[a] - last;
    return gm_own_examples(&view, batch_size);
}

gm_data_layout gm_data_layout_of(const gm_local_mesh *local, int64_t batch_size) {
    gm_range first = corner_examples(local, batch_size, false), last = corner_examples(local, batch_size, true);
    int axis = first.count == batch_size ? GM_NO_MESH_AXIS : gm_batch_axis(local->mesh);
    return (gm_data_layout){.shards = axis == GM_NO_MESH_AXIS ? 1 : local->chunks[axis],
                            .shard_id = axis == GM_NO_MESH_AXIS ? 0 : local->chunk_ids[axis],
                            .examples = {first.first, last.first + last.count - first.first},
                            .is_first = gm_replica_id(local, &axis, 1) == 0};
}

#include "bindings/cli/plan_ranks.h"

#include <ctype.h>
#include <stdlib.h>

#include "core/base/json.h"
#include "core/parallel/rules.h"

/* "2x8" gives 2 numbers, and anything but such a list gives 0. */
static int read_bounds(const char *text, gm_coords *bounds) {
    for (int dims = 1; dims <= GM_GRID_DIMS && isdigit((unsigned char)*text); dims++) {
        char *end;
        long size = strtol(text, &end, 10);
        bounds->at[dims - 1] = (int)GM_MIN(size, GM_MOST_RANKS + 1);
        if (size < 1 || *end != 'x') return size < 1 || *end ? 0 : dims;
        text = end + 1;
    }
    return 0;
}

static gm_status read_topology(gm_pool *pool, const char *text, gm_topology *topology, gm_error *err) {
    gm_coords bounds;
    int dims = read_bounds(text, &bounds);
    if (dims == GM_GRID_DIMS) return gm_topology_of_grid(pool, bounds, topology, err);
    if (dims != GM_HOST_DIMS)
        return gm_fail(err, GM_E_CONFIG, "it must be hosts by ranks of each, as 4x8, or a grid of chips, as 4x4x1x2");
    int ranks = GM_MIN(bounds.at[0] * bounds.at[1], GM_MOST_RANKS + 1), *hosts = GM_NEW(pool, int, (size_t)ranks);
    if (!hosts) return gm_out_of_memory(err);
    for (int rank = 0; rank < ranks; rank++) hosts[rank] = rank / bounds.at[1];
    return gm_topology_of_hosts(pool, ranks, hosts, topology, err);
}

gm_status gm_read_planned_ranks(gm_arguments *args, gm_planned_ranks *ranks, gm_error *err) {
    *ranks = (gm_planned_ranks){0};
    int64_t count = 0;
    GM_TRY(gm_flag_int(args, "ranks", 1, &count, err));
    const char *shape = gm_flag_value(args, "topology");
    if (!shape && !count) return GM_OK;
    if (!shape)
        return gm_topology_of_hosts(&args->pool, (int)GM_MIN(count, GM_MOST_RANKS + 1), NULL, &ranks->topology, err);
    GM_TRY(gm_context(err, read_topology(&args->pool, shape, &ranks->topology, err), "--topology is '%s'", shape));
    if (!count || count == ranks->topology.ranks) return GM_OK;
    return gm_fail(err, GM_E_CONFIG, "--topology has %d ranks, but --ranks is %s", ranks->topology.ranks,
                   gm_show_count(count).text);
}

/* What does not divide goes to the last places, and shares can make any row the largest. */
static int most_loaded(const gm_mesh *mesh) {
    int row = mesh->sizes[GM_MESH_DATA] - 1, columns = mesh->sizes[GM_MESH_MODEL];
    for (int other = row; mesh->shares && other >= 0; other--)
        if (mesh->shares[other] > mesh->shares[row]) row = other;
    return mesh->ranks[row * columns + columns - 1];
}

gm_status gm_plan_mesh(gm_arguments *args, const gm_object *mesh, const gm_listener *listener, gm_planned_ranks *ranks,
                       gm_error *err) {
    int64_t chosen = -1;
    GM_TRY(gm_flag_int(args, "rank", 0, &chosen, err));
    if (chosen >= ranks->topology.ranks)
        return gm_fail(err, GM_E_CONFIG, "--rank counts from 0, so it must be below %d", ranks->topology.ranks);
    GM_TRY(gm_make_mesh_on(&args->pool, mesh, &ranks->topology, 0, listener, &ranks->mesh, err));
    if (!ranks->mesh) return GM_OK;
    ranks->rank = chosen >= 0 ? (int)chosen : most_loaded(ranks->mesh);
    return gm_make_mesh_on(&args->pool, mesh, &ranks->topology, ranks->rank, NULL, &ranks->mesh, err);
}

static int host_count(const gm_planned_ranks *ranks) { return ranks->topology.hosts[ranks->topology.ranks - 1] + 1; }

static bool find_own_host(const gm_planned_ranks *ranks, gm_local_mesh *local) {
    return gm_find_local_mesh(ranks->mesh, ranks->topology.hosts, ranks->topology.hosts[ranks->rank], local);
}

void gm_add_mesh_lines(gm_text *text, const gm_planned_ranks *ranks, int64_t batch_size) {
    const gm_mesh *mesh = ranks->mesh;
    gm_text_add(text, "mesh        data %d x model %d", mesh->sizes[GM_MESH_DATA], mesh->sizes[GM_MESH_MODEL]);
    gm_local_mesh local;
    if (host_count(ranks) > 1) gm_text_add(text, ", on %d hosts", host_count(ranks));
    if (host_count(ranks) > 1 && find_own_host(ranks, &local))
        gm_text_add(text, " of %d x %d", local.sizes[GM_MESH_DATA], local.sizes[GM_MESH_MODEL]);
    gm_text_add(text, "\nrank        %d of %d, with %s of the %s examples of a batch\n", ranks->rank,
                ranks->topology.ranks, gm_show_count(gm_own_examples(mesh, batch_size).count).text,
                gm_show_count(batch_size).text);
}

static json_t *by_axis(const int *values) {
    return json_pack("{si si}", gm_mesh_axis_names[0], values[0], gm_mesh_axis_names[1], values[1]);
}

static json_t *range_to_json(gm_range range) {
    return json_pack("[II]", (json_int_t)range.first, (json_int_t)range.first + range.count);
}

static json_t *host_to_json(const gm_planned_ranks *ranks, int host, int64_t batch_size) {
    gm_local_mesh local;
    if (!gm_find_local_mesh(ranks->mesh, ranks->topology.hosts, host, &local)) return json_null();
    gm_data_layout data = gm_data_layout_of(&local, batch_size);
    return json_pack("{so so so s{si si so sb}}", "local_mesh", by_axis(local.sizes), "chunks", by_axis(local.chunks),
                     "chunk_ids", by_axis(local.chunk_ids), "data", "shards", data.shards, "shard_id", data.shard_id,
                     "examples", range_to_json(data.examples), "is_first", data.is_first);
}

json_t *gm_mesh_to_json(const gm_planned_ranks *ranks, int64_t batch_size) {
    const gm_mesh *mesh = ranks->mesh;
    json_t *rows = json_array(), *rules = json_array(), *hosts = json_array(), *json = by_axis(mesh->sizes);
    for (const int *rank = mesh->ranks; rank < mesh->ranks + ranks->topology.ranks;) {
        json_t *row = json_array();
        for (int i = 0; i < mesh->sizes[GM_MESH_MODEL]; i++) gm_json_append(&row, json_integer(*rank++));
        gm_json_append(&rows, row);
    }
    for (size_t i = 0; i < mesh->rules.count; i++)
        gm_json_append(&rules, gm_json_string(gm_show_rule(mesh->rules.items[i]).text));
    for (int host = 0; host < host_count(ranks); host++) gm_json_append(&hosts, host_to_json(ranks, host, batch_size));
    gm_json_set(&json, "rank", json_integer(ranks->rank));
    gm_json_set(&json, "examples", range_to_json(gm_own_examples(mesh, batch_size)));
    gm_json_set(&json, "rules", rules);
    gm_json_set(&json, "rows", rows);
    gm_json_set(&json, "hosts", hosts);
    return json;
}

static const char *splitter(const gm_tensor *tensor, int axis) {
    return tensor->mesh_axes[axis] == GM_NO_MESH_AXIS ? NULL : gm_mesh_axis_names[tensor->mesh_axes[axis]];
}

gm_label gm_show_sharding(const gm_tensor *tensor) {
    gm_label axes = {""}, sizes = {""};
    bool is_split = false;
    for (int i = 0; i < tensor->type.rank; i++) {
        const char *name = splitter(tensor, i);
        is_split |= name != NULL;
        axes = gm_format("%s%s%s", axes.text, i ? ", " : "", name ? name : "-");
        sizes = gm_format("%s%s%lld", sizes.text, i ? " x " : "", (long long)tensor->part.axes[i].size);
    }
    return is_split ? gm_format("%s: %s", axes.text, sizes.text) : gm_format("whole");
}

json_t *gm_sharding_to_json(const gm_planned_ranks *ranks, const gm_tensor *tensor) {
    json_t *axes = json_array(), *part = json_array();
    for (int i = 0; i < tensor->type.rank; i++) {
        gm_json_append(&axes, gm_json_string(splitter(tensor, i)));
        gm_json_append(&part, range_to_json((gm_range){tensor->first[i], tensor->part.axes[i].size}));
    }
    json_t *json = json_pack("{so so}", "mesh_axes", axes, "part", part);
    gm_local_mesh local;
    if (!find_own_host(ranks, &local)) return json;
    json_t *chunk = json_array();
    for (int i = 0; i < tensor->type.rank; i++)
        gm_json_append(&chunk, range_to_json(gm_local_slice(&local, tensor->mesh_axes[i], tensor->type.axes[i].size)));
    gm_json_set(&json, "host_part", chunk);
    gm_json_set(&json, "host_replica", json_integer(gm_replica_id(&local, tensor->mesh_axes, tensor->type.rank)));
    return json;
}

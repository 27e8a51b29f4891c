#include "core/parallel/mesh_config.h"

#include "core/parallel/rules.h"

const gm_kind gm_kind_mesh = {.name = "mesh", .doc = "Spreads the work over the ranks."};

static const gm_field mesh_fields[] = {
    {GM_INT(gm_mesh_config, model), .def.i = 1, .range = "[1, 16384]",
     .doc = "The size of the model axis: the ranks that share one copy of the model. The data axis takes the rest."},
    {GM_INTS(gm_mesh_config, submesh), .range = "[1, 16384]",
     .doc = "In place of model, the block that holds one copy: { hosts, ranks of each }, or { x, y, z, cores } of a "
            "grid."},
    {GM_BOOL(gm_mesh_config, tile_by_host), .def.b = true,
     .doc = "Orders the mesh so that the ranks of each host fill a rectangle of it."},
    {GM_SLOT(gm_mesh_config, rules, gm_kind_rules), .def.s = "standard_rules",
     .doc = "Which axes of tensors are split along data and model."},
    {GM_REALS(gm_mesh_config, shares), .range = "[1e-6, 1e12]",
     .doc = "For unequal devices, a weight for each place along data, by which batches are divided; empty: equally."},
    {GM_BOOL(gm_mesh_config, measure_shares),
     .doc = "Unless shares has a weight for each place, training first times the ranks and sets it."},
    {GM_REAL(gm_mesh_config, timeout), .def.r = 600, .range = "[0, 1e9]",
     .doc = "Seconds that a rank waits for the others before the job fails; 0: for ever."},
    {0},
};

static void check_mesh(const void *self, gm_checker *checker) {
    size_t dims = ((const gm_mesh_config *)self)->submesh.count;
    if (dims && dims != GM_HOST_DIMS && dims != GM_GRID_DIMS)
        gm_complain(checker, "submesh", "it should be { hosts, ranks of each }, or { x, y, z, cores } of a grid");
}

static const gm_component mesh_component = {.name = "mesh",
                                            .doc = "The ranks as a grid, with the axes data and model.",
                                            .kind = &gm_kind_mesh,
                                            .size = sizeof(gm_mesh_config),
                                            .fields = mesh_fields,
                                            .check = check_mesh};

const gm_component *const gm_mesh_components[] = {&mesh_component, &gm_standard_rules, &gm_custom_rules, NULL};

static gm_status lay_out(gm_pool *pool, const gm_mesh_config *config, const gm_topology *topology, gm_mesh *mesh,
                         gm_error *err) {
    gm_coords submesh = {{0}};
    if (!config->submesh.count)
        GM_TRY(gm_default_submesh(topology, (int)config->model, &submesh, err));
    else if (config->submesh.count != (size_t)topology->dims)
        return gm_fail(err, GM_E_CONFIG, "it has %zu numbers, but the devices form a grid of %s", config->submesh.count,
                       gm_show_coords(topology->bounds, topology->dims).text);
    for (size_t d = 0; d < config->submesh.count; d++) submesh.at[d] = (int)config->submesh.items[d];
    return gm_lay_out_mesh(pool, topology, submesh, config->tile_by_host, mesh, err);
}

static gm_status set_shares(gm_pool *pool, const gm_mesh_config *config, gm_mesh *mesh, gm_error *err) {
    gm_reals weights = config->shares;
    if (!weights.count && !config->measure_shares) return GM_OK;
    if (gm_batch_axis(mesh) != GM_MESH_DATA)
        return gm_fail(err, GM_E_CONFIG, "the rules do not split the batch along data");
    if (weights.count != (size_t)mesh->sizes[GM_MESH_DATA])
        return config->measure_shares
                   ? GM_OK
                   : gm_fail(err, GM_E_CONFIG, "it needs one weight for each of the %d places along data, but has %zu",
                             mesh->sizes[GM_MESH_DATA], weights.count);
    double total = 0, *shares = GM_NEW(pool, double, weights.count);
    if (!shares) return gm_out_of_memory(err);
    for (size_t i = 0; i < weights.count; i++) total += weights.items[i];
    for (size_t i = 0; i < weights.count; i++) shares[i] = weights.items[i] / total;
    mesh->shares = shares;
    return GM_OK;
}

gm_status gm_make_mesh_on(gm_pool *pool, const gm_object *object, const gm_topology *topology, int rank,
                          const gm_listener *listener, gm_mesh **mesh, gm_error *err) {
    const gm_mesh_config *config = object->self;
    *mesh = NULL;
    if (topology->ranks == 1) {
        if (config->model > 1 || config->submesh.count || config->shares.count || config->measure_shares)
            gm_tell(listener, GM_NOTE, "there is one rank, so train.mesh has no effect");
        return GM_OK;
    }
    gm_mesh *made = GM_NEW(pool, gm_mesh, 1);
    if (!made) return gm_out_of_memory(err);
    GM_TRY(
        gm_blame(object, config->submesh.count ? "submesh" : "model", lay_out(pool, config, topology, made, err), err));
    int columns = made->sizes[GM_MESH_MODEL], place = 0;
    if (config->model > 1 && config->model != columns)
        gm_tell(listener, GM_WARNING, "mesh.submesh wins over mesh.model, so the model axis has size %d", columns);
    while (made->ranks[place] != rank) place++;
    made->at[GM_MESH_DATA] = place / columns;
    made->at[GM_MESH_MODEL] = place % columns;
    gm_rule_list list;
    GM_TRY(gm_list_rules(pool, config->rules, &list, err));
    made->rules = list.rules;
    GM_TRY(gm_blame(object, config->measure_shares ? "measure_shares" : "shares", set_shares(pool, config, made, err),
                    err));
    *mesh = made;
    return GM_OK;
}

gm_status gm_make_mesh(gm_pool *pool, const gm_object *object, int ranks, const int *hosts, int rank,
                       const gm_listener *listener, gm_mesh **mesh, gm_error *err) {
    gm_topology topology;
    *mesh = NULL;
    GM_TRY(gm_topology_of_hosts(pool, ranks, hosts, &topology, err));
    return gm_make_mesh_on(pool, object, &topology, rank, listener, mesh, err);
}

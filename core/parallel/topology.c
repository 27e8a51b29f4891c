#include "core/parallel/topology.h"

enum { X, Y, Z, CORE };

gm_label gm_show_coords(gm_coords coords, int dims) {
    gm_label shown = gm_format("%d", coords.at[0]);
    for (int d = 1; d < dims; d++) shown = gm_format("%sx%d", shown.text, coords.at[d]);
    return shown;
}

gm_status gm_topology_of_hosts(gm_pool *pool, int ranks, const int *hosts, gm_topology *topology, gm_error *err) {
    if (ranks > GM_MOST_RANKS) return gm_fail(err, GM_E_CONFIG, "a job can have at most %d ranks", GM_MOST_RANKS);
    gm_coords *coords = GM_NEW(pool, gm_coords, (size_t)ranks);
    int *firsts = GM_NEW(pool, int, (size_t)ranks + 1); /* How many ranks the hosts before each have. */
    if (!hosts) hosts = GM_NEW(pool, int, (size_t)ranks);
    if (!coords || !firsts || !hosts) return gm_out_of_memory(err);
    int host_count = 0;
    for (int rank = 0; rank < ranks; rank++) {
        coords[rank] = (gm_coords){{hosts[rank], firsts[hosts[rank] + 1]++}};
        host_count = GM_MAX(host_count, hosts[rank] + 1);
    }
    int each = firsts[1];
    bool equal = true;
    for (int host = 1; host <= host_count; host++) {
        equal &= firsts[host] == each;
        firsts[host] += firsts[host - 1];
    }
    for (int rank = 0; rank < ranks && !equal; rank++)
        coords[rank] = (gm_coords){{0, firsts[hosts[rank]] + coords[rank].at[1]}};
    if (!equal) each = ranks;
    *topology = (gm_topology){ranks, GM_HOST_DIMS, hosts, coords, {{ranks / each, each}}, {{1, each}}};
    return GM_OK;
}

gm_status gm_topology_of_grid(gm_pool *pool, gm_coords bounds, gm_topology *topology, gm_error *err) {
    static const int fastest_first[] = {CORE, X, Y, Z};
    gm_coords host = {{2, 2, 1, 2}};
    double count = 1;
    for (int d = 0; d < GM_GRID_DIMS; d++) {
        count *= bounds.at[d];
        host.at[d] = GM_MIN(host.at[d], bounds.at[d]);
        if (bounds.at[d] % host.at[d])
            return gm_fail(err, GM_E_CONFIG, "hosts of 2x2x1x2 devices do not fill a grid of %s",
                           gm_show_coords(bounds, GM_GRID_DIMS).text);
    }
    if (count > GM_MOST_RANKS) return gm_fail(err, GM_E_CONFIG, "a job can have at most %d ranks", GM_MOST_RANKS);
    int ranks = (int)count, *hosts = GM_NEW(pool, int, (size_t)ranks);
    gm_coords *coords = GM_NEW(pool, gm_coords, (size_t)ranks);
    if (!hosts || !coords) return gm_out_of_memory(err);
    for (int rank = 0; rank < ranks; rank++) {
        for (int i = 0, stride = 1, host_stride = 1; i < GM_GRID_DIMS; i++) {
            int d = fastest_first[i];
            coords[rank].at[d] = rank / stride % bounds.at[d];
            hosts[rank] += coords[rank].at[d] / host.at[d] * host_stride;
            stride *= bounds.at[d];
            host_stride *= bounds.at[d] / host.at[d];
        }
    }
    *topology = (gm_topology){ranks, GM_GRID_DIMS, hosts, coords, bounds, host};
    return GM_OK;
}

/* T5X's choices for chips of two cores (TPU v2 and v3) and of one (v4). The first entry that applies is taken. */
static const struct {
    int cores, partitions, least_x, least_z;
    gm_coords submesh;
} grid_defaults[] = {
    {2, 2, 0, 0, {{1, 1, 1, 2}}},    {2, 4, 0, 0, {{2, 1, 1, 2}}},  {2, 8, 0, 0, {{2, 2, 1, 2}}},
    {2, 16, 0, 0, {{4, 2, 1, 2}}},   {1, 2, 0, 0, {{1, 2, 1, 1}}},  {1, 4, 4, 0, {{4, 1, 1, 1}}},
    {1, 4, 0, 0, {{2, 2, 1, 1}}},    {1, 8, 0, 8, {{1, 1, 8, 1}}},  {1, 8, 0, 0, {{4, 2, 1, 1}}},
    {1, 16, 0, 16, {{1, 1, 16, 1}}}, {1, 16, 8, 0, {{8, 2, 1, 1}}}, {1, 16, 4, 0, {{4, 4, 1, 1}}},
    {1, 16, 0, 0, {{2, 2, 4, 1}}},
};

gm_status gm_default_submesh(const gm_topology *topology, int partitions, gm_coords *submesh, gm_error *err) {
    const int *bounds = topology->bounds.at;
    *submesh = (gm_coords){{1, 1, 1, 1}};
    if (partitions == 1) return GM_OK;
    if (topology->ranks % partitions)
        return gm_fail(err, GM_E_CONFIG, "%d does not divide the %d ranks", partitions, topology->ranks);
    if (topology->dims == GM_HOST_DIMS) {
        int within = GM_MIN(partitions, bounds[1]);
        *submesh = (gm_coords){{partitions / within, within}};
        if (bounds[1] % within == 0 && partitions % within == 0) return GM_OK;
        return gm_fail(err, GM_E_CONFIG, "%d neither divides the %d ranks of a host, nor is a multiple of them",
                       partitions, bounds[1]);
    }
    for (size_t i = 0; i < GM_COUNT(grid_defaults); i++) {
        *submesh = grid_defaults[i].submesh;
        if (grid_defaults[i].cores == bounds[CORE] && grid_defaults[i].partitions == partitions &&
            bounds[X] >= grid_defaults[i].least_x && bounds[Z] >= grid_defaults[i].least_z)
            return GM_OK;
    }
    return gm_fail(err, GM_E_CONFIG, "a grid of %s has no standard block of %d devices; give mesh.submesh",
                   gm_show_coords(topology->bounds, GM_GRID_DIMS).text, partitions);
}

/* A place on the mesh is a number whose digits are pieces of the coordinates: at[dim] / unit % base. */
typedef struct {
    int count;
    struct {
        int dim, unit, base;
    } items[2 * GM_GRID_DIMS]; /* The most significant first. */
} digits;

static void add_digit(digits *number, int dim, int unit, int base) {
    number->items[number->count++] = (__typeof__(number->items[0])){dim, unit, base};
}

static int value_of(const digits *number, gm_coords coords) {
    int value = 0;
    for (int i = 0; i < number->count; i++)
        value = value * number->items[i].base +
                coords.at[number->items[i].dim] / number->items[i].unit % number->items[i].base;
    return value;
}

/* The digits that tell hosts apart come before those within a host. */
static void split_by_host(const gm_topology *t, const int *block, digits *place) {
    const int *host = t->host_bounds.at;
    for (int d = 0; d < t->dims; d++) {
        int larger = GM_MAX(block[d], host[d]);
        add_digit(&place[GM_MESH_DATA], d, larger, t->bounds.at[d] / larger);
        add_digit(&place[GM_MESH_MODEL], d, host[d], larger / host[d]);
    }
    for (int d = 0; d < t->dims; d++) {
        int smaller = GM_MIN(block[d], host[d]);
        add_digit(&place[GM_MESH_DATA], d, smaller, host[d] / smaller);
        add_digit(&place[GM_MESH_MODEL], d, 1, smaller);
    }
}

/* Where a block is a whole line or plane of a grid, the axis that changes places with z; otherwise z itself. */
static int swapped_with_z(const gm_topology *t, const int *block) {
    if (t->dims != GM_GRID_DIMS) return Z;
    bool spans[CORE], flat[CORE];
    for (int d = X; d < CORE; d++) {
        flat[d] = block[d] == 1;
        spans[d] = !flat[d] && block[d] == t->bounds.at[d];
    }
    if ((spans[X] && flat[Y] && flat[Z]) || (flat[X] && spans[Y] && spans[Z])) return Y;
    if ((spans[Y] && flat[X] && flat[Z]) || (flat[Y] && spans[X] && spans[Z])) return X;
    return Z;
}

static gm_status choose_digits(const gm_topology *t, gm_coords submesh, bool tile_by_host, digits *place,
                               gm_error *err) {
    const int *block = submesh.at, *host = t->host_bounds.at;
    gm_label shown = gm_show_coords(submesh, t->dims);
    int swapped = swapped_with_z(t, block);
    tile_by_host &= swapped == Z;
    for (int d = 0; d < t->dims; d++) {
        if (t->bounds.at[d] % block[d])
            return gm_fail(err, GM_E_CONFIG, "blocks of %s do not fill the %s devices", shown.text,
                           gm_show_coords(t->bounds, t->dims).text);
        if (tile_by_host && GM_MAX(block[d], host[d]) % GM_MIN(block[d], host[d]))
            return gm_fail(err, GM_E_CONFIG, "blocks of %s cut across the hosts, which have %s devices each",
                           shown.text, gm_show_coords(t->host_bounds, t->dims).text);
    }
    if (swapped != Z && block[CORE] != t->bounds.at[CORE])
        return gm_fail(err, GM_E_CONFIG, "a block of %s spans the grid, so it must take all %d cores of a chip",
                       shown.text, t->bounds.at[CORE]);
    if (tile_by_host) split_by_host(t, block, place);
    for (int i = 0; i < t->dims && !tile_by_host; i++) {
        int d = i == swapped ? Z : i == Z ? swapped : i;
        add_digit(&place[GM_MESH_DATA], d, block[d], t->bounds.at[d] / block[d]);
        add_digit(&place[GM_MESH_MODEL], d, 1, block[d]);
    }
    return GM_OK;
}

gm_status gm_lay_out_mesh(gm_pool *pool, const gm_topology *topology, gm_coords submesh, bool tile_by_host,
                          gm_mesh *mesh, gm_error *err) {
    digits place[GM_MESH_AXES] = {0};
    GM_TRY(choose_digits(topology, submesh, tile_by_host, place, err));
    int columns = 1, *ranks = GM_NEW(pool, int, (size_t)topology->ranks);
    if (!ranks) return gm_out_of_memory(err);
    for (int d = 0; d < topology->dims; d++) columns *= submesh.at[d];
    for (int rank = 0; rank < topology->ranks; rank++) {
        gm_coords coords = topology->coords[rank];
        ranks[value_of(&place[GM_MESH_DATA], coords) * columns + value_of(&place[GM_MESH_MODEL], coords)] = rank;
    }
    mesh->sizes[GM_MESH_DATA] = topology->ranks / columns;
    mesh->sizes[GM_MESH_MODEL] = columns;
    mesh->ranks = ranks;
    return GM_OK;
}

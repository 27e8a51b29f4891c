#include "core/parallel/placement.h"

#include <string.h>

typedef struct gm_known_cut {
    int ranks;
    const double *shares;
    int64_t extent;
    const int64_t *edges;
} known_cut;

static int64_t common_divisor(int64_t a, int64_t b) { return b ? common_divisor(b, a % b) : a; }

static const int64_t *make_edges(gm_cutter *cutter, known_cut cut) {
    size_t count = (size_t)cut.ranks + 1;
    int64_t *edges = GM_NEW(&cutter->pool, int64_t, count), unit = cut.extent;
    if (!edges) return NULL;
    gm_share_out(cut.extent, cut.ranks, cut.shares, edges);
    for (size_t i = 0; i < count; i++) unit = common_divisor(unit, edges[i]);
    for (size_t i = 0; i < count; i++) edges[i] /= unit;
    for (size_t i = 0; i < cutter->known.count; i++) {
        const known_cut *known = &cutter->known.items[i];
        if (known->ranks == cut.ranks && memcmp(known->edges, edges, count * sizeof *edges) == 0) return known->edges;
    }
    return edges;
}

bool gm_may_be_uneven(const char *name) {
    return strcmp(name, "batch") == 0 || strcmp(name, "vocab") == 0 || strcmp(name, "table_rows") == 0 ||
           strcmp(name, "table_columns") == 0;
}

const int64_t *gm_edges_for(gm_cutter *cutter, gm_mesh_axis on, const char *name, int64_t extent) {
    const gm_mesh *mesh = cutter->mesh;
    known_cut cut = {.ranks = mesh->sizes[on], .extent = extent};
    if (cut.ranks == 1 || extent < cut.ranks || (extent % cut.ranks && !gm_may_be_uneven(name))) return NULL;
    if (on == GM_MESH_DATA && strcmp(name, "batch") == 0) cut.shares = mesh->shares;
    for (size_t i = 0; i < cutter->known.count; i++) {
        const known_cut *known = &cutter->known.items[i];
        if (known->ranks == cut.ranks && known->shares == cut.shares && known->extent == extent) return known->edges;
    }
    cut.edges = make_edges(cutter, cut);
    if (cut.edges && GM_PUSH(&cutter->pool, &cutter->known, cut)) return cut.edges;
    cutter->out_of_memory = true;
    return NULL;
}

gm_range gm_own_range(const gm_mesh *mesh, gm_mesh_axis on, gm_cut cut, int64_t extent) {
    const int64_t *own = cut.edges + mesh->at[on], unit = extent / gm_pieces(mesh, on, cut);
    return (gm_range){own[0] * unit, (own[1] - own[0]) * unit};
}

bool gm_same_cut(gm_cut a, gm_cut b) {
    return a.kind == b.kind && (a.kind != GM_SPLIT || (a.axis == b.axis && a.edges == b.edges));
}

bool gm_same_placement(const gm_placement *a, const gm_placement *b) {
    return gm_same_cut(a->on[GM_MESH_DATA], b->on[GM_MESH_DATA]) &&
           gm_same_cut(a->on[GM_MESH_MODEL], b->on[GM_MESH_MODEL]);
}

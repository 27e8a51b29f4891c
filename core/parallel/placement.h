/* How a tensor lies on a mesh. */
#pragma once

#include "core/base/pool.h"
#include "core/parallel/mesh.h"

/* Along one axis of the mesh. The zeroed one is whole. */
typedef struct {
    enum {
        GM_WHOLE, /* Every rank has all of it. */
        GM_SPLIT, /* Each has a part of one axis. */
        GM_TERMS, /* Each has a tensor of the full shape, and the value is their sum. */
    } kind;
    int axis; /* Of the tensor. */
    /* The axis is cut into edges[ranks] equal pieces, as few as can be, and place i has those from edges[i] up to
     * edges[i + 1]. Equal edges have one address. */
    const int64_t *edges;
} gm_cut;

typedef struct {
    gm_cut on[GM_MESH_AXES];
} gm_placement;

/* Makes cuts for a mesh, and keeps their edges. Ready when zeroed, once it has the mesh. */
typedef struct {
    const gm_mesh *mesh;
    gm_pool pool;
    GM_ARRAY(struct gm_known_cut) known;
    bool out_of_memory;
} gm_cutter;

/* The edges by which an axis of this name and extent is split, or NULL if it cannot be. A batch goes by the mesh's
 * shares, and it, a vocabulary and an embedding table may have unequal parts. Any other extent must divide. */
const int64_t *gm_edges_for(gm_cutter *cutter, gm_mesh_axis on, const char *name, int64_t extent);
/* Whether an axis of this name is left whole, rather than refused, where it cannot be split. */
bool gm_may_be_uneven(const char *name);

static inline int64_t gm_pieces(const gm_mesh *mesh, gm_mesh_axis on, gm_cut cut) { return cut.edges[mesh->sizes[on]]; }
/* This rank's part of an axis of that extent, under a cut that splits it. */
gm_range gm_own_range(const gm_mesh *mesh, gm_mesh_axis on, gm_cut cut, int64_t extent);

bool gm_same_cut(gm_cut a, gm_cut b);
bool gm_same_placement(const gm_placement *a, const gm_placement *b);

#include "core/partition/move.h"

#include "core/ops/axes/op.h"
#include "core/ops/elementwise/op.h"
#include "core/ops/exchange/op.h"
#include "core/ops/regroup/op.h"
#include "core/parallel/links.h"

gm_type gm_local_type(const gm_mesh *mesh, const gm_type *whole, const gm_placement *placement) {
    gm_type type = *whole;
    for (gm_mesh_axis on = 0; on < GM_MESH_AXES; on++) {
        gm_cut cut = placement->on[on];
        if (cut.kind == GM_SPLIT)
            type.axes[cut.axis].size = gm_own_range(mesh, on, cut, type.axes[cut.axis].size).count;
    }
    return type;
}

/* A split survives on an axis that has as many elements before it, and that the pieces divide. */
gm_placement gm_reshape_placement(const gm_mesh *mesh, gm_placement placement, const gm_type *from, const gm_type *to) {
    for (gm_mesh_axis on = 0; on < GM_MESH_AXES; on++) {
        gm_cut cut = placement.on[on];
        if (cut.kind != GM_SPLIT) continue;
        placement.on[on] = (gm_cut){0};
        int64_t before = gm_around_axis(from, cut.axis).outer;
        for (cut.axis = 0; cut.axis < to->rank; cut.axis++) {
            gm_around n = gm_around_axis(to, cut.axis);
            if (n.outer == before && n.along % gm_pieces(mesh, on, cut) == 0) placement.on[on] = cut;
        }
    }
    return placement;
}

/* One step, along one axis of the mesh. */
typedef struct {
    gm_graph *g;
    const gm_mesh *mesh;
    const gm_type *whole;
    gm_mesh_axis on;
    gm_cut from, to;
    int64_t nominal_bytes;
} step;

/* Starts from the local type that x has: a list of sparse rows may be shorter than its whole. */
static gm_type result_of(const step *s, gm_val x) {
    gm_type type = gm_type_of(s->g, x);
    if (s->from.kind == GM_SPLIT) type.axes[s->from.axis].size = s->whole->axes[s->from.axis].size;
    gm_placement placement = {0};
    placement.on[s->on] = s->to;
    return gm_local_type(s->mesh, &type, &placement);
}

/* All the parts of a tensor that is whole along the cut's axis. */
static gm_regroup_attrs parts_of(const step *s, const gm_type *tensor, gm_cut cut) {
    int64_t rows = gm_around_axis(tensor, cut.axis).outer, row_bytes = gm_bytes(tensor) / rows;
    return (gm_regroup_attrs){.result = *tensor,
                              .rows = rows,
                              .row_bytes = row_bytes,
                              .parts = s->mesh->sizes[s->on],
                              .edges = cut.edges,
                              .unit = row_bytes / gm_pieces(s->mesh, s->on, cut)};
}

static gm_val regroup(const step *s, gm_val x, gm_cut cut, bool joins) {
    gm_type type = gm_type_of(s->g, x);
    gm_regroup_attrs attrs = parts_of(s, &type, cut);
    attrs.joins = joins;
    return attrs.rows == 1 ? x : gm_emit(s->g, &gm_op_regroup, GM_IN(x), &attrs).out[0];
}

static gm_val take_own_part(const step *s, gm_val x) {
    gm_type type = gm_type_of(s->g, x);
    gm_regroup_attrs attrs = parts_of(s, &type, s->to);
    attrs.result = result_of(s, x);
    attrs.edges += s->mesh->at[s->on];
    attrs.parts = 1;
    return gm_emit(s->g, &gm_op_regroup, GM_IN(x), &attrs).out[0];
}

/* NULL unless the cut is a split. */
static const int64_t *element_edges(const step *s, const gm_type *tensor, gm_cut cut) {
    int ranks = s->mesh->sizes[s->on];
    int64_t *edges = cut.kind == GM_SPLIT ? gm_graph_alloc(s->g, (size_t)ranks + 1, sizeof *edges) : NULL;
    int64_t unit = edges ? gm_elements(tensor) / gm_pieces(s->mesh, s->on, cut) : 0;
    for (int i = 0; edges && i <= ranks; i++) edges[i] = cut.edges[i] * unit;
    return edges;
}

static gm_val exchange(const step *s, gm_val x, gm_collective collective) {
    gm_type type = gm_type_of(s->g, x), result = result_of(s, x);
    gm_transfer transfer = {.collective = collective,
                            .axis = s->on,
                            .count = gm_elements(&type),
                            .from_edges = element_edges(s, &type, s->to),
                            .to_edges = element_edges(s, &result, s->from)};
    if (s->to.kind == GM_SPLIT) x = regroup(s, x, s->to, false);
    x = gm_exchange(s->g, x, &transfer, result, s->nominal_bytes);
    return s->from.kind == GM_SPLIT && x.id ? regroup(s, x, s->from, true) : x;
}

/* In the order of preference: what makes the tensor smaller comes before what makes it larger. */
typedef enum { SLICE, REDUCE_SCATTER, ALL_REDUCE, ALL_TO_ALL, TO_TERMS, GATHER, GATHER_FOR_NOW, WAIT } move;

/* A tensor's axis is split over one axis of the mesh at most, so `other` may stand in the way. */
static move next_move(gm_cut from, gm_cut to, gm_cut other) {
    if (gm_same_cut(from, to)) return WAIT;
    bool can_split = to.kind == GM_SPLIT && !(other.kind == GM_SPLIT && other.axis == to.axis);
    if (from.kind == GM_WHOLE) return can_split ? SLICE : to.kind == GM_TERMS ? TO_TERMS : WAIT;
    if (from.kind == GM_TERMS) return can_split ? REDUCE_SCATTER : to.kind == GM_WHOLE ? ALL_REDUCE : WAIT;
    if (can_split && from.axis != to.axis) return ALL_TO_ALL;
    return to.kind == GM_SPLIT ? GATHER_FOR_NOW : GATHER;
}

static gm_val make_move(const step *s, gm_val x, move how) {
    switch (how) {
    case SLICE: return take_own_part(s, x);
    case REDUCE_SCATTER: return exchange(s, x, GM_REDUCE_SCATTER);
    case ALL_REDUCE: return exchange(s, x, GM_ALL_REDUCE);
    case ALL_TO_ALL: return exchange(s, x, GM_ALL_TO_ALL);
    /* The other ranks multiply by zero, and do not start from zeros, or they would drop the collectives that make x. */
    case TO_TERMS: return gm_map(s->g, x, (gm_map_attrs){GM_MAP_AFFINE, s->mesh->at[s->on] == 0, 0});
    default: return exchange(s, x, GM_ALL_GATHER);
    }
}

gm_val gm_move(gm_graph *g, const gm_type *whole, gm_holding from, const gm_placement *to) {
    gm_cut *now = from.placement.on;
    while (g->status == GM_OK && !gm_same_placement(&from.placement, to)) {
        move on_data = next_move(now[GM_MESH_DATA], to->on[GM_MESH_DATA], now[GM_MESH_MODEL]);
        move on_model = next_move(now[GM_MESH_MODEL], to->on[GM_MESH_MODEL], now[GM_MESH_DATA]);
        move how = GM_MIN(on_data, on_model);
        gm_mesh_axis on = how == on_data ? GM_MESH_DATA : GM_MESH_MODEL;
        step s = {g, g->variables->cutter.mesh, whole, on, now[on], to->on[on], gm_bytes(whole)};
        if (how >= GATHER) s.to = (gm_cut){0};
        if (now[!on].kind == GM_SPLIT) s.nominal_bytes /= s.mesh->sizes[!on];
        from.local = make_move(&s, from.local, how);
        now[on] = s.to;
    }
    return from.local;
}

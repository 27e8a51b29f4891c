#include "core/partition/holdings.h"

#include <limits.h>

typedef struct copy {
    gm_holding holding;
    int era; /* The last in which it is used. */
    struct copy *next;
} copy;

typedef struct gm_held {
    gm_holding source;
    copy *copies;
} held;

static const gm_mesh *mesh_of(const gm_holdings *h) { return h->g->variables->cutter.mesh; }

/* NULL when memory runs out. Valid until the next call. */
static held *entry(gm_holdings *h, gm_val x) {
    gm_graph *g = h->g;
    gm_val storage = gm_storage(g, x);
    while (h->by_storage.count <= (size_t)storage.id) {
        if (GM_PUSH(&g->pool, &h->by_storage, (held){0})) continue;
        gm_graph_out_of_memory(g);
        return NULL;
    }
    held *e = &h->by_storage.items[storage.id];
    gm_variable *variable = g->values.items[storage.id].variable;
    if (variable && !e->source.local.id) {
        gm_val local = gm_new_value(g, (gm_val_info){.type = variable->tensor.part, .variable = variable});
        e->source = (gm_holding){local, variable->placement};
        variable->in_use = true;
    }
    return e;
}

void gm_hold(gm_holdings *h, gm_val x, gm_holding holding) {
    held *e = entry(h, x);
    if (e) e->source = holding;
}

void gm_forget_copies_of(gm_holdings *h, gm_val x) {
    held *e = entry(h, x);
    if (!e) return;
    e->copies = NULL;
    if (!h->g->values.items[e->source.local.id].variable) e->source.local = GM_ABSENT;
}

gm_placement gm_placement_of(gm_holdings *h, gm_val x) {
    const held *e = x.id ? entry(h, x) : NULL;
    if (!e) return (gm_placement){0};
    gm_type stored = gm_type_of(h->g, gm_storage(h->g, x)), seen = gm_type_of(h->g, x);
    return gm_reshape_placement(mesh_of(h), e->source.placement, &stored, &seen);
}

static bool sums_terms(const gm_placement *from, const gm_placement *to) {
    for (gm_mesh_axis on = 0; on < GM_MESH_AXES; on++)
        if (from->on[on].kind == GM_TERMS && to->on[on].kind != GM_TERMS) return true;
    return false;
}

/* Such a copy is no larger than its source, so making it again would save no memory. */
static bool only_trades_parts(const gm_placement *from, const gm_placement *to) {
    for (gm_mesh_axis on = 0; on < GM_MESH_AXES; on++)
        if (from->on[on].kind != to->on[on].kind) return false;
    return true;
}

static gm_val fetch_storage(gm_holdings *h, gm_val storage, const gm_placement *placement) {
    held *e = entry(h, storage);
    if (!e) return GM_ABSENT;
    if (gm_same_placement(&e->source.placement, placement)) return e->source.local;
    for (const copy *c = e->copies; c; c = c->next)
        if (c->era >= h->era && gm_same_placement(&c->holding.placement, placement)) return c->holding.local;

    gm_type whole = gm_type_of(h->g, storage);
    gm_holding made = {gm_move(h->g, &whole, e->source, placement), *placement};
    if (sums_terms(&e->source.placement, placement)) {
        e->source = made; /* So that they are never summed twice. */
        return made.local;
    }
    copy *kept = gm_graph_alloc(h->g, 1, sizeof *kept);
    if (!kept) return GM_ABSENT;
    *kept = (copy){made, only_trades_parts(&e->source.placement, placement) ? INT_MAX : h->era, e->copies};
    e->copies = kept;
    return made.local;
}

gm_val gm_fetch(gm_holdings *h, gm_val x, const gm_placement *placement) {
    gm_graph *g = h->g;
    gm_val storage = gm_storage(g, x);
    if (!x.id || g->status != GM_OK) return GM_ABSENT;
    if (storage.id == x.id) return fetch_storage(h, x, placement);

    gm_type stored = gm_type_of(g, storage), seen = gm_type_of(g, x);
    gm_placement of_storage = gm_reshape_placement(mesh_of(h), *placement, &seen, &stored);
    gm_holding view = {.placement = gm_reshape_placement(mesh_of(h), of_storage, &stored, &seen)};
    view.local =
        gm_reshape(g, fetch_storage(h, storage, &of_storage), gm_local_type(mesh_of(h), &seen, &view.placement));
    return gm_move(g, &seen, view, placement);
}

#include "core/graph/plan.h"

#include "core/graph/device.h"
#include "core/graph/recompute.h"

/* Each value's last reader, as the index of a node plus one. */
enum { UNREAD = 0, FOR_EVER = INT32_MAX };

typedef struct {
    gm_plan *plan;
    gm_graph *g;
    int32_t *last_read; /* By the id of a value's storage. */
    gm_arena arena;
    bool reuse;
} planner;

static void find_lifetimes(planner *p) {
    const gm_graph *g = p->g;
    for (size_t i = 0; i < g->results.count; i++) p->last_read[gm_storage(g, g->results.items[i].value).id] = FOR_EVER;
    for (size_t n = g->nodes.count; n > 0; n--) {
        const gm_node *node = &g->nodes.items[n - 1];
        if (!node->op) continue;
        for (int i = 0; i < node->op->inputs; i++) {
            int32_t *last = &p->last_read[gm_storage(g, node->in[i]).id];
            if (*last == UNREAD) *last = (int32_t)n;
        }
    }
}

static gm_arena_place take(planner *p, int64_t bytes) {
    if (bytes == 0) return (gm_arena_place){0};
    if (bytes > INT64_MAX / 4 || p->arena.size > INT64_MAX / 4) {
        gm_graph_fail(p->g, GM_E_MEMORY, "the model is too large for memory: it needs more than 2 EiB");
        return (gm_arena_place){0};
    }
    /* Unshared values stand apart, so that an overrun lands where a test can see it. */
    int64_t alignment = p->g->variables->device->alignment;
    return gm_arena_take(&p->arena, GM_ROUND_UP(bytes, alignment) + (p->reuse ? 0 : alignment));
}

static void give_back(planner *p, gm_arena_place span) {
    if (p->reuse && !gm_arena_give_back(&p->arena, span)) gm_graph_out_of_memory(p->g);
}

static bool ends_at(const planner *p, gm_val storage, int32_t when) {
    return storage.id && !p->g->values.items[storage.id].variable && p->last_read[storage.id] == when;
}

/* An input whose memory the first output can take: it ends here, and the node reads it in no other role. */
static gm_val find_overwritable(const planner *p, const gm_node *node, int32_t when) {
    for (int i = 0; p->reuse && i < node->op->inputs; i++) {
        gm_val storage = gm_storage(p->g, node->in[i]);
        bool fits = ends_at(p, storage, when) && (node->op->overwrites & GM_BIT(i));
        for (int other = 0; fits && other < node->op->inputs; other++)
            fits = gm_storage(p->g, node->in[other]).id != storage.id || (node->op->overwrites & GM_BIT(other));
        if (fits) return storage;
    }
    return GM_ABSENT;
}

static void place_outputs(planner *p, const gm_node *node, int32_t when, gm_call *call) {
    for (int i = 0; i < node->op->outputs; i++) {
        int32_t id = node->out[i].id;
        if (p->last_read[id] == UNREAD && (node->op->optional_outputs & ~node->wanted_outputs & GM_BIT(i))) {
            call->out[i].type = NULL;
            continue;
        }
        if (p->last_read[id] == UNREAD) p->last_read[id] = when;
        gm_val taken = i == 0 ? find_overwritable(p, node, when) : GM_ABSENT;
        p->plan->places[id] = taken.id ? p->plan->places[taken.id] : take(p, gm_bytes(call->out[i].type));
        if (taken.id) p->last_read[taken.id] = FOR_EVER; /* The output will give it back. */
    }
}

static void release_ended(planner *p, const gm_val *values, int count, int32_t when) {
    for (int i = 0; i < count; i++) {
        gm_val storage = gm_storage(p->g, values[i]);
        if (!ends_at(p, storage, when)) continue;
        give_back(p, p->plan->places[storage.id]);
        p->last_read[storage.id] = FOR_EVER; /* Once, though the node may read it twice. */
    }
}

static void plan_node(planner *p, const gm_node *node, int32_t when) {
    gm_plan *plan = p->plan;
    size_t index = plan->count++;
    gm_call *call = &plan->calls[index];
    *call = gm_call_of(p->g, node);
    gm_device *device = call->device = p->g->variables->device;
    call->threads = device->threads;
    plan->nodes[index] = node;
    place_outputs(p, node, when, call);
    if (node->op->flops) plan->flops += node->op->flops(call);
    int64_t scratch = 0;
    if (p->g->status == GM_OK) p->g->status = device->scratch(call, &scratch, &p->g->error);
    plan->scratch[index] = take(p, scratch);
    give_back(p, plan->scratch[index]);
    release_ended(p, node->in, node->op->inputs, when);
    release_ended(p, node->out, node->op->outputs, when);
}

void gm_plan_graph(gm_plan *plan, gm_graph *g, bool reuse) {
    gm_fuse(g, GM_ABSENT);
    gm_drop_dead_nodes(g);
    gm_recompute(g);
    *plan = (gm_plan){.graph = g,
                      .calls = gm_graph_alloc(g, g->nodes.count, sizeof *plan->calls),
                      .nodes = gm_graph_alloc(g, g->nodes.count, sizeof *plan->nodes),
                      .scratch = gm_graph_alloc(g, g->nodes.count, sizeof *plan->scratch),
                      .places = gm_graph_alloc(g, g->values.count, sizeof *plan->places)};
    planner p = {.plan = plan, .g = g, .arena.pool = &g->pool, .reuse = reuse};
    p.last_read = gm_graph_alloc(g, g->values.count, sizeof *p.last_read);
    if (g->status != GM_OK) return;

    find_lifetimes(&p);
    for (size_t i = 0; i < g->inputs.count; i++) {
        int32_t id = g->inputs.items[i].id;
        plan->places[id] = take(&p, gm_bytes(&g->values.items[id].type));
    }
    for (size_t n = 0; n < g->nodes.count; n++)
        if (g->nodes.items[n].op) plan_node(&p, &g->nodes.items[n], (int32_t)n + 1);
    plan->arena_bytes = p.arena.size;
}

void *gm_plan_address(const gm_plan *plan, char *arena, gm_val x) {
    const gm_val_info *info = &plan->graph->values.items[x.id];
    return info->variable ? info->variable->tensor.data : arena + plan->places[info->storage.id].offset;
}

void gm_plan_bind(gm_plan *plan, char *arena) {
    for (size_t n = 0; n < plan->count; n++) {
        gm_call *call = &plan->calls[n];
        const gm_node *node = plan->nodes[n];
        for (int i = 0; i < call->op->inputs; i++)
            if (call->in[i].type) call->in[i].data = gm_plan_address(plan, arena, node->in[i]);
        for (int i = 0; i < call->op->outputs; i++)
            if (call->out[i].type) call->out[i].data = gm_plan_address(plan, arena, node->out[i]);
        call->scratch = plan->scratch[n].size ? arena + plan->scratch[n].offset : NULL;
    }
}

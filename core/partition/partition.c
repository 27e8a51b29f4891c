#include "core/partition/partition.h"

#include <string.h>

#include "core/partition/choice.h"
#include "core/partition/holdings.h"
#include "core/partition/schedule.h"

static const gm_mesh *mesh_of(const gm_graph *g) { return g->variables->cutter.mesh; }

/* A buffer that only adds up terms keeps each rank's own, so that they are summed once, when it is read. */
static void let_buffer_hold_terms(gm_holdings *h, const gm_node *node) {
    gm_variable *buffer = node->op->updates == GM_BIT(0) ? h->g->values.items[node->in[0].id].variable : NULL;
    if (!buffer || buffer->role != GM_ROLE_BUFFER || buffer->in_use || node->op->linear != (GM_BIT(0) | GM_BIT(1)))
        return;
    gm_placement added = gm_placement_of(h, node->in[1]);
    for (gm_mesh_axis on = 0; on < GM_MESH_AXES; on++)
        if (added.on[on].kind == GM_TERMS && buffer->placement.on[on].kind == GM_WHOLE)
            buffer->placement.on[on] = added.on[on];
}

static gm_val fetch_input(gm_holdings *h, const gm_node *node, const gm_choice *choice, int input) {
    gm_graph *g = h->g;
    gm_placement placement = gm_operand_placement(choice, input);
    gm_val local = gm_fetch(h, node->in[input], &placement);
    if (local.id && (node->op->updates & GM_BIT(input)) && !g->values.items[local.id].variable)
        gm_graph_fail(g, GM_E_SHAPE, "%s cannot change '%s' as the mesh's rules split it", node->op->name,
                      g->values.items[node->in[input].id].variable->name);
    return local;
}

static void note_part(gm_parts *parts, const gm_mesh *mesh, gm_mesh_axis on, gm_cut cut) {
    if (cut.kind != GM_SPLIT || cut.axis >= GM_LETTERS) return;
    int64_t whole = parts->letters[cut.axis].whole;
    gm_range own = gm_own_range(mesh, on, cut, whole);
    parts->letters[cut.axis] = (gm_part){own.first, own.count, whole, on, mesh->sizes[on]};
    parts->edges[cut.axis] = cut.edges;
}

static gm_node localize(gm_graph *g, gm_node node, const gm_choice *choice) {
    if (!node.op->localize) return gm_emit(g, node.op, node.in, node.attrs);
    gm_type out[GM_MAX_OUTPUTS];
    gm_parts parts = {.out = out};
    for (int i = 0; i < GM_MAX_OUTPUTS; i++) {
        gm_placement placement = gm_operand_placement(choice, GM_MAX_INPUTS + i);
        out[i] = gm_local_type(mesh_of(g), &choice->labels.types[GM_MAX_INPUTS + i], &placement);
    }
    for (int letter = 0; letter < GM_LETTERS; letter++) {
        int64_t whole = choice->labels.first[letter].size;
        if (whole) parts.letters[letter] = (gm_part){0, whole, whole, GM_NO_MESH_AXIS, 1};
    }
    for (gm_mesh_axis on = 0; on < GM_MESH_AXES; on++) {
        note_part(&parts, mesh_of(g), on, choice->cuts[on]);
        note_part(&parts, mesh_of(g), on, choice->crossing[on]);
    }
    if (node.attrs && !(node.attrs = gm_pool_copy(&g->pool, node.attrs, node.op->attrs_size)))
        gm_graph_out_of_memory(g);
    return g->status == GM_OK ? node.op->localize(g, node, &parts) : node;
}

static void split_node(gm_holdings *h, const gm_node *node);

/* The separate nodes are traced with whole shapes, taken off the graph again, and split like any others. */
static bool split_unfused(gm_holdings *h, const gm_node *node, const gm_choice *choice) {
    gm_graph *g = h->g;
    gm_placement result = gm_operand_placement(choice, GM_MAX_INPUTS);
    if (result.on[GM_MESH_DATA].kind != GM_TERMS && result.on[GM_MESH_MODEL].kind != GM_TERMS) return false;
    size_t first = g->nodes.count;
    gm_val out[GM_MAX_OUTPUTS] = {{0}};
    if (!node->op->unfuse || !node->op->unfuse(g, node, out)) return false;
    size_t count = g->nodes.count - first;
    const gm_node *separate = gm_pool_copy(&g->pool, g->nodes.items + first, count * sizeof *separate);
    if (!separate) gm_graph_out_of_memory(g);
    g->nodes.count = first;
    for (size_t n = 0; separate && n < count; n++) split_node(h, &separate[n]);
    for (int i = 0; i < node->op->outputs && g->status == GM_OK; i++) {
        gm_placement placement = gm_placement_of(h, out[i]);
        if (out[i].id) gm_hold(h, node->out[i], (gm_holding){gm_fetch(h, out[i], &placement), placement});
    }
    return true;
}

static void split_node(gm_holdings *h, const gm_node *node) {
    gm_graph *g = h->g;
    const gm_op *op = node->op;
    if (!op || g->status != GM_OK) return;
    g->scopes.items[g->scopes.count - 1] = node->scope;
    g->mark = node->mark;
    let_buffer_hold_terms(h, node);
    gm_placement inputs[GM_MAX_INPUTS];
    for (int i = 0; i < op->inputs; i++) {
        if (node->in[i].id && (op->updates & GM_BIT(i))) gm_forget_copies_of(h, node->in[i]);
        inputs[i] = gm_placement_of(h, node->in[i]);
    }
    gm_choice choice;
    gm_choose(g, node, inputs, &choice);
    if (g->status != GM_OK || split_unfused(h, node, &choice)) return;

    gm_node local = *node;
    for (int i = 0; i < op->inputs; i++) local.in[i] = fetch_input(h, node, &choice, i);
    local = localize(g, local, &choice);
    for (int i = 0; i < op->outputs; i++)
        gm_hold(h, node->out[i], (gm_holding){local.out[i], gm_operand_placement(&choice, GM_MAX_INPUTS + i)});
}

/* As gm_own_examples has it. */
static gm_val split_input(gm_holdings *h, gm_val x) {
    gm_graph *g = h->g;
    gm_type type = gm_type_of(g, x);
    gm_holding holding = {0};
    gm_mesh_axis on = gm_batch_axis(mesh_of(g));
    if (type.rank && strcmp(type.axes[0].name, "batch") == 0 && on != GM_NO_MESH_AXIS) {
        const int64_t *edges = gm_edges_for(&g->variables->cutter, on, "batch", type.axes[0].size);
        if (edges) holding.placement.on[on] = (gm_cut){GM_SPLIT, 0, edges};
    }
    holding.local = gm_new_value(g, (gm_val_info){.type = gm_local_type(mesh_of(g), &type, &holding.placement)});
    gm_hold(h, x, holding);
    return holding.local;
}

void gm_partition(gm_graph *g) {
    gm_drop_dead_nodes(g);
    if (g->status != GM_OK) return;
    const gm_node *traced = g->nodes.items;
    size_t count = g->nodes.count;
    memset(&g->nodes, 0, sizeof g->nodes);

    gm_holdings h = {.g = g};
    for (size_t i = 0; i < g->inputs.count; i++) g->inputs.items[i] = split_input(&h, g->inputs.items[i]);
    for (size_t n = 0; n < count; n++) {
        /* The backward pass gathers again what is split to save memory. */
        if (traced[n].op && traced[n].mark.phase != GM_PHASE_FORWARD && g->mark.phase == GM_PHASE_FORWARD)
            gm_forget_copies(&h);
        split_node(&h, &traced[n]);
    }
    g->scopes.items[g->scopes.count - 1] = "";
    for (size_t i = 0; i < g->results.count; i++)
        g->results.items[i].value = gm_fetch(&h, g->results.items[i].value, &(gm_placement){0});
    if (g->variables->cutter.out_of_memory) gm_graph_out_of_memory(g);
    gm_drop_dead_nodes(g);
    gm_schedule_exchanges(g);
}

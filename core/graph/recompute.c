#include "core/graph/recompute.h"

#include "core/graph/record.h"

int32_t gm_begin_recomputed(gm_graph *g) {
    int32_t outer = g->mark.stretch;
    g->mark.stretch = ++g->stretches;
    return outer;
}

void gm_end_recomputed(gm_graph *g, int32_t outer) { g->mark.stretch = outer; }

typedef struct {
    int32_t stretch;   /* That made it, and is alone in reading it in the forward pass; 0: it is kept. */
    bool read;         /* By a result, or by a node. */
    size_t changed_at; /* The last node so far to update it, plus one. */
    gm_val copy;
} fate;

typedef struct {
    size_t first, end; /* Its nodes are among these. */
    bool copied;
} stretch;

typedef struct {
    gm_graph *g;
    gm_node *nodes; /* As they were. */
    size_t count;
    fate *fates; /* By the id of a value's storage. */
    stretch *stretches;
} pass;

static fate *fate_of(const pass *p, gm_val x) { return &p->fates[gm_storage(p->g, x).id]; }

/* Sums over ranks are kept. What was only gathered is gathered again, or weights that are split to save memory would
 * stay whole for the length of a step. */
static bool is_repeatable(const gm_node *node) {
    return node->op && node->mark.stretch && !node->op->updates && !node->pinned;
}

/* A kernel may round otherwise when it has fewer outputs to make, so the node and its copy both make all that are read.
 */
static void find_reads(pass *p) {
    for (size_t i = 0; i < p->g->results.count; i++) fate_of(p, p->g->results.items[i].value)->read = true;
    for (size_t n = p->count; n > 0; n--) {
        gm_node *node = &p->nodes[n - 1];
        if (!node->op) continue;
        for (int i = 0; i < node->op->outputs; i++)
            if (fate_of(p, node->out[i])->read) node->wanted_outputs |= GM_BIT(i);
        for (int i = 0; i < node->op->inputs; i++) fate_of(p, node->in[i])->read = true;
    }
}

static void find_stretches(pass *p) {
    for (size_t n = 0; n < p->count; n++) {
        const gm_node *node = &p->nodes[n];
        if (!node->op || node->mark.phase != GM_PHASE_FORWARD) continue;
        for (int i = 0; i < node->op->inputs; i++)
            if (fate_of(p, node->in[i])->stretch != node->mark.stretch) fate_of(p, node->in[i])->stretch = 0;
        if (!is_repeatable(node)) continue;
        for (int i = 0; i < node->op->outputs; i++) fate_of(p, node->out[i])->stretch = node->mark.stretch;
        stretch *s = &p->stretches[node->mark.stretch];
        if (!s->end) s->first = n;
        s->end = n + 1;
    }
}

static void append(pass *p, gm_node node) {
    if (!GM_PUSH(&p->g->pool, &p->g->nodes, node)) gm_graph_out_of_memory(p->g);
}

static void read_copies(pass *p, gm_node *node) {
    for (int i = 0; i < node->op->inputs; i++) {
        gm_val copy = fate_of(p, node->in[i])->copy;
        if (copy.id) node->in[i] = gm_reshape(p->g, copy, gm_type_of(p->g, node->in[i]));
    }
}

static bool has_changed_input(const pass *p, size_t n) {
    for (int i = 0; i < p->nodes[n].op->inputs; i++)
        if (fate_of(p, p->nodes[n].in[i])->changed_at > n) return true;
    return false;
}

static void copy_stretch(pass *p, int32_t number) {
    stretch *s = &p->stretches[number];
    if (!number || s->copied) return;
    s->copied = true;
    for (size_t n = s->first; n < s->end; n++) {
        gm_node node = p->nodes[n];
        if (!is_repeatable(&node) || node.mark.stretch != number || has_changed_input(p, n)) continue;
        node.mark.phase = GM_PHASE_RECOMPUTE;
        read_copies(p, &node);
        for (int i = 0; i < node.op->outputs; i++) {
            fate *original = fate_of(p, node.out[i]);
            node.out[i] = gm_new_value(p->g, (gm_val_info){.type = gm_type_of(p->g, node.out[i])});
            if (original->stretch) original->copy = node.out[i];
        }
        append(p, node);
    }
}

void gm_recompute(gm_graph *g) {
    if (!g->stretches) return;
    pass p = {g, g->nodes.items, g->nodes.count, gm_graph_alloc(g, g->values.count, sizeof *p.fates),
              gm_graph_alloc(g, (size_t)g->stretches + 1, sizeof *p.stretches)};
    if (g->status != GM_OK) return;
    find_reads(&p);
    find_stretches(&p);
    g->nodes.items = NULL;
    g->nodes.count = g->nodes.capacity = 0;
    for (size_t n = 0; n < p.count && g->status == GM_OK; n++) {
        gm_node node = p.nodes[n];
        if (!node.op) continue;
        for (int i = 0; i < node.op->inputs; i++)
            if (node.in[i].id && (node.op->updates & GM_BIT(i))) fate_of(&p, node.in[i])->changed_at = n + 1;
        if (node.mark.phase == GM_PHASE_BACKWARD && !node.pinned) {
            for (int i = 0; i < node.op->inputs; i++) copy_stretch(&p, fate_of(&p, node.in[i])->stretch);
            read_copies(&p, &node);
        }
        append(&p, node);
    }
    gm_drop_dead_nodes(g);
}

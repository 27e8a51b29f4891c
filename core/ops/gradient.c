#include "core/ops/gradient.h"

#include <string.h>

#include "core/graph/record.h"
#include "core/ops/arithmetic/op.h"
#include "core/ops/embedding/op.h"

/* By the id of a value's storage, for the values of the forward pass. */
struct gm_tape {
    gm_graph *g;
    bool *needed; /* It depends on a source. */
    gm_gradient *sums;
};

gm_graph *gm_tape_graph(const gm_tape *tape) { return tape->g; }

static gm_val shaped_like(gm_graph *g, gm_val x, gm_val model) {
    gm_type have = gm_type_of(g, x), want = gm_type_of(g, model);
    want.dtype = GM_F32; /* Also for the gradient of a rounded value. */
    bool same = gm_type_equal(&have, &want);
    /* Names too, as they decide how a mesh splits it. */
    for (int i = 0; same && i < want.rank; i++) same = strcmp(have.axes[i].name, want.axes[i].name) == 0;
    return !x.id || same ? x : gm_reshape(g, x, want);
}

gm_val gm_make_dense(gm_graph *g, gm_val x, gm_gradient gradient) {
    return gradient.rows.id ? gm_scatter_rows(g, gm_type_of(g, x), gradient) : gradient.values;
}

gm_val gm_grad_of(gm_tape *tape, gm_val y) {
    gm_val storage = gm_storage(tape->g, y);
    return shaped_like(tape->g, gm_make_dense(tape->g, storage, tape->sums[storage.id]), y);
}

void gm_add_grad(gm_tape *tape, gm_val x, gm_val part) {
    gm_val storage = gm_storage(tape->g, x);
    if (!tape->needed[storage.id]) return;
    gm_val earlier = gm_grad_of(tape, storage);
    part = shaped_like(tape->g, part, storage);
    tape->sums[storage.id] = (gm_gradient){.values = earlier.id ? gm_add(tape->g, earlier, part) : part};
}

void gm_add_sparse_grad(gm_tape *tape, gm_val x, gm_gradient part) {
    /* Row numbers mean nothing through a reshape, and a sum of parts is dense. */
    if (gm_storage(tape->g, x).id != x.id || tape->sums[x.id].values.id) {
        gm_add_grad(tape, x, gm_make_dense(tape->g, x, part));
    } else if (tape->needed[x.id]) {
        tape->sums[x.id] = part;
    }
}

static void mark_needed(gm_tape *tape) {
    const gm_graph *g = tape->g;
    for (size_t n = 0; n < g->nodes.count; n++) {
        const gm_node *node = &g->nodes.items[n];
        if (!node->op || !node->op->outputs || gm_type_of(g, node->out[0]).dtype == GM_I32) continue;
        for (int i = 0; i < node->op->inputs; i++)
            tape->needed[node->out[0].id] |= tape->needed[gm_storage(g, node->in[i]).id];
    }
}

void gm_backward(gm_graph *g, gm_val loss, const gm_val *sources, size_t count, gm_gradient *gradients) {
    for (size_t i = 0; i < count; i++) gradients[i] = (gm_gradient){0};
    gm_type type = gm_type_of(g, loss);
    if (!loss.id || !gm_type_equal(&type, &GM_SCALAR(GM_F32)))
        gm_graph_fail(g, GM_E_SHAPE, "the loss is %s, but should be one number", gm_show_type(&type).text);
    gm_fuse(g, loss);
    gm_tape tape = {g, gm_graph_alloc(g, g->values.count, sizeof *tape.needed),
                    gm_graph_alloc(g, g->values.count, sizeof *tape.sums)};
    if (g->status != GM_OK) return;

    for (size_t i = 0; i < count; i++) tape.needed[sources[i].id] = true;
    mark_needed(&tape);
    size_t forward_nodes = g->nodes.count;
    const char *scope = g->scopes.items[g->scopes.count - 1];
    g->mark = (gm_mark){.phase = GM_PHASE_BACKWARD};
    gm_add_grad(&tape, loss, gm_fill(g, type, 1));
    for (size_t n = forward_nodes; n > 0 && g->status == GM_OK; n--) {
        gm_node node = g->nodes.items[n - 1]; /* A copy, as the list grows. */
        if (!node.op || !node.op->outputs || !tape.sums[node.out[0].id].values.id) continue;
        if (node.op->grad) {
            g->scopes.items[g->scopes.count - 1] = node.scope;
            node.op->grad(&tape, &node);
        } else {
            gm_graph_fail(g, GM_E_SHAPE, "the loss depends on %s, which has no gradient", node.op->name);
        }
    }
    g->scopes.items[g->scopes.count - 1] = scope;
    g->mark.phase = GM_PHASE_UPDATE;
    for (size_t i = 0; i < count; i++) gradients[i] = tape.sums[sources[i].id];
}

#include "core/graph/record.h"

void gm_drop_dead_nodes(gm_graph *g) {
    bool *read = gm_graph_alloc(g, g->values.count, sizeof *read);
    if (g->status != GM_OK) return;
    for (size_t i = 0; i < g->results.count; i++) read[gm_storage(g, g->results.items[i].value).id] = true;
    for (size_t n = g->nodes.count; n > 0; n--) {
        gm_node *node = &g->nodes.items[n - 1];
        bool live = node->op && node->op->updates;
        for (int i = 0; node->op && i < node->op->outputs; i++) live |= read[node->out[i].id];
        if (!live) node->op = NULL;
        for (int i = 0; live && i < node->op->inputs; i++) read[gm_storage(g, node->in[i]).id] = true;
    }
}

#include "core/graph/traffic.h"

#include <math.h>

/* The size of its largest input of integers; 0 if it has none. */
static int64_t ids_of(const gm_call *call) {
    int64_t ids = 0;
    for (int i = 0; i < call->op->inputs; i++)
        if (call->in[i].type && call->in[i].type->dtype == GM_I32) ids = GM_MAX(ids, gm_elements(call->in[i].type));
    return ids;
}

static double moved_by(const gm_graph *g, const gm_node *node, const gm_call *call) {
    double bytes = 0, ids = (double)ids_of(call);
    for (int i = 0; i < call->op->inputs; i++) {
        const gm_type *type = call->in[i].type;
        if (!type) continue;
        bool is_table = ids > 0 && type->rank == 2 && g->values.items[node->in[i].id].variable;
        double share = is_table ? fmin(1, ids / (double)type->axes[0].size) : 1;
        bytes += round((double)gm_bytes(type) * share) * (call->op->updates & GM_BIT(i) ? 2 : 1);
    }
    for (int i = 0; i < call->op->outputs; i++)
        if (call->out[i].type) bytes += (double)gm_bytes(call->out[i].type);
    return bytes;
}

double gm_moved_bytes(const gm_plan *plan) {
    double bytes = 0;
    for (size_t i = 0; i < plan->count; i++) bytes += moved_by(plan->graph, plan->nodes[i], &plan->calls[i]);
    return bytes;
}

#include "core/optim/optimizer.h"

#include "core/graph/record.h"

const gm_kind gm_kind_optimizer = {.name = "optimizer", .doc = "Turns gradients into updates."};

gm_val gm_optimizer_state(gm_graph *g, const char *parameter, const char *name, gm_val weight, double initial) {
    const char *path = gm_pool_format(&g->pool, "%s/%s", parameter, name);
    return gm_variable_value(g, GM_ROLE_OPTIMIZER, path, gm_type_of(g, weight), (gm_init){GM_INIT_CONSTANT, initial});
}

gm_val gm_optimizer_summary(gm_graph *g, const char *parameter, const char *name, gm_type type) {
    return gm_whole_variable_value(g, GM_ROLE_OPTIMIZER, gm_pool_format(&g->pool, "%s/%s", parameter, name), type,
                                   GM_ZEROS);
}

#include "core/train/rule_names.h"

#include "core/graph/record.h"
#include "core/parallel/mesh_config.h"
#include "core/parallel/rules.h"
#include "core/train/learner_parts.h"

static bool has_axis(const gm_graph *g, gm_nearest *nearest) {
    for (size_t id = 0; id < g->values.count; id++)
        if (gm_seek_axis(&g->values.items[id].type, nearest)) return true;
    return false;
}

static gm_status check_names(gm_pool *pool, const gm_object *rules, const gm_graph *g, const gm_listener *listener,
                             gm_error *err) {
    gm_rule_list list;
    GM_TRY(gm_list_rules(pool, rules, &list, err));
    gm_place place = rules->instance->places[gm_find_field(rules->component, list.field)];
    for (const gm_rule *rule = list.rules.items; rule < list.rules.items + list.rules.count; rule++) {
        gm_nearest nearest = {.wanted = rule->name};
        if (gm_is_standard_axis(rule->name) || has_axis(g, &nearest)) continue;
        gm_error_set(err, "no tensor of the model has an axis named '%s'%s", rule->name,
                     gm_nearest_hint(&nearest).text);
        gm_status status = gm_blame(rules, list.field, GM_E_CONFIG, err);
        if (place.line == 0) return status;
        gm_tell(listener, GM_WARNING, "%s", err->text);
    }
    return GM_OK;
}

gm_status gm_check_rule_names(const gm_object *mesh, const gm_learner *learner, const gm_listener *listener,
                              gm_error *err) {
    gm_pool pool = {0};
    const gm_mesh_config *config = mesh->self;
    gm_status status = check_names(&pool, config->rules, learner->first_trace, listener, err);
    gm_pool_free(&pool);
    return status;
}

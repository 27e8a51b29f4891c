/* Scopes, and what they name: parameters, buffers and random draws. */
#include <jansson.h>
#include <string.h>

#include "core/graph/record.h"

static const char *current_scope(const gm_graph *g) { return g->scopes.items[g->scopes.count - 1]; }

static void push_scope(gm_graph *g, const char *scope) {
    if (!scope || !GM_PUSH(&g->pool, &g->scopes, scope)) gm_graph_out_of_memory(g);
}

static const char *inner_scope(const gm_graph *g, gm_pool *pool, const char *name) {
    return gm_pool_format(pool, "%s%s%s", current_scope(g), name ? name : "", name ? "/" : "");
}

void gm_enter(gm_graph *g, const char *name) {
    if (g->status == GM_OK) push_scope(g, inner_scope(g, &g->pool, name));
}

void gm_enter_shared(gm_graph *g, const char *name, const void *owner) {
    if (g->status != GM_OK) return;
    gm_variables *variables = g->variables;
    for (size_t i = 0; i < variables->shared_scopes.count; i++) {
        if (variables->shared_scopes.items[i].owner != owner) continue;
        push_scope(g, variables->shared_scopes.items[i].scope);
        return;
    }
    gm_shared_scope first = {owner, inner_scope(g, &variables->pool, name)};
    push_scope(g, first.scope && GM_PUSH(&variables->pool, &variables->shared_scopes, first) ? first.scope : NULL);
}

void gm_leave(gm_graph *g) {
    if (g->status == GM_OK && g->scopes.count > 1) g->scopes.count--;
}

static gm_val value_of(gm_graph *g, gm_variable model, gm_type type) {
    if (!model.name) return gm_graph_out_of_memory(g);
    gm_variable *variable = NULL;
    if (g->status == GM_OK) g->status = gm_variables_declare(g->variables, model, &type, &variable, &g->error);
    if (g->status != GM_OK || !variable) return GM_ABSENT;

    /* One value for all uses, so that their gradients add up. */
    json_t *id = json_object_get(g->variable_values, variable->tensor.path);
    if (id) return (gm_val){(int32_t)json_integer_value(id)};
    gm_val x = gm_new_value(g, (gm_val_info){.type = type, .variable = variable});
    if (json_object_set_new_nocheck(g->variable_values, variable->tensor.path, json_integer(x.id)) != 0)
        return gm_graph_out_of_memory(g);
    return x;
}

gm_val gm_variable_value(gm_graph *g, gm_role role, const char *name, gm_type type, gm_init init) {
    return value_of(g, (gm_variable){.name = name, .role = role, .init = init}, type);
}

gm_val gm_whole_variable_value(gm_graph *g, gm_role role, const char *name, gm_type type, gm_init init) {
    return value_of(g, (gm_variable){.name = name, .role = role, .init = init, .stays_whole = true}, type);
}

static const char *full_name(gm_graph *g, const char *name) {
    return gm_pool_format(&g->pool, "%s%s", current_scope(g), name);
}

gm_val gm_declare(gm_graph *g, const char *name, gm_type type, gm_init init) {
    for (int i = 1; i < type.rank; i++)
        for (int earlier = 0; earlier < i; earlier++)
            if (strcmp(type.axes[earlier].name, type.axes[i].name) == 0)
                return gm_graph_fail(g, GM_E_SHAPE,
                                     "the parameter '%s%s' is %s, but a mesh needs its axes to have distinct names",
                                     current_scope(g), name, gm_show_type(&type).text);
    return gm_variable_value(g, g->pass.averaged ? GM_ROLE_AVERAGE : GM_ROLE_PARAMETER, full_name(g, name), type, init);
}

gm_val gm_declare_repeated(gm_graph *g, const char *name, gm_type type, gm_init init) {
    gm_val x = gm_declare(g, name, type, init);
    if (x.id) g->values.items[x.id].variable->repeats = type.rank > 0;
    return x;
}

gm_val gm_declare_stack(gm_graph *g, const char *name, gm_type type, gm_init init, const gm_section *sections,
                        size_t count) {
    gm_val x = gm_declare(g, name, type, init);
    gm_variable *variable = g->values.items[x.id].variable;
    for (size_t i = variable ? variable->sections.count : count; i < count; i++) {
        gm_pool *pool = &g->variables->pool;
        gm_section kept = {gm_pool_format(pool, "%s%s", current_scope(g), sections[i].name), sections[i].rows};
        if (!kept.name || !GM_PUSH(pool, &variable->sections, kept)) return gm_graph_out_of_memory(g);
    }
    return x;
}

gm_val gm_next_parameter(const gm_graph *g, gm_val after) {
    for (int32_t id = after.id + 1; (size_t)id < g->values.count; id++) {
        const gm_val_info *value = &g->values.items[id];
        if (value->variable && value->variable->role == GM_ROLE_PARAMETER && value->storage.id == id)
            return value->storage;
    }
    return GM_ABSENT;
}

gm_val gm_declare_cache(gm_graph *g, gm_type type) {
    gm_label name = gm_format("cache %d %s", ++g->caches, gm_show_type(&type).text);
    return gm_variable_value(g, GM_ROLE_BUFFER, name.text, type, GM_ZEROS);
}

gm_key gm_draw_key(gm_graph *g) {
    const char *scope = current_scope(g);
    json_int_t earlier = json_integer_value(json_object_get(g->draws, scope));
    if (json_object_set_new_nocheck(g->draws, scope, json_integer(earlier + 1)) != 0) gm_graph_out_of_memory(g);
    return gm_key_with(gm_key_named(gm_key_named(g->variables->seed, "draw/"), scope), (uint64_t)earlier);
}

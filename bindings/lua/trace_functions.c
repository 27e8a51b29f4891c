/* What language/ops.lua builds a graph with. Values travel as their ids, which users never see. Each function reads
 * its arguments first, and then holds the sandbox while C works. */
#include <lauxlib.h>

#include "bindings/lua/session.h"
#include "core/config/resolve.h"
#include "core/graph/record.h"
#include "core/optim/schedule.h"
#include "core/train/tally.h"
#include "models/layers/layer.h"
#include "models/losses/loss.h"
#include "models/named_ops.h"

enum { MOST_REFERENCES = 100000, MOST_ARGUMENTS = 16 };

static gm_session *session_of(lua_State *L) { return lua_touserdata(L, lua_upvalueindex(1)); }

static gm_graph *graph_of(lua_State *L) {
    if (session_of(L)->g) return session_of(L)->g;
    luaL_error(L, "only a layer, a loss or a model can use this op");
    __builtin_unreachable();
}

static gm_val value_at(lua_State *L, int index) { return (gm_val){(int32_t)lua_tointeger(L, index)}; }

/* If the graph has failed and no line of Lua is named yet, puts this one in front. */
static void locate(gm_session *session, gm_lua_position position) {
    gm_graph *g = session->g;
    if (g->status == GM_OK || session->located || !position.source) return;
    const char *file = session->evaluation.sources->files.items[position.source - 1].name;
    gm_error place = gm_show_place((gm_place){file, position.line});
    const char *rest = gm_after(g->error.text, place.text);
    if (!rest || *rest != ':') gm_error_prefix(&g->error, g->status, "%s", place.text);
    session->located = true;
}

/* Ends a hold. If the graph has failed, raises that. */
static int finish(lua_State *L, const gm_val *results, int count) {
    gm_graph *g = session_of(L)->g;
    if (g->status != GM_OK) locate(session_of(L), gm_sandbox_where(L));
    gm_sandbox_hold(false);
    if (g->status != GM_OK) return luaL_error(L, "%s", g->error.text);
    while (count && !results[count - 1].id) count--;
    for (int i = 0; i < count; i++) lua_pushinteger(L, results[i].id);
    return count;
}

static int finish_with(lua_State *L, gm_val result) { return finish(L, &result, 1); }

static int finish_with_sums(lua_State *L, gm_objective sums) {
    return finish(L, (gm_val[]){sums.loss, sums.count, sums.correct}, 3);
}

void gm_push_type(lua_State *L, const gm_type *type) {
    lua_newtable(L);
    gm_set_lua_string(L, "dtype", gm_dtype_name(type->dtype));
    lua_newtable(L);
    for (int i = 0; i < type->rank; i++) {
        lua_newtable(L);
        lua_pushstring(L, type->axes[i].name);
        lua_rawseti(L, -2, 1);
        lua_pushinteger(L, type->axes[i].size);
        lua_rawseti(L, -2, 2);
        lua_rawseti(L, -2, i + 1);
    }
    lua_setfield(L, -2, "axes");
    gm_set_lua_string(L, "text", gm_show_type(type).text);
}

/* Reads a checked list of axes, and starts a hold. A variable may outlive its graph, and so must the names. */
static gm_type hold_with_axes(lua_State *L, int index, gm_dtype dtype) {
    gm_graph *g = graph_of(L);
    gm_type type = {.dtype = dtype, .rank = (int)GM_MIN(lua_rawlen(L, index), GM_MAX_RANK)};
    gm_sandbox_hold(true);
    for (int i = 0; i < type.rank; i++, lua_pop(L, 3)) {
        lua_rawgeti(L, index, i + 1);
        lua_rawgeti(L, -1, 1);
        lua_rawgeti(L, -2, 2);
        const char *name = gm_pool_string(session_of(L)->evaluation.sources->pool, lua_tostring(L, -2));
        if (!name) gm_graph_out_of_memory(g);
        type.axes[i] = (gm_axis){name ? name : "", lua_tointeger(L, -1)};
    }
    return type;
}

static int trace_type_of(lua_State *L) {
    gm_type type = gm_type_of(graph_of(L), value_at(L, 1));
    gm_push_type(L, &type);
    return 1;
}

/* call(name, ids, option names, option values) */
static int trace_call(lua_State *L) {
    gm_graph *g = graph_of(L);
    gm_val operands[MOST_ARGUMENTS];
    gm_op_option options[MOST_ARGUMENTS];
    gm_op_arguments arguments = {operands, lua_rawlen(L, 2), options, lua_rawlen(L, 3)};
    if (GM_MAX(arguments.operand_count, arguments.option_count) > MOST_ARGUMENTS)
        return luaL_error(L, "%s: too many arguments", lua_tostring(L, 1));
    for (size_t i = 0; i < arguments.operand_count; i++, lua_pop(L, 1)) {
        lua_rawgeti(L, 2, (lua_Integer)i + 1);
        operands[i] = value_at(L, -1);
    }
    for (size_t i = 0; i < arguments.option_count; i++, lua_pop(L, 2)) {
        lua_rawgeti(L, 3, (lua_Integer)i + 1);
        lua_rawgeti(L, 4, (lua_Integer)i + 1);
        options[i] = (gm_op_option){lua_tostring(L, -2), lua_tonumber(L, -1)};
    }
    gm_sandbox_hold(true);
    gm_op_results results = gm_call_named_op(g, lua_tostring(L, 1), arguments);
    return finish(L, results.values, GM_MOST_OP_RESULTS);
}

/* declare(name, axes, law, scale) */
static int trace_declare(lua_State *L) {
    static const char *const laws[] = {
        [GM_INIT_CONSTANT] = "constant", [GM_INIT_UNIFORM] = "uniform", [GM_INIT_NORMAL] = "normal", NULL};
    gm_init init = {luaL_checkoption(L, 3, NULL, laws), lua_tonumber(L, 4)};
    gm_type type = hold_with_axes(L, 2, GM_F32);
    return finish_with(L, gm_declare(graph_of(L), lua_tostring(L, 1), type, init));
}

/* linear(name, x, { axis }, bias) */
static int trace_linear(lua_State *L) {
    gm_axis features = hold_with_axes(L, 3, GM_F32).axes[0];
    return finish_with(L, gm_linear(graph_of(L), lua_tostring(L, 1), value_at(L, 2), features, lua_toboolean(L, 4)));
}

/* reshape(x, axes) */
static int trace_reshape(lua_State *L) {
    gm_graph *g = graph_of(L);
    gm_type type = hold_with_axes(L, 2, gm_type_of(g, value_at(L, 1)).dtype);
    return finish_with(L, gm_reshape(g, value_at(L, 1), type));
}

/* report(name, sum, count) */
static int trace_report(lua_State *L) {
    gm_graph *g = graph_of(L);
    gm_sandbox_hold(true);
    gm_report(g, lua_tostring(L, 1), value_at(L, 2), value_at(L, 3));
    return finish(L, NULL, 0);
}

static int trace_enter(lua_State *L) {
    gm_graph *g = graph_of(L);
    gm_sandbox_hold(true);
    gm_enter(g, lua_tostring(L, 1));
    return finish(L, NULL, 0);
}

static int trace_leave(lua_State *L) {
    gm_leave(graph_of(L));
    return 0;
}

/* pass([causal]): whether it is training, causal and decoding. */
static int trace_pass(lua_State *L) {
    gm_pass *pass = gm_pass_of(graph_of(L));
    if (lua_isboolean(L, 1)) pass->causal = lua_toboolean(L, 1);
    lua_pushboolean(L, pass->clock.id);
    lua_pushboolean(L, pass->causal);
    lua_pushboolean(L, pass->position.id);
    return 3;
}

/* layer(name, object, x) */
static int trace_layer(lua_State *L) {
    gm_graph *g = graph_of(L);
    gm_sandbox_hold(true);
    return finish_with(L, gm_apply(g, lua_tostring(L, 1), lua_touserdata(L, 2), value_at(L, 3)));
}

/* loss(name, object, output, target) */
static int trace_loss(lua_State *L) {
    gm_graph *g = graph_of(L);
    gm_sandbox_hold(true);
    return finish_with_sums(L,
                            gm_apply_loss(g, lua_tostring(L, 1), lua_touserdata(L, 2), value_at(L, 3), value_at(L, 4)));
}

/* sum_losses(losses, output, target, source, line): a fault is reported at that line. */
static int trace_sum_losses(lua_State *L) {
    gm_graph *g = graph_of(L);
    gm_sandbox_hold(true);
    gm_objective sums = gm_sum_losses(g, value_at(L, 1), value_at(L, 2), value_at(L, 3));
    locate(session_of(L), (gm_lua_position){(int)lua_tointeger(L, 4), (int)lua_tointeger(L, 5)});
    return finish_with_sums(L, sums);
}

/* schedule(object, step, steps): its value, or false and why. */
static int trace_schedule(lua_State *L) {
    gm_error fault = {{0}};
    gm_sandbox_hold(true);
    double value = gm_schedule_at(lua_touserdata(L, 1), (gm_moment){lua_tointeger(L, 2), lua_tointeger(L, 3), &fault});
    gm_sandbox_hold(false);
    *fault.text ? lua_pushboolean(L, false) : lua_pushnumber(L, value);
    lua_pushstring(L, fault.text);
    return 2;
}

static void push_object(lua_State *L, const gm_object *object) {
    lua_newtable(L);
    gm_set_lua_string(L, "type", "reference");
    gm_set_lua_string(L, "name", object->component->name);
    const void *pointers[] = {object->component, object->instance, object};
    static const char *const keys[] = {"component", "instance", "object"};
    for (size_t i = 0; i < GM_COUNT(keys); i++) {
        lua_pushlightuserdata(L, (void *)pointers[i]);
        lua_setfield(L, -2, keys[i]);
    }
    lua_pushboolean(L, object->instance->shared);
    lua_setfield(L, -2, "is_shared");
}

static gm_status resolve(lua_State *L, gm_object **object, gm_error *err) {
    gm_session *session = session_of(L);
    if (++session->references > MOST_REFERENCES)
        return gm_fail(err, GM_E_CONFIG, "more than %s references are applied; is this an endless loop?",
                       gm_show_count(MOST_REFERENCES).text);
    gm_sources scratch = *session->evaluation.sources;
    /* Shared scopes are known by the addresses of instances for as long as graphs are kept. */
    scratch.pool = session->g ? &session->g->pool : &session->pool;
    gm_problems problems = {.pool = scratch.pool};
    GM_TRY(gm_resolve_reference(scratch.pool, &session->language.registry, gm_import_term(L, &scratch), object,
                                &problems, err));
    if (problems.out_of_memory) return gm_out_of_memory(err);
    return problems.list.count ? gm_fail(err, GM_E_CONFIG, "%s", problems.list.items[0].text) : GM_OK;
}

/* resolve(node): the node of its object, or false and why. */
static int trace_resolve(lua_State *L) {
    gm_object *object = NULL;
    gm_error err;
    gm_sandbox_hold(true);
    gm_status status = resolve(L, &object, &err);
    gm_sandbox_hold(false);
    status == GM_OK ? push_object(L, object) : lua_pushboolean(L, false);
    lua_pushstring(L, status == GM_OK ? NULL : err.text);
    return 2;
}

/* `member` is the place in `self` that was built from the value. A list is a plain table. */
static void push_value(lua_State *L, const gm_value *value, const void *member) {
    switch (value->type) {
    case GM_VALUE_BOOL: lua_pushboolean(L, value->b); break;
    case GM_VALUE_INT: lua_pushinteger(L, value->i); break;
    case GM_VALUE_REAL: lua_pushnumber(L, value->r); break;
    case GM_VALUE_STRING: lua_pushstring(L, value->s); break;
    case GM_VALUE_INSTANCE: push_object(L, *(gm_object *const *)member); break;
    case GM_VALUE_LIST:
        lua_newtable(L);
        for (size_t i = 0; i < value->list.count; i++) {
            const gm_value *item = &value->list.items[i];
            push_value(L, item, item->type == GM_VALUE_INSTANCE ? &((const gm_objects *)member)->items[i] : member);
            lua_rawseti(L, -2, (lua_Integer)i + 1);
        }
        break;
    default: lua_pushnil(L);
    }
}

/* contents(object): its component's name, and its values by name. */
static int trace_contents(lua_State *L) {
    const gm_object *object = lua_touserdata(L, 1);
    lua_pushstring(L, object->component->name);
    lua_newtable(L);
    for (size_t i = 0, count = gm_field_count(object->component); i < count; i++) {
        const gm_field *field = &object->component->fields[i];
        push_value(L, &object->instance->values[i], (const char *)object->self + field->offset);
        lua_setfield(L, -2, field->name);
    }
    return 2;
}

static int trace_tell(lua_State *L) {
    gm_sandbox_hold(true);
    gm_tell(&session_of(L)->evaluation.modules->listener, GM_NOTE, "%s", lua_tostring(L, 1));
    gm_sandbox_hold(false);
    return 0;
}

void gm_push_trace_functions(lua_State *L, gm_session *session) {
    static const luaL_Reg functions[] = {{"type_of", trace_type_of},
                                         {"call", trace_call},
                                         {"declare", trace_declare},
                                         {"linear", trace_linear},
                                         {"reshape", trace_reshape},
                                         {"report", trace_report},
                                         {"enter", trace_enter},
                                         {"leave", trace_leave},
                                         {"pass", trace_pass},
                                         {"layer", trace_layer},
                                         {"loss", trace_loss},
                                         {"sum_losses", trace_sum_losses},
                                         {"schedule", trace_schedule},
                                         {"resolve", trace_resolve},
                                         {"contents", trace_contents},
                                         {"tell", trace_tell},
                                         {NULL, NULL}};
    lua_newtable(L);
    lua_pushlightuserdata(L, session);
    luaL_setfuncs(L, functions, 1);
}

#include "bindings/lua/session.h"

#include <lauxlib.h>
#include <stdlib.h>

#include "core/graph/record.h"

enum { MOST_DEPTH = 64 };

static void close_session(gm_session *session) {
    if (!session) return;
    gm_sandbox_close(session->box);
    gm_registry_free(&session->language.registry);
    gm_pool_free(&session->pool);
    free(session);
}

void gm_modules_close(gm_modules *modules) {
    close_session(modules->tracing);
    modules->tracing = NULL;
}

/* NULL when memory runs out. */
static gm_session *open_session(gm_modules *modules, gm_graph *g) {
    gm_session *session = calloc(1, sizeof *session);
    if (!session) return NULL;
    session->evaluation = (gm_lua_reading){.sources = modules->sources, .modules = modules, .limits = modules->limits};
    session->evaluation.limits.task = "a component's function";
    session->language.evaluation = &session->evaluation;
    session->g = g;
    session->box = gm_sandbox_open(session->evaluation.limits);
    if (session->box) return session;
    close_session(session);
    return NULL;
}

static void set_integer(lua_State *L, const char *key, lua_Integer value) {
    lua_pushinteger(L, value);
    lua_setfield(L, -2, key);
}

static void push_modules(lua_State *L, const gm_modules *modules) {
    lua_newtable(L);
    for (size_t i = 0; i < modules->list.count; i++) {
        const gm_module *module = &modules->list.items[i];
        lua_newtable(L);
        gm_set_lua_string(L, "name", module->name);
        set_integer(L, "source", (lua_Integer)module->source);
        lua_pushboolean(L, module->root);
        lua_setfield(L, -2, "root");
        lua_newtable(L);
        for (size_t j = 0; j < module->links.count; j++)
            set_integer(L, module->links.items[j].name, (lua_Integer)module->links.items[j].source);
        lua_setfield(L, -2, "links");
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
}

static void push_columns(lua_State *L, const gm_data_spec *spec) {
    lua_newtable(L);
    for (int i = 0; spec && i < spec->count; i++) {
        gm_push_type(L, &spec->columns[i].type);
        gm_set_lua_string(L, "name", spec->columns[i].name);
        set_integer(L, "classes", spec->columns[i].classes);
        lua_rawseti(L, -2, i + 1);
    }
}

/* Pushes the function that language/tracing.lua makes of the modules. */
static void push_dispatcher(lua_State *L, gm_session *session) {
    if (!session->started) {
        gm_open_language(L, &session->language);
        gm_require_language(L, "host");
        gm_push_trace_functions(L, session);
        lua_setfield(L, -2, "trace");
        gm_require_language(L, "tracing");
        push_modules(L, session->evaluation.modules);
        lua_call(L, 1, 1);
        lua_rawsetp(L, LUA_REGISTRYINDEX, session);
        session->started = true;
    }
    lua_rawgetp(L, LUA_REGISTRYINDEX, session);
}

static gm_modules *modules_of(const gm_lua_call *call) {
    return ((const gm_definition *)call->object->component)->modules;
}

static int run_call(lua_State *L) {
    const gm_lua_call *call = lua_touserdata(L, 1);
    push_dispatcher(L, modules_of(call)->running);
    lua_pushstring(L, call->entry);
    lua_pushlightuserdata(L, (void *)call->object);
    push_columns(L, call->spec);
    for (int i = 0; i < call->count; i++) lua_pushinteger(L, call->arguments[i]);
    lua_call(L, 3 + call->count, 1);
    for (size_t i = 0; i < call->result_count; i++, lua_pop(L, 1)) {
        lua_rawgeti(L, -1, (lua_Integer)i + 1);
        call->results[i] = lua_tonumber(L, -1);
    }
    return 0;
}

static gm_status call_in(gm_session *session, const gm_lua_call *call, gm_error *err) {
    if (!session) return gm_out_of_memory(err);
    if (session->depth == MOST_DEPTH)
        return gm_fail(err, GM_E_CONFIG,
                       "components are applied within one another more than %d deep; does %s apply itself?", MOST_DEPTH,
                       call->object->component->name);
    gm_modules *modules = modules_of(call);
    gm_lua_position last;
    modules->running = session;
    session->depth++;
    gm_status status = gm_sandbox_call(session->box, run_call, (void *)call, &last, err);
    if (--session->depth == 0) modules->running = NULL;
    session->located |= status != GM_OK;
    if (!last.source) return status;
    return gm_context(err, status, "%s:%d", modules->sources->files.items[last.source - 1].name, last.line);
}

gm_status gm_call_lua(const gm_lua_call *call, gm_error *err) {
    gm_modules *modules = modules_of(call);
    if (modules->running) return call_in(modules->running, call, err);
    if (!call->g) {
        gm_session *own = open_session(modules, NULL);
        gm_status status = call_in(own, call, err);
        close_session(own);
        return status;
    }
    /* A new graph may have the address of an old one, so the mark is in the graph. */
    if (!modules->tracing || call->g->tracer != modules->tracing) {
        gm_modules_close(modules);
        call->g->tracer = modules->tracing = open_session(modules, call->g);
    }
    return call_in(modules->tracing, call, err);
}

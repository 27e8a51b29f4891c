#include "bindings/lua/evaluate.h"

#include <lauxlib.h>
#include <lualib.h>
#include <string.h>

#include "bindings/params/events.h"

static const struct {
    const char *name, *bytecode;
    size_t size;
} modules[] = {
#include "generated/language_bytecode.inc"
};

typedef struct {
    gm_language language;
    gm_program *program;
    gm_problems *problems;
} host;

static const gm_lua_reading *evaluation_of(lua_State *L) {
    return ((const gm_language *)lua_touserdata(L, lua_upvalueindex(1)))->evaluation;
}

static const gm_registry *registry_of(lua_State *L) {
    return &((const gm_language *)lua_touserdata(L, lua_upvalueindex(1)))->registry;
}

static const gm_source *source_argument(lua_State *L) {
    const gm_sources *sources = evaluation_of(L)->sources;
    lua_Integer number = luaL_checkinteger(L, 1);
    return number >= 1 && (size_t)number <= sources->files.count ? &sources->files.items[number - 1] : NULL;
}

/* source_name(source): nil if there is no such source. */
static int host_source_name(lua_State *L) {
    const gm_source *source = source_argument(L);
    lua_pushstring(L, source ? source->name : NULL);
    return 1;
}

static int host_source_text(lua_State *L) {
    const gm_source *source = source_argument(L);
    if (!source) return luaL_argerror(L, 1, "no such source");
    lua_pushlstring(L, source->text, source->size);
    return 1;
}

static int host_source_is_gin(lua_State *L) {
    const gm_source *source = source_argument(L);
    lua_pushboolean(L, source && source->gin);
    return 1;
}

typedef enum { OPEN_FILE, SEARCH_FILE, READ_MACROS } finding;

static int push_found(lua_State *L, gm_lookup lookup, finding how) {
    lookup.name = luaL_checkstring(L, 2);
    gm_error err;
    gm_sandbox_hold(true);
    gm_sources *sources = evaluation_of(L)->sources;
    gm_status status = how == READ_MACROS ? gm_sources_find_macros(sources, &lookup, &err)
                                          : gm_sources_find(sources, &lookup, how == SEARCH_FILE, &err);
    gm_sandbox_hold(false);
    if (status == GM_OK) {
        lua_pushinteger(L, (lua_Integer)lookup.source);
        return 1;
    }
    lua_pushboolean(L, false);
    lua_pushstring(L, err.text);
    return 2;
}

/* find(from, name): the source, or false and why. */
static int host_find(lua_State *L) {
    if (!source_argument(L)) return luaL_argerror(L, 1, "no such source");
    return push_found(L, (gm_lookup){.from = (size_t)lua_tointeger(L, 1)}, SEARCH_FILE);
}

/* find_macros(from, name): the same, for the macros of a checkpoint. */
static int host_find_macros(lua_State *L) {
    if (!source_argument(L)) return luaL_argerror(L, 1, "no such source");
    return push_found(L, (gm_lookup){.from = (size_t)lua_tointeger(L, 1)}, READ_MACROS);
}

/* find_for_argument(number, name, searches): the same, for a name in an override. */
static int host_find_for_argument(lua_State *L) {
    return push_found(L, (gm_lookup){.argument = (size_t)luaL_checkinteger(L, 1)},
                      lua_toboolean(L, 3) ? SEARCH_FILE : OPEN_FILE);
}

void gm_set_lua_string(lua_State *L, const char *key, const char *value) {
    lua_pushstring(L, value);
    lua_setfield(L, -2, key);
}

static void push_event(lua_State *L, const gm_yaml_event *event) {
    lua_newtable(L);
    gm_set_lua_string(L, "kind", event->kind);
    gm_set_lua_string(L, "anchor", event->anchor);
    gm_set_lua_string(L, "tag", event->tag);
    lua_pushlstring(L, event->text, event->size);
    lua_setfield(L, -2, "text");
    lua_pushboolean(L, event->quoted);
    lua_setfield(L, -2, "quoted");
    lua_pushinteger(L, event->line);
    lua_setfield(L, -2, "line");
}

/* yaml(text): its events, or false, why and the line. */
static int host_yaml(lua_State *L) {
    size_t size;
    const char *text = luaL_checklstring(L, 1, &size);
    gm_yaml_events events = {0};
    int line = 1;
    gm_error err;
    gm_sandbox_hold(true);
    gm_status status = gm_read_yaml(evaluation_of(L)->sources->pool, text, size, &events, &line, &err);
    gm_sandbox_hold(false);
    if (status != GM_OK) {
        lua_pushboolean(L, false);
        lua_pushstring(L, err.text);
        lua_pushinteger(L, line);
        return 3;
    }
    lua_newtable(L);
    for (size_t i = 0; i < events.count; i++) {
        push_event(L, &events.items[i]);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    return 1;
}

static int host_variable(lua_State *L) {
    const char *name = luaL_checkstring(L, 1), *value;
    gm_error err;
    gm_sandbox_hold(true);
    gm_status status = gm_sources_variable(evaluation_of(L)->sources, name, &value, &err);
    gm_sandbox_hold(false);
    if (status != GM_OK) return luaL_error(L, "%s", err.text);
    lua_pushstring(L, value);
    return 1;
}

static int host_world_size(lua_State *L) {
    const gm_lua_reading *evaluation = evaluation_of(L);
    lua_pushinteger(L, evaluation->sources->world_size = evaluation->world_size);
    return 1;
}

/* component(name, only_builtin): a pointer, or nil. */
static int host_component(lua_State *L) {
    const gm_component *component =
        (lua_toboolean(L, 2) ? gm_registry_find_builtin : gm_registry_find)(registry_of(L), luaL_checkstring(L, 1));
    if (component)
        lua_pushlightuserdata(L, (void *)component);
    else
        lua_pushnil(L);
    return 1;
}

static int host_component_names(lua_State *L) {
    const gm_registry *registry = registry_of(L);
    lua_newtable(L);
    for (size_t i = 0; i < registry->entries.count; i++) {
        lua_pushstring(L, registry->entries.items[i].component->name);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    return 1;
}

static int host_has_parameter(lua_State *L) {
    const gm_component *component = gm_registry_find(registry_of(L), luaL_checkstring(L, 1));
    lua_pushboolean(L, component && gm_find_field(component, luaL_checkstring(L, 2)) >= 0);
    return 1;
}

/* hint(word, names): "; did you mean 'x'?", or "". */
static int host_hint(lua_State *L) {
    gm_nearest search = {.wanted = luaL_checkstring(L, 1)};
    luaL_checktype(L, 2, LUA_TTABLE);
    for (lua_Integer i = 1; lua_rawgeti(L, 2, i) == LUA_TSTRING; i++, lua_pop(L, 1))
        if (strcmp(lua_tostring(L, -1), search.wanted) != 0) gm_nearest_offer(&search, lua_tostring(L, -1));
    lua_pushstring(L, gm_nearest_hint(&search).text);
    return 1;
}

/* where(): the source and line that are running, or nothing. */
static int host_where(lua_State *L) {
    gm_lua_position position = gm_sandbox_where(L);
    lua_pushinteger(L, position.source);
    lua_pushinteger(L, position.line);
    return position.source ? 2 : 0;
}

static int call_pinned(lua_State *L) {
    lua_pushvalue(L, lua_upvalueindex(1));
    lua_insert(L, 1);
    lua_call(L, lua_gettop(L) - 1, LUA_MULTRET);
    return lua_gettop(L);
}

/* pinned(f): f behind a C function. `return f()` would drop the caller's line from the stack were f in Lua. */
static int host_pinned(lua_State *L) {
    lua_settop(L, 1);
    lua_pushcclosure(L, call_pinned, 1);
    return 1;
}

static int require_module(lua_State *L) {
    const char *name = luaL_checkstring(L, 1);
    if (lua_getfield(L, lua_upvalueindex(1), name) != LUA_TNIL) return 1;
    for (size_t i = 0; i < GM_COUNT(modules); i++) {
        if (strcmp(modules[i].name, name) != 0) continue;
        if (luaL_loadbuffer(L, modules[i].bytecode, modules[i].size, name) != LUA_OK) return lua_error(L);
        lua_call(L, 0, 1);
        lua_pushvalue(L, -1);
        lua_setfield(L, lua_upvalueindex(1), name);
        return 1;
    }
    return luaL_error(L, "the language has no module '%s'", name);
}

void gm_open_language(lua_State *L, gm_language *language) {
    static const luaL_Reg libraries[] = {{LUA_GNAME, luaopen_base},       {LUA_COLIBNAME, luaopen_coroutine},
                                         {LUA_TABLIBNAME, luaopen_table}, {LUA_STRLIBNAME, luaopen_string},
                                         {LUA_MATHLIBNAME, luaopen_math}, {LUA_UTF8LIBNAME, luaopen_utf8}};
    static const luaL_Reg functions[] = {{"source_name", host_source_name},
                                         {"source_text", host_source_text},
                                         {"source_is_gin", host_source_is_gin},
                                         {"find", host_find},
                                         {"find_macros", host_find_macros},
                                         {"find_for_argument", host_find_for_argument},
                                         {"yaml", host_yaml},
                                         {"variable", host_variable},
                                         {"world_size", host_world_size},
                                         {"component", host_component},
                                         {"component_names", host_component_names},
                                         {"has_parameter", host_has_parameter},
                                         {"hint", host_hint},
                                         {"where", host_where},
                                         {"pinned", host_pinned},
                                         {NULL, NULL}};
    for (size_t i = 0; i < GM_COUNT(libraries); i++, lua_pop(L, 1))
        luaL_requiref(L, libraries[i].name, libraries[i].func, true);
    lua_newtable(L); /* The loaded modules. */
    lua_newtable(L);
    lua_pushlightuserdata(L, language);
    luaL_setfuncs(L, functions, 1);
    lua_pushlightuserdata(L, language);
    luaL_setfuncs(L, gm_define_functions, 1);
    lua_setfield(L, -2, "host");
    lua_pushcclosure(L, require_module, 1);
    lua_setglobal(L, "require");
}

static void push_command_line(lua_State *L, const gm_lua_reading *evaluation) {
    const gm_sources *sources = evaluation->sources;
    lua_newtable(L);
    for (size_t i = 0; i < sources->lookups.count; i++) {
        if (sources->lookups.items[i].from || sources->lookups.items[i].argument) continue;
        lua_pushinteger(L, (lua_Integer)sources->lookups.items[i].source);
        lua_rawseti(L, -2, luaL_len(L, -2) + 1);
    }
    lua_newtable(L);
    for (size_t i = 0; i < sources->overrides.count; i++) {
        const gm_override *override = &sources->overrides.items[i];
        lua_newtable(L);
        gm_set_lua_string(L, "text", override->text);
        gm_set_lua_string(L, "folder", override->folder);
        gm_set_lua_string(L, "anchor", override == evaluation->anchored ? override->folder : NULL);
        lua_pushboolean(L, !override->stored);
        lua_setfield(L, -2, "must_act");
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
}

void gm_require_language(lua_State *L, const char *name) {
    lua_getglobal(L, "require");
    lua_pushstring(L, name);
    lua_call(L, 1, 1);
}

static int run_language(lua_State *L) {
    host *h = lua_touserdata(L, 1);
    const gm_lua_reading *evaluation = h->language.evaluation;
    gm_open_language(L, &h->language);
    gm_require_language(L, evaluation->gin_form ? "gin_canonical" : "main");
    push_command_line(L, evaluation);
    lua_call(L, 2, 1);
    gm_sandbox_hold(true);
    gm_import_program(L, evaluation->sources, h->program, h->problems);
    if (!evaluation->anchored) gm_import_modules(L, evaluation->modules);
    return 0;
}

gm_status gm_evaluate(const gm_lua_reading *evaluation, gm_program *program, gm_problems *problems, gm_error *err) {
    gm_lua_position last;
    host h = {{.evaluation = evaluation}, program, problems};
    *program = (gm_program){0};
    GM_TRY(gm_registry_copy(&h.language.registry, evaluation->modules->given, err));
    gm_status status = gm_sandbox_run(run_language, &h, evaluation->limits, &last, err);
    gm_registry_free(&h.language.registry);
    if (!last.source) return status;
    return gm_context(err, status, "%s:%d", evaluation->sources->files.items[last.source - 1].name, last.line);
}

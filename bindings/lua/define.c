/* The host's side of `define`: from the schema that language/definitions.lua has checked, to a component. */
#include <lauxlib.h>
#include <string.h>

#include "bindings/lua/evaluate.h"
#include "bindings/schema_rules.h"
#include "core/config/schema.h"
#include "models/named_ops.h"

static gm_language *language_of(lua_State *L) { return lua_touserdata(L, lua_upvalueindex(1)); }

static int raise_on_failure(lua_State *L, gm_status status, const gm_error *err) {
    gm_sandbox_hold(false);
    return status == GM_OK ? 0 : luaL_error(L, "%s", err->text);
}

/* forget_definitions(): a pass starts with only the given components. */
static int host_forget_definitions(lua_State *L) {
    gm_language *language = language_of(L);
    gm_error err;
    gm_sandbox_hold(true);
    return raise_on_failure(L, gm_registry_copy(&language->registry, language->evaluation->modules->given, &err), &err);
}

static gm_definition *find_known(const gm_modules *modules, size_t source, const char *name) {
    for (size_t i = 0; i < modules->known.count; i++) {
        gm_definition *definition = modules->known.items[i];
        if (definition->source == source && strcmp(definition->component.name, name) == 0) return definition;
    }
    return NULL;
}

/* define(source, name, schema): the component. */
static int host_define(lua_State *L) {
    gm_language *language = language_of(L);
    gm_modules *modules = language->evaluation->modules;
    size_t source = (size_t)luaL_checkinteger(L, 1);
    gm_definition *definition = find_known(modules, source, luaL_checkstring(L, 2));
    gm_error err;
    gm_sandbox_hold(true);
    if (!definition) {
        gm_definition made = {gm_import_component(L, modules->sources), source, modules};
        definition = gm_pool_copy(modules->sources->pool, &made, sizeof made);
        if (!definition || !GM_PUSH(modules->sources->pool, &modules->known, definition))
            return raise_on_failure(L, gm_out_of_memory(&err), &err);
    }
    const gm_component *added[] = {&definition->component, NULL};
    raise_on_failure(L, gm_registry_add(&language->registry, added, false, &err), &err);
    lua_pushlightuserdata(L, &definition->component);
    return 1;
}

static int host_kind_of(lua_State *L) {
    lua_pushstring(L, ((const gm_component *)lua_touserdata(L, 1))->kind->name);
    return 1;
}

/* schema_fault(what, value): why that is no "name", "doc" or "range"; nil if it is one. */
static int host_schema_fault(lua_State *L) {
    static const char *const parts[] = {"name", "doc", "range", NULL};
    static gm_status (*const checks[])(const char *, gm_error *) = {gm_check_schema_name, gm_check_schema_doc,
                                                                    gm_check_schema_range};
    size_t size = 0;
    const char *text = lua_type(L, 2) == LUA_TSTRING ? lua_tolstring(L, 2, &size) : NULL;
    gm_error err;
    if (checks[luaL_checkoption(L, 1, NULL, parts)](text && strlen(text) == size ? text : NULL, &err) == GM_OK)
        return 0;
    lua_pushstring(L, err.text);
    return 1;
}

/* admits(range, number) */
static int host_admits(lua_State *L) {
    gm_field field = {.type = GM_FIELD_REAL, .range = lua_tostring(L, 1)};
    lua_pushboolean(L, gm_field_admits(&field, luaL_checknumber(L, 2)));
    return 1;
}

/* ops(): for each name, the types of its options. */
static int host_ops(lua_State *L) {
    lua_newtable(L);
    for (const gm_named_op *op = gm_named_ops; op->name; op++) {
        lua_newtable(L);
        for (const gm_field *option = op->options; option->name; option++)
            gm_set_lua_string(L, option->name, option->type == GM_FIELD_BOOL ? "boolean" : "number");
        lua_setfield(L, -2, op->name);
    }
    return 1;
}

/* upvalues(f): those of a function from a user's file, by number; nil for any other. */
static int host_upvalues(lua_State *L) {
    lua_Debug function;
    luaL_checktype(L, 1, LUA_TFUNCTION);
    lua_pushvalue(L, 1);
    if (!lua_getinfo(L, ">S", &function) || strncmp(function.source, "=#", 2) != 0) return 0;
    lua_newtable(L);
    for (int i = 1; lua_getupvalue(L, 1, i); i++) lua_rawseti(L, -2, i);
    return 1;
}

/* add_source(name, text): the number of a source that no file holds. */
static int host_add_source(lua_State *L) {
    const char *name = luaL_checkstring(L, 1), *text = luaL_checkstring(L, 2);
    size_t source = 0;
    gm_error err;
    gm_sandbox_hold(true);
    raise_on_failure(L, gm_sources_keep_text(language_of(L)->evaluation->sources, name, text, &source, &err), &err);
    lua_pushinteger(L, (lua_Integer)source);
    return 1;
}

const luaL_Reg gm_define_functions[] = {{"forget_definitions", host_forget_definitions},
                                        {"define", host_define},
                                        {"kind_of", host_kind_of},
                                        {"schema_fault", host_schema_fault},
                                        {"admits", host_admits},
                                        {"ops", host_ops},
                                        {"upvalues", host_upvalues},
                                        {"add_source", host_add_source},
                                        {NULL, NULL}};

/* From sources to a program. The language itself is written in Lua, in language/; this runs it. */
#pragma once

#include "bindings/lua/modules.h"
#include "core/config/problems.h"
#include "core/config/program.h"
#include "core/config/registry.h"

typedef struct {
    gm_sources *sources; /* Its pool takes the program. */
    gm_modules *modules; /* Has the components to start from, and takes those that are defined. */
    int64_t world_size;
    gm_lua_limits limits;
    const gm_override *anchored; /* If set, the relative names in this override are read as absolute ones. */
    bool gin_form;               /* Only fills in that member of the program. */
} gm_lua_reading;

/* Faults in the config go to `problems`; a failure is for what stops the work itself. */
gm_status gm_evaluate(const gm_lua_reading *evaluation, gm_program *program, gm_problems *problems, gm_error *err);

/* What the host's functions work on. Whoever makes one frees its registry. */
typedef struct {
    const gm_lua_reading *evaluation;
    gm_registry registry; /* With what the present pass has defined. */
} gm_language;

/* These three may raise. The first readies a new state; the second pushes a module of language/. */
void gm_open_language(lua_State *L, gm_language *language);
void gm_require_language(lua_State *L, const char *name);
/* Sets a field of the table on top of the stack. */
void gm_set_lua_string(lua_State *L, const char *key, const char *value);

/* import.c: reads the result of language/main.lua from the top of the stack. May raise. */
void gm_import_program(lua_State *L, const gm_sources *sources, gm_program *program, gm_problems *problems);
void gm_import_modules(lua_State *L, gm_modules *modules);
/* The same for a definition, and for a node, which it pops. */
gm_component gm_import_component(lua_State *L, const gm_sources *sources);
const gm_term *gm_import_term(lua_State *L, const gm_sources *sources);

/* anchor.c: a macro that was set in another working folder than the files were read in may have become the start of
 * a file name. This finds those names, and makes them relative to that folder. */
gm_status gm_anchor_names(const gm_lua_reading *evaluation, gm_program *program, gm_error *err);

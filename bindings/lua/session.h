/* A Lua state with the modules loaded: for one trace, one check, or one run of a schedule's steps. */
#pragma once

#include "bindings/lua/evaluate.h"

struct gm_session {
    gm_lua_reading evaluation;
    gm_language language;
    gm_sandbox *box;
    gm_graph *g; /* NULL unless it traces. */
    gm_pool pool;
    bool started;
    bool located; /* The graph's failure names a line of Lua. */
    int depth, references;
};

/* trace_functions.c: pushes the table of functions through which Lua builds the graph. */
void gm_push_trace_functions(lua_State *L, gm_session *session);
/* Pushes { dtype, axes = { { name, size }, ... }, text }. */
void gm_push_type(lua_State *L, const gm_type *type);

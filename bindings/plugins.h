/* The plug-ins that are loaded, and what a saved config says of those that it needs. bindings/c loads them. */
#pragma once

#include <jansson.h>

#include "core/config/problems.h"
#include "core/config/program.h"
#include "core/config/registry.h"

typedef struct {
    const char *name;
    const char *file; /* Absolute. */
    void *library;
} gm_plugin;

typedef struct {
    const gm_component *component;
    const gm_plugin *plugin;
    gm_place place; /* In the plug-in's source. */
} gm_plugged;

/* Empty when zeroed; freeing the pool frees it. */
typedef struct {
    gm_pool pool;
    GM_ARRAY(const gm_plugin *) loaded;
    GM_ARRAY(gm_plugged) components;
} gm_plugins;

/* Every config that this thread loads from now on can name their components, wherever in gimlet it is loaded.
 * NULL is none. Gives those that were in use before. */
const gm_plugins *gm_use_plugins(const gm_plugins *plugins);

gm_status gm_register_plugins(gm_registry *registry, gm_error *err);
/* A new array, [{"name", "file"}, ...], or NULL when memory runs out. */
json_t *gm_plugins_json(void);
/* "--plugin" and a file for each, for a command that needs the same ones. `items` is NULL when memory runs out. */
gm_strings gm_plugin_arguments(gm_pool *pool);

/* Where a saved config may name components. */
typedef struct {
    const gm_registry *registry;
    const gm_instance *root;
    const gm_program *program; /* Its macros may hold references that no slot got. */
    const char *modules;       /* Their text, or NULL. Their functions may make references of their own. */
} gm_saved_parts;

/* Starts a saved config with a comment for each plug-in's component that it uses. A name alone would not do, as a
 * built-in component may bear it too. */
void gm_write_plugin_needs(gm_text *text, gm_saved_parts parts);
/* Reports each such comment in a file's text whose component is not there. */
void gm_check_plugin_needs(const char *file, const char *text, gm_problems *problems);
/* Reports each plug-in's component that takes the place of a built-in one in a saved config. */
void gm_check_plugin_intruders(const char *text, gm_saved_parts parts, gm_problems *problems);

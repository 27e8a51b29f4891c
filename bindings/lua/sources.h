/* All that an experiment takes from outside: files, overrides and variables. Each is read once and kept, so that
 * every pass sees the same, and so that a run can be read again when the originals are gone. */
#pragma once

#include <jansson.h>

#include "core/base/error.h"
#include "core/base/pool.h"

typedef struct {
    const char *path; /* Absolute, with links followed. */
    const char *name; /* For messages. */
    const char *text;
    size_t size;
    bool gin; /* Its language is Gin's, not Lua. */
} gm_source;

/* Where an `include` or a `require` led. Sources are numbered from 1; `from` is 0 for the command line. */
typedef struct {
    size_t from, source;
    const char *name;
    size_t argument; /* The override that named it, from 1; 0 for a file that is simply run. */
} gm_lookup;

typedef struct {
    const char *name, *value; /* NULL if it is not set. */
} gm_env_variable;

typedef struct {
    const char *text;
    const char *folder; /* The working folder that it was typed in. */
    bool stored;
} gm_override;

typedef struct {
    gm_pool *pool;
    const char *working; /* The present working folder. */
    const char *folder;  /* The one that the files were first read in, which their relative names refer to. */
    GM_ARRAY(gm_source) files;
    size_t stored_files; /* So many of them come from a run. */
    GM_ARRAY(gm_lookup) lookups;
    GM_ARRAY(gm_env_variable) variables;
    GM_ARRAY(gm_override) overrides;
    int64_t world_size; /* WORLD_SIZE as it was read; 0 if it never was. */
} gm_sources;

gm_status gm_sources_init(gm_sources *sources, gm_pool *pool, gm_error *err);

/* These add what the command line names, in order; overrides first, as they hold the search paths. */
/* A file that is not there is searched for. `gin` says that it is Gin's, unless its name ends with ".lua". */
gm_status gm_sources_add_file(gm_sources *sources, const char *path, bool gin, gm_error *err);
gm_status gm_sources_add_text(gm_sources *sources, const char *name, const char *text, gm_error *err);
gm_status gm_sources_add_override(gm_sources *sources, const char *text, gm_error *err);
/* Finds or adds a text that no file holds, and that is not run by itself. */
gm_status gm_sources_keep_text(gm_sources *sources, const char *name, const char *text, size_t *source, gm_error *err);

/* Completes a lookup with its `source`. Looks beside source `from`, in the working folder, in --gin_search_paths, in
 * GIMLET_PATH and in the installed configs; from a Gin file, beside it last. Unless it `searches`, only opens `name`.
 */
gm_status gm_sources_find(gm_sources *sources, gm_lookup *lookup, bool searches, gm_error *err);
/* The same for the name of a checkpoint or a run. The source is Lua that returns a table of its macros. */
gm_status gm_sources_find_macros(gm_sources *sources, gm_lookup *lookup, gm_error *err);
gm_status gm_sources_variable(gm_sources *sources, const char *name, const char **value, gm_error *err);

/* A path for messages: relative if it lies in the working folder. */
const char *gm_sources_short_name(const gm_sources *sources, const char *path);

/* stored_sources.c. A new object, or NULL when memory runs out; and its inverse, for newly initialised sources. */
json_t *gm_sources_to_json(const gm_sources *sources);
gm_status gm_sources_from_json(gm_sources *sources, const json_t *stored, gm_error *err);

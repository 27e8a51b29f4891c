/* Reading experiment files and overrides into a resolved config. */
#pragma once

#include <jansson.h>

#include "core/base/text.h"
#include "core/config/flat.h"
#include "core/config/resolve.h"

/* How other tools' flags start, when they come among the files or the overrides of a request. Those that
 * language/arguments.lua reads are "--gin_bindings=", "--gin." and "--params_override=". */
#define GM_GIN_FILE "--gin_file="
#define GM_CONFIG_PATH "--config_path="
#define GM_GIN_SEARCH_PATHS "--gin_search_paths="

typedef struct {
    gm_strings files, overrides; /* Other tools' flags may be among them, each as one word: "--gin_bindings=A=1". */
    /* In place of `files`: what gm_experiment_sources gave. The disk and the environment are then not read for
     * what it holds, and `overrides` follow the stored ones. */
    const json_t *sources;
    /* In place of `files`: a resolved config, as gm_experiment_text gave it, and a name for messages. */
    const char *text, *text_name;
    const gm_listener *listener; /* Hears warnings. */
    gm_listener trace_listener;  /* Hears `print` in components' functions, for as long as the experiment lives. */
    const gm_registry *registry; /* NULL: the built-in components. It must outlive the experiment. */
    int64_t world_size;          /* 0: that of `sources` if they have read it, or else train.num_devices. */
    double seconds_limit;        /* Of processor time for evaluating the files; 0: the usual. */
    bool unresolved; /* Only reads the statements: the experiment then has a program and sources, no more. */
    /* Gives the experiment on GM_E_CONFIG too, for its sources and for what there is of its program and resolution. */
    bool keeps_faulty;
    bool gin_form; /* With `unresolved`, if all the files are Gin's: the program has only its `gin_form`. */
} gm_experiment_request;

typedef struct gm_experiment gm_experiment;

/* On GM_E_CONFIG, `problems` holds every fault that was found, one to a line; on other failures, the one cause.
 * Opens no data file, and does not need any to exist. */
gm_status gm_experiment_load(const gm_experiment_request *request, gm_experiment **experiment, gm_text *problems);
void gm_experiment_free(gm_experiment *experiment);

/* The `train` component, built and checked. It lives as long as the experiment. */
const gm_object *gm_experiment_train(const gm_experiment *experiment);

/* The components that it can name. */
const gm_registry *gm_experiment_registry(const gm_experiment *experiment);

/* The statements as they were read, and what became of them. */
const gm_program *gm_experiment_program(const gm_experiment *experiment);
const gm_resolution *gm_experiment_resolution(const gm_experiment *experiment);

/* Appends the resolved config as Lua, defaults included. Loading that text gives the same values. */
void gm_experiment_text(const gm_experiment *experiment, gm_text *text);
/* The same, with another of its instances as train.model. */
void gm_experiment_text_with_model(const gm_experiment *experiment, const gm_instance *model, gm_text *text);

/* Whether its train.num_devices comes from such a text, and is thus a record that a launcher may replace. */
bool gm_experiment_yields_to_launcher(const gm_experiment *experiment);
/* WORLD_SIZE as the files read it; 0 if they did not. */
int64_t gm_experiment_world_size(const gm_experiment *experiment);

/* New objects; NULL when memory runs out. {"macros": {...}, "values": {...}}, as `gimlet show --json` prints it. */
json_t *gm_experiment_json(const gm_experiment *experiment);
/* Only the values. Where Lua defined a component of the tree, they end with "module.NAME": the hash of its text. */
json_t *gm_experiment_values(const gm_experiment *experiment);
/* Only its keys "module.NAME", which it has if a component of the config is written in Lua. */
json_t *gm_experiment_module_hashes(const gm_experiment *experiment);
/* The members of both in one object, macros first. */
json_t *gm_experiment_settings(const gm_experiment *experiment);

/* The values that differ, those hashes included. */
gm_status gm_compare_experiments(gm_pool *pool, const gm_experiment *before, const gm_experiment *after,
                                 gm_changes *changes, gm_error *err);

/* A new object with all that went into the experiment: {"files": [{"path", "text"}, ...], "overrides": [...]},
 * and whatever else it takes to read them the same way again. NULL when memory runs out. */
json_t *gm_experiment_sources(const gm_experiment *experiment);

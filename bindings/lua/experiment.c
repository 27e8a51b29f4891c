#include "bindings/lua/experiment.h"

#include <stdlib.h>
#include <string.h>

#include "bindings/builtins.h"
#include "bindings/lua/evaluate.h"
#include "bindings/plugins.h"
#include "core/config/print.h"
#include "core/config/save.h"

enum { SECONDS_LIMIT = 5, MEMORY_LIMIT = 256 << 20 };

struct gm_experiment {
    gm_pool pool;
    gm_registry builtins; /* Unless the request brought a registry. */
    gm_registry registry; /* Those, and the components that modules define. */
    gm_modules modules;
    gm_sources sources;
    gm_program program;
    gm_resolution resolution;
};

/* The file that a word names through one of the other tools' flags, or NULL. */
static const char *flagged_file(const char *word) {
    return gm_after(word, GM_GIN_FILE) ? gm_after(word, GM_GIN_FILE) : gm_after(word, GM_CONFIG_PATH);
}

static gm_status add_file(gm_sources *sources, const char *word, gm_problems *problems, gm_error *err) {
    const char *path = flagged_file(word) ? flagged_file(word) : word;
    gm_status status = gm_sources_add_file(sources, path, gm_after(word, GM_GIN_FILE), err);
    if (status == GM_E_CONFIG) gm_problem_add(problems, GM_PROBLEM_ERROR, (gm_place){0}, "%s", err->text);
    return status == GM_E_CONFIG ? GM_OK : status;
}

static gm_status gather_sources(gm_sources *sources, const gm_experiment_request *request, gm_problems *problems,
                                gm_error *err) {
    gm_strings overrides = request->overrides;
    if (request->sources) GM_TRY(gm_sources_from_json(sources, request->sources, err));
    if (request->text)
        GM_TRY(gm_sources_add_text(sources, request->text_name ? request->text_name : "config", request->text, err));
    for (size_t i = 0; i < overrides.count; i++)
        if (!flagged_file(overrides.items[i])) GM_TRY(gm_sources_add_override(sources, overrides.items[i], err));
    for (size_t i = 0; i < request->files.count; i++) GM_TRY(add_file(sources, request->files.items[i], problems, err));
    for (size_t i = 0; i < overrides.count; i++)
        if (flagged_file(overrides.items[i])) GM_TRY(add_file(sources, overrides.items[i], problems, err));
    return GM_OK;
}

static bool runs_only_gin(const gm_sources *sources) {
    for (size_t i = 0; i < sources->files.count; i++)
        if (!sources->files.items[i].gin) return false;
    return true;
}

static gm_status register_definitions(gm_experiment *e, gm_error *err) {
    for (size_t i = 0; i < e->modules.components.count; i++)
        GM_TRY(
            gm_registry_add(&e->registry, (const gm_component *[]){e->modules.components.items[i], NULL}, false, err));
    return GM_OK;
}

static gm_saved_parts saved_parts(const gm_experiment *e) {
    return (gm_saved_parts){&e->registry, e->resolution.root, &e->program, e->modules.stored};
}

static gm_status evaluate(gm_experiment *e, const gm_experiment_request *request, int64_t world_size,
                          gm_problems *problems, gm_error *err) {
    gm_lua_limits limits = {request->seconds_limit > 0 ? request->seconds_limit : SECONDS_LIMIT, MEMORY_LIMIT,
                            "reading an experiment"};
    gm_modules_close(&e->modules);
    e->modules = (gm_modules){&e->sources, request->registry ? request->registry : &e->builtins, limits,
                              .listener = request->trace_listener};
    GM_TRY(gm_registry_copy(&e->registry, e->modules.given, err));
    if (problems->counts[GM_PROBLEM_ERROR]) return GM_OK;
    gm_lua_reading evaluation = {.sources = &e->sources,
                                 .modules = &e->modules,
                                 .gin_form = request->unresolved && request->gin_form && runs_only_gin(&e->sources),
                                 .world_size = world_size,
                                 .limits = limits};
    GM_TRY(gm_evaluate(&evaluation, &e->program, problems, err));
    GM_TRY(register_definitions(e, err));
    if (request->unresolved) return GM_OK;
    GM_TRY(gm_anchor_names(&evaluation, &e->program, err));
    GM_TRY(gm_resolve(&e->pool, &e->registry, &e->program, &e->resolution, problems, err));
    gm_report_idle(&e->program, &e->resolution, problems);
    if (request->text && e->resolution.root) gm_check_plugin_intruders(request->text, saved_parts(e), problems);
    return GM_OK;
}

/* -1 if there is no such field, as with a registry of the request's own. */
static int find_num_devices(const gm_experiment *e) {
    return e->resolution.root ? gm_find_field(e->resolution.root->component, "num_devices") : -1;
}

/* 1 where a fault has left it unknown. */
static int64_t num_devices(const gm_experiment *e) {
    int field = find_num_devices(e);
    const gm_value *value = field < 0 ? NULL : &e->resolution.root->values[field];
    return value && value->type == GM_VALUE_INT ? GM_MAX(value->i, 1) : 1;
}

static gm_status load(gm_experiment *e, const gm_experiment_request *request, gm_problems *problems, gm_error *err) {
    if (!request->registry) GM_TRY(gm_register_builtins(&e->builtins, err));
    if (!request->registry) GM_TRY(gm_register_plugins(&e->builtins, err));
    GM_TRY(gm_sources_init(&e->sources, &e->pool, err));
    GM_TRY(gather_sources(&e->sources, request, problems, err));
    for (size_t i = 0; i < e->sources.files.count; i++)
        gm_check_plugin_needs(e->sources.files.items[i].name, e->sources.files.items[i].text, problems);
    int64_t given = request->world_size ? request->world_size : e->sources.world_size;
    gm_problems before = *problems;
    GM_TRY(evaluate(e, request, GM_MAX(given, 1), problems, err));
    int64_t ranks = num_devices(e);
    if (given || !e->sources.world_size || ranks == 1) return GM_OK;
    *problems = before; /* They were found with the wrong WORLD_SIZE. */
    GM_TRY(evaluate(e, request, ranks, problems, err));
    if (num_devices(e) != ranks && !problems->counts[GM_PROBLEM_ERROR])
        gm_problem_add(problems, GM_PROBLEM_ERROR, e->resolution.root->places[find_num_devices(e)],
                       "train.num_devices sets WORLD_SIZE, so it cannot depend on it");
    return GM_OK;
}

gm_status gm_experiment_load(const gm_experiment_request *request, gm_experiment **experiment, gm_text *problems) {
    gm_error err;
    gm_experiment *loaded = calloc(1, sizeof *loaded);
    gm_problems found = {.pool = loaded ? &loaded->pool : NULL};
    gm_status status = loaded ? load(loaded, request, &found, &err) : gm_out_of_memory(&err);
    if (status == GM_E_CONFIG) gm_problem_add(&found, GM_PROBLEM_ERROR, (gm_place){0}, "%s", err.text);
    if (status == GM_OK || status == GM_E_CONFIG)
        status = gm_problems_report(&found, request->listener, problems);
    else
        gm_text_add(problems, "%s\n", err.text);
    *experiment = status == GM_OK || (status == GM_E_CONFIG && request->keeps_faulty) ? loaded : NULL;
    if (!*experiment) gm_experiment_free(loaded);
    return status;
}

void gm_experiment_free(gm_experiment *experiment) {
    if (!experiment) return;
    gm_modules_close(&experiment->modules);
    gm_registry_free(&experiment->registry);
    gm_registry_free(&experiment->builtins);
    gm_pool_free(&experiment->pool);
    free(experiment);
}

const gm_object *gm_experiment_train(const gm_experiment *experiment) { return experiment->resolution.object; }

const gm_registry *gm_experiment_registry(const gm_experiment *experiment) { return &experiment->registry; }

const gm_program *gm_experiment_program(const gm_experiment *experiment) { return &experiment->program; }

const gm_resolution *gm_experiment_resolution(const gm_experiment *experiment) { return &experiment->resolution; }

static const char launcher_note[] = "-- Under a launcher, this file's train.num_devices is ignored.";

static void write_text(const gm_experiment *experiment, const gm_instance *root, gm_text *text) {
    gm_write_plugin_needs(text, saved_parts(experiment));
    if (experiment->modules.stored) gm_text_add(text, "%s", experiment->modules.stored);
    gm_save_config(text, &experiment->registry, &experiment->program, root);
    if (num_devices(experiment) > 1) gm_text_add(text, "%s\n", launcher_note);
}

void gm_experiment_text(const gm_experiment *experiment, gm_text *text) {
    write_text(experiment, experiment->resolution.root, text);
}

void gm_experiment_text_with_model(const gm_experiment *experiment, const gm_instance *model, gm_text *text) {
    gm_pool pool = {0};
    gm_instance root = *experiment->resolution.root;
    root.values = gm_pool_copy(&pool, root.values, gm_field_count(root.component) * sizeof *root.values);
    text->failed |= !root.values;
    if (root.values) {
        root.values[gm_find_field(root.component, "model")].instance = (gm_instance *)model;
        write_text(experiment, &root, text);
    }
    gm_pool_free(&pool);
}

bool gm_experiment_yields_to_launcher(const gm_experiment *experiment) {
    gm_place place = experiment->resolution.root->places[find_num_devices(experiment)];
    for (size_t i = 0; place.line && i < experiment->sources.files.count; i++) {
        const gm_source *file = &experiment->sources.files.items[i];
        if (strcmp(file->name, place.file) == 0 && strstr(file->text, launcher_note)) return true;
    }
    return false;
}

int64_t gm_experiment_world_size(const gm_experiment *experiment) { return experiment->sources.world_size; }

json_t *gm_experiment_module_hashes(const gm_experiment *experiment) {
    return gm_module_hashes(&experiment->modules, experiment->resolution.root);
}

json_t *gm_experiment_values(const gm_experiment *experiment) {
    json_t *values = gm_flat_values(experiment->resolution.root);
    if (json_object_update_new(values, gm_experiment_module_hashes(experiment)) == 0) return values;
    json_decref(values);
    return NULL;
}

gm_status gm_compare_experiments(gm_pool *pool, const gm_experiment *before, const gm_experiment *after,
                                 gm_changes *changes, gm_error *err) {
    GM_TRY(gm_compare(pool, before->resolution.root, after->resolution.root, changes, err));
    json_t *earlier = gm_experiment_module_hashes(before);
    json_t *later = gm_experiment_module_hashes(after);
    bool added = earlier && later && gm_add_module_changes(pool, earlier, later, changes);
    json_decref(earlier);
    json_decref(later);
    return added ? GM_OK : gm_out_of_memory(err);
}

json_t *gm_experiment_json(const gm_experiment *experiment) {
    return json_pack("{so so}", "macros", gm_macros_json(&experiment->program), "values",
                     gm_experiment_values(experiment));
}

json_t *gm_experiment_settings(const gm_experiment *experiment) {
    json_t *settings = gm_macros_json(&experiment->program);
    if (json_object_update_new(settings, gm_experiment_values(experiment)) == 0) return settings;
    json_decref(settings);
    return NULL;
}

json_t *gm_experiment_sources(const gm_experiment *experiment) { return gm_sources_to_json(&experiment->sources); }

#include "bindings/published/import.h"

#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>

#include "bindings/published/family.h"
#include "bindings/published/weights.h"
#include "bindings/run/derived.h"
#include "bindings/run/output_lock.h"
#include "core/base/files.h"
#include "core/base/json.h"
#include "core/train/progress.h"
#include "data/tokenizers/huggingface.h"
#include "data/tokenizers/tokenizer_json.h"

enum { FAULTS_SHOWN = 12 };

typedef struct {
    const char *folder, *output;
    gm_pool pool;
    json_t *families, *config;
    const char *config_path, *type;
    gm_published_model model;
    gm_safetensors tensors;
    const gm_safetensor **sources; /* One for each parameter. */
    bool *used;                    /* One for each tensor. */
    int faults;
    gm_error lines;
} importer;

static gm_status check_paths(const importer *im, gm_error *err) {
    struct stat info;
    if (gm_is_url(im->folder)) return gm_fail(err, GM_E_CONFIG, "cannot read '%s': %s", im->folder, GM_URL_ADVICE);
    if (gm_is_url(im->output)) return gm_fail(err, GM_E_CONFIG, "cannot write '%s': %s", im->output, GM_URL_ADVICE);
    if (!gm_is_folder(im->folder))
        return gm_fail(
            err, GM_E_CONFIG,
            "there is no folder '%s'; name the one that holds a model's config.json, as gimlet downloads nothing",
            im->folder);
    if (lstat(im->output, &info) == 0)
        return gm_fail(err, GM_E_CONFIG, "'%s' exists already; remove it, or name another file", im->output);
    return GM_OK;
}

static gm_status choose_family(importer *im, gm_error *err) {
    im->type = json_string_value(json_object_get(im->config, "model_type"));
    im->model.family = im->type ? json_object_get(im->families, im->type) : NULL;
    if (im->model.family) return GM_OK;
    gm_label known = {""};
    const char *name;
    json_t *family;
    json_object_foreach(im->families, name, family) {
        known = gm_format("%s%s%s", known.text, *known.text ? ", " : "", name);
    }
    if (!im->type) return gm_fail(err, GM_E_DATA, "it has no model_type; gimlet knows %s", known.text);
    return gm_fail(err, GM_E_DATA, "the model_type '%s' is an unknown architecture; gimlet knows %s", im->type,
                   known.text);
}

/* A value that the model refuses is a fault of the folder, not of the command line. */
static gm_status blame_config(const importer *im, gm_status status, gm_error *err) {
    return gm_context(err, gm_is_config_fault(status) ? GM_E_DATA : status, "'%s'", im->config_path);
}

static gm_status read_model(importer *im, gm_error *err) {
    im->config_path = gm_pool_format(&im->pool, "%s/config.json", im->folder);
    if (!im->config_path) return gm_out_of_memory(err);
    GM_TRY(gm_read_families(&im->families, err));
    GM_TRY(gm_read_json_object(im->config_path, &im->config, err));
    GM_TRY(blame_config(im, choose_family(im, err), err));
    GM_TRY(blame_config(im, gm_published_configure(&im->model, im->config, err), err));
    GM_TRY(gm_list_folder_tensors(&im->pool, im->folder, &im->tensors, err));
    GM_TRY(gm_read_huggingface_vocabulary(&im->pool, im->folder, &im->model.vocabulary, err));
    return blame_config(im, gm_published_trace(&im->model, err), err);
}

static bool steers_decoding(const importer *im, const char *key, const json_t *value) {
    const json_t *in_config = json_object_get(im->config, key);
    if (strstr(key, "_token_id")) return in_config && !json_equal(in_config, value);
    return *key != '_' && strcmp(key, "transformers_version") != 0 && strcmp(key, "use_cache") != 0;
}

/* With these settings, transformers would generate something else. */
static void warn_of_generation_config(importer *im, const gm_listener *listener) {
    const char *path = gm_pool_format(&im->pool, "%s/generation_config.json", im->folder), *key;
    if (!path || !gm_is_file(path)) return;
    json_t *settings, *value;
    gm_error fault, keys = {""};
    if (gm_read_json_object(path, &settings, &fault) != GM_OK) gm_tell(listener, GM_WARNING, "%s", fault.text);
    json_object_foreach(settings, key, value) {
        if (steers_decoding(im, key, value)) gm_error_set(&keys, "%s%s%s", keys.text, *keys.text ? ", " : "", key);
    }
    if (*keys.text)
        gm_tell(listener, GM_WARNING,
                "'%s' sets %s, which gimlet does not read; it decodes greedily unless train.model.decoding is set",
                path, keys.text);
    json_decref(settings);
}

/* Matching tensors with parameters. */

static void add_fault(importer *im, const char *name, gm_label what) {
    if (++im->faults <= FAULTS_SHOWN) gm_error_set(&im->lines, "%s\n  '%s' %s", im->lines.text, name, what.text);
}

static const gm_safetensor *find(const importer *im, const char *name) {
    const gm_safetensor *tensor = gm_find_folder_tensor(im->tensors, name);
    const char *prefix = json_string_value(json_object_get(im->model.family, "optional_prefix"));
    if (tensor || !prefix || !gm_after(name, prefix)) return tensor;
    return gm_find_folder_tensor(im->tensors, gm_after(name, prefix));
}

static void match_parameter(importer *im, size_t index) {
    gm_tensor_layout layout = im->model.layouts[index];
    const gm_safetensor *source = im->sources[index] = find(im, layout.name);
    if (!source) {
        if (layout.part == 0) add_fault(im, layout.name, gm_format("is missing"));
        return;
    }
    gm_type wanted = gm_laid_out_type(&im->model.parameters.items[index]->type, layout);
    wanted.dtype = source->type.dtype;
    bool *used = &im->used[source - im->tensors.items];
    if (*used && im->faults) return; /* One line is enough for all the parts. */
    *used = true;
    if (!source->is_float)
        add_fault(im, source->name, gm_format("is %s; expected F32, F16 or BF16", source->element));
    else if (!gm_type_equal(&source->type, &wanted))
        add_fault(
            im, source->name,
            gm_format("has the shape %s; expected %s", gm_show_shape(&source->type).text, gm_show_shape(&wanted).text));
}

static bool is_ignored(const importer *im, const char *name) {
    const json_t *patterns = json_object_get(im->model.family, "ignored");
    for (size_t i = 0; i < json_array_size(patterns); i++)
        if (fnmatch(gm_json_span(json_array_get(patterns, i)).bytes, name, 0) == 0) return true;
    return false;
}

/* transformers would use a copy that differs, so it cannot simply be dropped. */
static gm_status check_unused(importer *im, const gm_safetensor *tensor, gm_error *err) {
    const char *name = json_string_value(json_object_get(json_object_get(im->model.family, "copies"), tensor->name));
    const gm_safetensor *original = name ? find(im, name) : NULL;
    bool same = true;
    if (original) GM_TRY(gm_compare_safetensors(tensor, original, &same, err));
    if (!same) add_fault(im, tensor->name, gm_format("differs from '%s', to which it is tied", original->name));
    if (!name && !is_ignored(im, tensor->name)) add_fault(im, tensor->name, gm_format("is no part of that model"));
    return GM_OK;
}

static gm_status match(importer *im, gm_error *err) {
    im->sources = GM_NEW(&im->pool, const gm_safetensor *, im->model.parameters.count);
    im->used = GM_NEW(&im->pool, bool, im->tensors.count);
    if (!im->sources || !im->used) return gm_out_of_memory(err);
    for (size_t i = 0; i < im->model.parameters.count; i++) match_parameter(im, i);
    for (size_t i = 0; i < im->tensors.count; i++)
        if (!im->used[i]) GM_TRY(check_unused(im, &im->tensors.items[i], err));
    if (!im->faults) return GM_OK;
    return gm_fail(err, GM_E_DATA, "the tensors of '%s' do not fit its config.json:%s%s", im->folder, im->lines.text,
                   im->faults > FAULTS_SHOWN ? gm_format("\n  and %d more", im->faults - FAULTS_SHOWN).text : "");
}

static gm_status write_checkpoint(importer *im, gm_error *err) {
    const gm_published_model *m = &im->model;
    gm_description description = {0};
    json_t *state = gm_progress_to_json(&(gm_progress){0});
    gm_status status = state ? gm_describe(m->experiment, &description, err) : gm_out_of_memory(err);
    gm_checkpoint_header header = {0, gm_text_get(&description.config), description.sources, state, &m->spec};
    gm_tensors parameters = {m->parameters.items, m->parameters.count};
    if (status == GM_OK)
        status = gm_checkpoint_from_safetensors(im->output, &header, parameters, im->sources, m->layouts, err);
    gm_description_free(&description);
    json_decref(state);
    return status;
}

static gm_status write_output(importer *im, gm_error *err) {
    const char *parent = gm_parent_folder(&im->pool, im->output);
    GM_TRY(parent ? gm_make_folders(parent, err) : gm_out_of_memory(err));
    gm_output_lock lock;
    GM_TRY(gm_lock_output(im->output, &lock, err));
    gm_status status = check_paths(im, err); /* Another import may have ended meanwhile. */
    if (status == GM_OK) status = write_checkpoint(im, err);
    gm_unlock_output(&lock);
    return status;
}

gm_status gm_import_model(const char *folder, const char *output, const gm_listener *listener, json_t **result,
                          gm_error *err) {
    importer im = {folder, .output = output};
    gm_status status = check_paths(&im, err);
    if (status == GM_OK) status = read_model(&im, err);
    if (status == GM_OK) status = match(&im, err);
    if (status == GM_OK) warn_of_generation_config(&im, listener);
    if (status == GM_OK) status = write_output(&im, err);
    if (status == GM_OK)
        *result = json_pack("{so ss sI}", "path", gm_json_string(output), "model_type", im.type, "parameters",
                            (json_int_t)im.model.parameter_count);
    gm_published_close(&im.model);
    json_decref(im.config);
    json_decref(im.families);
    gm_pool_free(&im.pool);
    return status;
}

#include "bindings/published/export.h"

#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "bindings/published/family.h"
#include "bindings/published/weights.h"
#include "bindings/run/changes.h"
#include "bindings/run/derived.h"
#include "bindings/run/output_lock.h"
#include "bindings/run/restore.h"
#include "bindings/run/stored.h"
#include "core/base/files.h"
#include "core/base/json.h"
#include "core/train/train.h"
#include "data/tokenizers/huggingface_export.h"

typedef struct {
    const gm_listener *listener;
    gm_pool pool;
    gm_checkpoint *checkpoint;
    const gm_column *input;
    gm_experiment *stored;
    json_t *families, *settings;
    /* Once a family fits. */
    const char *type;
    json_t *config;
    gm_published_model model;
    gm_laid_out_arrays arrays;
    int64_t parameter_count;
} exporter;

/* Finding the family. The config.json that the macros give is read back as an import would, and must describe the
 * same model, as bindings may have changed what the macros made. */

static void add_vocabulary_keys(exporter *e, const json_t *family) {
    const gm_vocabulary *vocabulary = e->input->vocabulary;
    const json_t *given = json_object_get(e->settings, "train.model.start_id");
    json_int_t start = given && json_integer_value(given) >= 0 ? json_integer_value(given) : vocabulary->start;
    const char *key;
    json_t *role;
    json_object_foreach(json_object_get(family, "token_keys"), key, role) {
        json_int_t id = json_is_string(role) && strcmp(json_string_value(role), "end") == 0 ? vocabulary->end : start;
        gm_json_set(&e->config, key, id < 0 ? json_null() : json_integer(id));
    }
    json_int_t rows = json_integer_value(json_object_get(e->settings, "train.model.vocab_size"));
    gm_json_set(&e->config, "vocab_size", json_integer(GM_MAX(rows, vocabulary->count)));
}

static gm_status compare_models(exporter *e, gm_error *err) {
    const gm_train *own = gm_experiment_train(e->stored)->self, *usual = gm_experiment_train(e->model.experiment)->self;
    gm_changes changes;
    GM_TRY(gm_compare(&e->pool, usual->model->instance, own->model->instance, &changes, err));
    for (const gm_change *change = changes.items; change < changes.items + changes.count; change++) {
        bool is_in_config = strstr(change->path, ".start_id") || strstr(change->path, ".vocab_size");
        if (gm_matters_to_outputs(change) && !is_in_config)
            return gm_fail(err, GM_E_SHAPE, "%s is %s, not %s", change->path, change->after ? change->after : "absent",
                           change->before ? change->before : "absent");
    }
    GM_TRY(gm_published_trace(&e->model, err));
    return gm_check_parameters(e->checkpoint, e->model.learner, err);
}

static gm_status try_family(exporter *e, const char *type, const json_t *family, gm_error *err) {
    json_decref(e->config);
    gm_published_close(&e->model);
    e->config = gm_published_config(family, e->settings);
    if (!e->config) return GM_OK;
    gm_json_set(&e->config, "model_type", json_string(type));
    add_vocabulary_keys(e, family);
    if (!e->config) return gm_out_of_memory(err);
    e->model = (gm_published_model){family, .vocabulary = e->input->vocabulary};
    gm_status status = gm_published_configure(&e->model, e->config, err);
    if (status == GM_OK) status = compare_models(e, err);
    if (status == GM_OK) e->type = type;
    if (!gm_is_config_fault(status) && status != GM_E_DATA) return status;
    gm_tell(e->listener, GM_WARNING, "transformers' %s cannot express this model, so the export is plain: %s", type,
            err->text);
    return GM_OK;
}

static gm_status find_family(exporter *e, gm_error *err) {
    const gm_data_spec *spec = gm_checkpoint_get_header(e->checkpoint)->spec;
    int input = gm_find_column(spec, "input");
    if (input < 0 || !spec->columns[input].vocabulary) return GM_OK;
    e->input = &spec->columns[input];
    if (gm_load_stored_config(e->checkpoint, &e->stored, err) != GM_OK) { /* As for want of a plug-in. */
        gm_tell(e->listener, GM_WARNING, "the config cannot be read, so the export is plain: %s", err->text);
        return GM_OK;
    }
    GM_TRY(gm_read_families(&e->families, err));
    if (!(e->settings = gm_experiment_settings(e->stored))) return gm_out_of_memory(err);
    const char *type;
    json_t *family;
    json_object_foreach(e->families, type, family) {
        if (!e->type) GM_TRY(try_family(e, type, family, err));
    }
    return GM_OK;
}

/* Writing. */

static gm_status add_array(exporter *e, const char *tensor_path, gm_tensor_layout layout, gm_error *err) {
    const char *mean_path = gm_pool_format(&e->pool, "average/%s", gm_parameter_path(tensor_path));
    if (!mean_path) return gm_out_of_memory(err);
    const gm_stored_array *array = gm_checkpoint_find(e->checkpoint, tensor_path);
    const gm_stored_array *mean = gm_checkpoint_find(e->checkpoint, mean_path);
    if (mean && mean->is_tensor && gm_type_equal(&mean->type, &array->type)) array = mean;
    if (array->type.dtype != GM_F32) return gm_fail(err, GM_E_CHECKPOINT, "'%s' is not float32", array->path);
    e->parameter_count += gm_elements(&array->type);
    return GM_PUSH(&e->pool, &e->arrays, (gm_laid_out_array){array, layout}) ? GM_OK : gm_out_of_memory(err);
}

static gm_status choose_arrays(exporter *e, gm_error *err) {
    if (gm_has_moving_average(e->checkpoint))
        gm_tell(e->listener, GM_NOTE, "exporting the moving average of the weights");
    for (size_t i = 0; e->type && i < e->model.parameters.count; i++)
        GM_TRY(add_array(e, e->model.parameters.items[i]->path, e->model.layouts[i], err));
    gm_stored_arrays all = gm_checkpoint_arrays(e->checkpoint);
    for (const gm_stored_array *array = all.items; !e->type && array < all.items + all.count; array++)
        if (array->is_tensor && gm_parameter_path(array->path) && !gm_is_teacher_tensor(array->path))
            GM_TRY(add_array(e, array->path, (gm_tensor_layout){gm_parameter_path(array->path), .parts = 1}, err));
    return GM_OK;
}

static gm_status fill_folder(exporter *e, const char *folder, gm_error *err) {
    const char *weights = gm_pool_format(&e->pool, "%s/" GM_WEIGHTS_FILE, folder);
    const char *config = gm_pool_format(&e->pool, "%s/config.%s", folder, e->type ? "json" : "lua");
    if (!weights || !config) return gm_out_of_memory(err);
    GM_TRY(gm_write_safetensors(weights, e->checkpoint, e->arrays, err));
    const char *text = gm_checkpoint_get_header(e->checkpoint)->config;
    if (!e->type) return gm_write_file(config, text, strlen(text), err);
    const char *prefix = e->input->preparation.prefix;
    if (prefix && *prefix) gm_tell(e->listener, GM_NOTE, "in transformers, start each input with \"%s\"", prefix);
    GM_TRY(gm_write_json_file(config, json_incref(e->config), err));
    return gm_write_huggingface_tokenizer(e->input, folder, e->listener, err);
}

static int find_content(const char *path, const struct stat *info, int kind, struct FTW *place) {
    (void)path, (void)info;
    return place->level > 0 || kind != FTW_D;
}

/* Renaming replaces nothing but an empty folder, so no file can be lost even to a race. */
static gm_status write_beside(exporter *e, const char *folder, gm_error *err) {
    const char *temporary = gm_pool_format(&e->pool, "%s.gimlet-tmp", folder);
    if (!temporary) return gm_out_of_memory(err);
    gm_remove_tree(temporary); /* That of an export which was killed. */
    if (mkdir(temporary, 0777) != 0) return gm_fail_on("make", temporary, err);
    gm_status status = fill_folder(e, temporary, err);
    if (status == GM_OK) status = gm_commit_file(temporary, folder, err);
    if (status != GM_OK) gm_remove_tree(temporary);
    return status;
}

static gm_status write_folder(exporter *e, const char *folder, gm_error *err) {
    const char *parent = gm_parent_folder(&e->pool, folder);
    GM_TRY(parent ? gm_make_folders(parent, err) : gm_out_of_memory(err));
    gm_output_lock lock;
    GM_TRY(gm_lock_output(folder, &lock, err));
    gm_status status = write_beside(e, folder, err);
    gm_unlock_output(&lock);
    return status;
}

static gm_status run(exporter *e, const char *path, const char *folder, gm_error *err) {
    if (gm_is_url(folder)) return gm_fail(err, GM_E_CONFIG, "cannot write '%s': %s", folder, GM_URL_ADVICE);
    const char *absolute = gm_absolute_path(&e->pool, NULL, folder);
    if (!absolute) return gm_out_of_memory(err);
    if (nftw(absolute, find_content, 4, FTW_PHYS) > 0)
        return gm_fail(err, GM_E_CONFIG, "'%s' exists already, and is no empty folder; name another", folder);
    GM_TRY(gm_open_newest_checkpoint(path, e->listener, &e->checkpoint, err));
    GM_TRY(find_family(e, err));
    GM_TRY(choose_arrays(e, err));
    return write_folder(e, absolute, err);
}

gm_status gm_export_model(const char *path, const char *folder, const gm_listener *listener, json_t **result,
                          gm_error *err) {
    exporter e = {.listener = listener};
    gm_status status = run(&e, path, folder, err);
    if (status == GM_OK)
        *result = json_pack("{so so sI}", "path", gm_json_string(folder), "model_type", gm_json_string(e.type),
                            "parameters", (json_int_t)e.parameter_count);
    gm_published_close(&e.model);
    json_decref(e.config);
    json_decref(e.settings);
    json_decref(e.families);
    gm_experiment_free(e.stored);
    gm_checkpoint_close(e.checkpoint);
    gm_pool_free(&e.pool);
    return status;
}

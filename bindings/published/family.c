#include "bindings/published/family.h"

#include <stdlib.h>
#include <string.h>

#include "bindings/lua/sources.h"
#include "bindings/run/restore.h"
#include "bindings/run/setup.h"
#include "bindings/run/stored.h"
#include "core/base/json.h"
#include "core/train/warm_start.h"
#include "data/tokenizers/tokenizer_json.h"

#define FAMILIES_FILE "published_models.json"

gm_status gm_read_families(json_t **families, gm_error *err) {
    gm_pool pool = {0};
    gm_sources sources;
    gm_lookup lookup = {.name = FAMILIES_FILE};
    gm_status status = gm_sources_init(&sources, &pool, err);
    if (status == GM_OK)
        status = gm_context(err, gm_sources_find(&sources, &lookup, true, err), "cannot read '%s'", lookup.name);
    if (status == GM_OK) status = gm_read_json_object(sources.files.items[lookup.source - 1].path, families, err);
    gm_pool_free(&pool);
    return status;
}

static bool has_members(const json_t *object, json_t *wanted) {
    const char *key;
    json_t *value;
    json_object_foreach(wanted, key, value) {
        if (!json_equal(json_object_get(object, key), value)) return false;
    }
    return true;
}

/* Between config.json and macros. A key's rule is a macro's name, or a list of choices: [value, {macros}]. */

static gm_label show(const json_t *value) {
    gm_text text = {0};
    gm_json_write(&text, value, GM_JSON_LINE);
    gm_label shown = gm_format("%.*s", (int)strcspn(gm_text_get(&text), "\n"), gm_text_get(&text));
    gm_text_free(&text);
    return shown;
}

static gm_status read_key(const char *key, const json_t *rule, json_t *value, json_t *macros, gm_error *err) {
    if (json_is_string(rule)) {
        if (!json_is_number(value))
            return gm_fail(err, GM_E_DATA, "%s is %s; expected a number", key, show(value).text);
        return json_object_set(macros, json_string_value(rule), value) == 0 ? GM_OK : gm_out_of_memory(err);
    }
    gm_error known = {""};
    for (size_t i = 0; i < json_array_size(rule); i++) {
        const json_t *choice = json_array_get(rule, i);
        if (json_equal(json_array_get(choice, 0), value)) {
            json_object_update(macros, json_array_get(choice, 1));
            return GM_OK;
        }
        gm_error_set(&known, "%s%s%s", known.text, i ? ", " : "; it has ", show(json_array_get(choice, 0)).text);
    }
    return gm_fail(err, GM_E_DATA, "%s is %s, which gimlet does not have%s", key, show(value).text, known.text);
}

/* A key that is absent leaves the default of the family's config, and a later key wins. */
static gm_status read_keys(json_t *rules, const json_t *config, json_t *macros, gm_error *err) {
    const char *key;
    json_t *rule;
    json_object_foreach(rules, key, rule) {
        json_t *value = json_object_get(config, key);
        if (value && !json_is_null(value)) GM_TRY(read_key(key, rule, value, macros, err));
    }
    return GM_OK;
}

static gm_status load_experiment(gm_published_model *m, json_t *macros, gm_error *err) {
    gm_text text = {0};
    gm_text_add(&text, "include %s\n", show(json_object_get(m->family, "config")).text);
    const char *name;
    json_t *value;
    json_object_foreach(macros, name, value) { gm_text_add(&text, "%s = %s\n", name, show(value).text); }
    gm_experiment_request request = {.text = gm_text_get(&text), .text_name = "published.lua"};
    gm_status status = text.failed ? gm_out_of_memory(err) : gm_load_experiment(request, &m->experiment, err);
    gm_text_free(&text);
    GM_TRY(status);
    m->macros = gm_experiment_settings(m->experiment);
    return m->macros ? GM_OK : gm_out_of_memory(err);
}

gm_status gm_published_configure(gm_published_model *m, const json_t *config, gm_error *err) {
    json_t *macros = json_object();
    gm_status status =
        macros ? read_keys(json_object_get(m->family, "keys"), config, macros, err) : gm_out_of_memory(err);
    if (status == GM_OK) status = read_keys(json_object_get(m->family, "import_keys"), config, macros, err);
    if (status == GM_OK) status = load_experiment(m, macros, err);
    json_decref(macros);
    return status;
}

/* NULL if no choice fits. */
static json_t *value_for(const json_t *rule, const json_t *macros) {
    if (json_is_string(rule)) return json_object_get(macros, json_string_value(rule));
    for (size_t i = 0; i < json_array_size(rule); i++) {
        const json_t *choice = json_array_get(rule, i);
        if (has_members(macros, json_array_get(choice, 1))) return json_array_get(choice, 0);
    }
    return NULL;
}

json_t *gm_published_config(const json_t *family, const json_t *macros) {
    json_t *config = json_object(), *rule;
    const char *key;
    json_object_foreach(json_object_get(family, "keys"), key, rule) {
        json_t *value = value_for(rule, macros);
        if (value || json_is_string(rule)) gm_json_set(&config, key, json_incref(value));
    }
    return config;
}

/* From parameters to tensors. A rule is [pattern, name, {options}]. */

/* Layers count from 1 in a parameter's path, and from 0 in PyTorch. */
static const char *counted_from_zero(gm_pool *pool, const char *path) {
    gm_text text = {0};
    while (*path) {
        size_t size = strcspn(path, "/");
        if (strspn(path, "0123456789") == size)
            gm_text_add(&text, "%lld", strtoll(path, NULL, 10) - 1);
        else
            gm_text_append(&text, path, size);
        path += size;
        if (*path) gm_text_append(&text, path++, 1);
    }
    const char *result = text.failed ? NULL : gm_pool_string(pool, gm_text_get(&text));
    gm_text_free(&text);
    return result;
}

static gm_status lay_out(gm_published_model *m, const char *path, gm_tensor_layout *layout, gm_error *err) {
    const json_t *rules = json_object_get(m->family, "tensors");
    const char *counted = counted_from_zero(&m->pool, path);
    if (!counted) return gm_out_of_memory(err);
    for (size_t i = 0; i < json_array_size(rules); i++) {
        const char *pattern, *name;
        int transposed = false, part = 1, parts = 1;
        json_t *rule = json_array_get(rules, i), *options = json_array_get(rule, 2), *when = NULL;
        if (json_unpack(rule, "[ss]", &pattern, &name) != 0 ||
            (options && json_unpack(options, "{s?b s?i s?i s?o!}", "transposed", &transposed, "part", &part, "of",
                                    &parts, "when", &when) != 0) ||
            part < 1 || part > parts)
            return gm_fail(err, GM_E_CONFIG, FAMILIES_FILE ": %s is no rule for tensors", show(rule).text);
        if (!has_members(m->macros, when)) continue;
        gm_error renaming;
        gm_error_set(&renaming, "%s=%s", pattern, name);
        size_t missed;
        *layout = (gm_tensor_layout){.transposed = transposed, .part = part - 1, .parts = parts};
        gm_strings one = {(const char *[]){renaming.text}, 1};
        GM_TRY(gm_context(err, gm_stored_name(&m->pool, one, counted, &layout->name, &missed, err), FAMILIES_FILE));
        if (!missed) return GM_OK;
    }
    return gm_fail(err, GM_E_CONFIG, FAMILIES_FILE " has no name for the parameter '%s'", path);
}

/* As parallel_text or text would give it. */
static void describe_data(gm_published_model *m) {
    bool pairs = json_is_true(json_object_get(m->family, "reads_pairs"));
    json_int_t length = json_integer_value(json_object_get(m->macros, "train.model.max_positions"));
    gm_column column = {"target",
                        GM_TYPE(GM_I32, {"length", GM_MAX(length, 1)}),
                        m->vocabulary->count,
                        .vocabulary = m->vocabulary,
                        .preparation.marks_end = pairs,
                        .ragged = pairs};
    m->spec = (gm_data_spec){.count = 2, .columns = {column, column}, .batch_size = 1, .examples = 1};
    m->spec.columns[0].name = "input";
    if (pairs) m->spec.columns[0].preparation.prefix = "";
}

gm_status gm_published_trace(gm_published_model *m, gm_error *err) {
    describe_data(m);
    gm_learner_options options = gm_model_options(gm_experiment_train(m->experiment), &m->spec, NULL, NULL);
    options.device = GM_DEVICE_CPU;
    GM_TRY(gm_learner_open(&options, &m->learner, err));
    gm_tensors state = gm_learner_state(m->learner);
    m->layouts = GM_NEW(&m->pool, gm_tensor_layout, state.count);
    if (!m->layouts) return gm_out_of_memory(err);
    for (size_t i = 0; i < state.count; i++) {
        const char *path = gm_parameter_path(state.items[i]->path);
        if (!path) continue;
        GM_TRY(lay_out(m, path, &m->layouts[m->parameters.count], err));
        if (!GM_PUSH(&m->pool, &m->parameters, state.items[i])) return gm_out_of_memory(err);
        m->parameter_count += gm_elements(&state.items[i]->type);
    }
    return GM_OK;
}

void gm_published_close(gm_published_model *m) {
    gm_learner_close(m->learner);
    json_decref(m->macros);
    gm_experiment_free(m->experiment);
    gm_pool_free(&m->pool);
    *m = (gm_published_model){0};
}

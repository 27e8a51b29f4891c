#include "bindings/report/row.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "bindings/report/curves.h"
#include "bindings/run/metrics_log.h"
#include "bindings/run/stored.h"
#include "core/base/files.h"
#include "core/base/json.h"

typedef struct {
    gm_row *row;
    json_t *cache;
    gm_folder folder;
    json_t *logged; /* {"step", "train", "eval"}, from the log's last lines. */
    gm_curves curves;
    bool with_curves;
    gm_text damage;
} reading;

static void note_damage(reading *r, const char *text) {
    gm_text_add(&r->damage, "%s%.*s", r->damage.size ? "; " : "", (int)strcspn(text, "\n"), text);
}

/* Takes any failure but a lack of memory as damage. */
static gm_status tolerate(reading *r, gm_status status, const gm_error *err) {
    if (status == GM_OK || status == GM_E_MEMORY) return status;
    note_damage(r, err->text);
    return GM_OK;
}

/* Reading a pipe in a file's place would never end. */
static bool has_file(reading *r, const char *path) {
    struct stat info;
    bool regular = stat(path, &info) == 0 && S_ISREG(info.st_mode);
    if (!regular) note_damage(r, gm_format("%s is missing", gm_last_name(path)).text);
    return regular;
}

/* The log. */

static gm_status read_line(void *context, const gm_log_line *line, gm_error *err) {
    reading *r = context;
    if (line->torn) return GM_OK;
    if (!line->metrics)
        return gm_fail(err, GM_E_DATA, "metrics.jsonl:%" PRId64 ": not a line of metrics", line->number);
    gm_json_set(&r->logged, "step", json_integer(line->step));
    if (strcmp(line->split, "train") == 0 || strcmp(line->split, "eval") == 0)
        gm_json_set(&r->logged, line->split, json_incref(line->metrics));
    if (!r->logged) return gm_out_of_memory(err);
    return r->with_curves ? gm_curves_add(&r->curves, line->step, line->split, line->metrics, err) : GM_OK;
}

static gm_status read_log(reading *r, gm_error *err) {
    r->logged = json_pack("{s{} s{}}", "train", "eval");
    if (has_file(r, r->folder.metrics)) GM_TRY(tolerate(r, gm_log_read(r->folder.metrics, read_line, r, err), err));
    if (r->with_curves) r->row->curves = gm_curves_json(&r->curves);
    return r->logged && (r->row->curves || !r->with_curves) ? GM_OK : gm_out_of_memory(err);
}

/* The config. */

static gm_key hash_members(gm_key key, const json_t *list, const char *member) {
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *text = json_string_value(json_object_get(json_array_get(list, i), member));
        key = gm_key_with(gm_key_named(key, text ? text : ""), text != NULL);
    }
    return key;
}

/* Relative file names depend on the working folder, and defaults on the version. */
static gm_key hash_files(const json_t *sources, const json_t *record) {
    const char *folder = json_string_value(json_object_get(sources, "folder"));
    const char *version = json_string_value(json_object_get(record, "version"));
    gm_key key = gm_key_named(gm_key_named(0, folder ? folder : ""), version ? version : "");
    key = hash_members(key, json_object_get(sources, "files"), "text");
    return hash_members(key, json_object_get(sources, "variables"), "value");
}

static bool is_override(gm_place place) { return place.file && !place.line; }

static json_t *list_overridden(gm_pool *pool, const gm_experiment *experiment) {
    const gm_program *program = gm_experiment_program(experiment);
    const gm_resolution *resolution = gm_experiment_resolution(experiment);
    json_t *names = json_object();
    for (size_t i = 0; i < program->macros.count; i++) {
        const gm_macro *macro = &program->macros.items[i];
        for (size_t j = 0; j < macro->assignments.count; j++)
            if (is_override(macro->assignments.items[j].place)) gm_json_set(&names, macro->name, json_true());
    }
    for (size_t i = 0; i < resolution->contests.count; i++) {
        const gm_instance *instance = resolution->contests.items[i].instance;
        const gm_field *field = resolution->contests.items[i].field;
        if (is_override(instance->places[field - instance->component->fields]))
            gm_json_set(&names, gm_pool_format(pool, "%s.%s", instance->path, field->name), json_true());
    }
    return names;
}

/* Overrides of the same names reach the same values, in configs of the same shape. A reference names more. */
static gm_key hash_reach(gm_key key, const json_t *overrides, const json_t *settings) {
    for (size_t i = 0; i < json_array_size(overrides); i++) {
        const char *text = json_string_value(json_array_get(overrides, i));
        bool whole = !text || strchr(text, '{');
        for (; text && *text && (whole || *text != '='); text++) key = gm_key_with(key, (unsigned char)*text);
        key = gm_key_with(key, 0);
    }
    const char *name;
    const json_t *value;
    json_object_foreach((json_t *)settings, name, value) key = gm_key_named(key, name);
    return key;
}

/* Evaluating the sources takes as long as all the rest, so a sweep's trials share the answer. */
static gm_status find_overridden(reading *r, const json_t *sources, gm_key files, gm_error *err) {
    gm_label key = gm_format("%" PRIx64, hash_reach(files, json_object_get(sources, "overrides"), r->row->settings));
    r->row->overridden = json_incref(json_object_get(r->cache, key.text));
    if (r->row->overridden) return GM_OK;
    gm_experiment *experiment;
    GM_TRY(gm_load_experiment((gm_experiment_request){.sources = sources}, &experiment, err));
    r->row->overridden = list_overridden(&r->folder.pool, experiment);
    gm_experiment_free(experiment);
    return json_object_set(r->cache, key.text, r->row->overridden) == 0 ? GM_OK : gm_out_of_memory(err);
}

/* The sources only say where the values came from. Without them, a report has more columns and is still right. */
static gm_status read_origins(reading *r, gm_error *err) {
    json_t *sources = gm_is_file(r->folder.sources) ? gm_folder_read_sources(&r->folder) : NULL;
    if (!sources) return GM_OK;
    gm_key files = hash_files(sources, r->folder.record);
    gm_status status = find_overridden(r, sources, files, err);
    if (status == GM_OK) r->row->files = files;
    json_decref(sources);
    return status == GM_E_MEMORY ? status : GM_OK;
}

static gm_status read_config(reading *r, gm_error *err) {
    if (!has_file(r, r->folder.config)) return GM_OK;
    gm_experiment *experiment;
    gm_status status = gm_load_experiment((gm_experiment_request){.files = {&r->folder.config, 1}}, &experiment, err);
    if (status != GM_OK) return tolerate(r, gm_context(err, status, "config.lua"), err);
    r->row->settings = gm_experiment_settings(experiment);
    gm_experiment_free(experiment);
    return r->row->settings ? read_origins(r, err) : gm_out_of_memory(err);
}

/* The summary. */

static bool is_outcome(const char *status) {
    for (gm_outcome outcome = GM_RUNNING; outcome <= GM_FAILED; outcome++)
        if (strcmp(status, gm_outcome_name(outcome)) == 0) return true;
    return false;
}

/* NULL if run.json is of no use. */
static const char *recorded_status(reading *r) {
    const char *status;
    json_int_t step;
    json_t *summary = json_object_get(r->folder.record, "summary");
    if (json_unpack(summary, "{ss sI s{} s{}}", "status", &status, "step", &step, "train", "eval") == 0 &&
        is_outcome(status))
        return status;
    if (has_file(r, r->folder.record_path)) note_damage(r, "run.json is not a record of a run");
    return NULL;
}

/* run.json is written as a run starts and as it ends, so in between the log knows more. A run that has only just
 * started lacks some files, and so does one that was killed or failed then. */
static gm_status summarize(reading *r, bool has_writer, gm_error *err) {
    const char *status = recorded_status(r);
    bool unended = status && strcmp(status, gm_outcome_name(GM_RUNNING)) == 0;
    json_t *summary = status ? json_deep_copy(json_object_get(r->folder.record, "summary")) : json_object();
    r->row->summary = summary;
    if ((!status || unended) && json_object_update(summary, r->logged) != 0) return gm_out_of_memory(err);
    bool began = json_object_get(r->logged, "step") || json_integer_value(json_object_get(summary, "step"));
    if (unended) status = has_writer ? gm_outcome_name(GM_RUNNING) : "killed";
    if (!status && has_writer && !began) status = gm_outcome_name(GM_RUNNING);
    if (!status && !began && r->row->trial && !gm_is_file(r->folder.record_path)) status = "pending";
    if (r->damage.size && (began || !status)) {
        status = "damaged";
        gm_json_set(&r->row->summary, "error", gm_json_string(gm_text_get(&r->damage)));
    }
    gm_json_set(&r->row->summary, "status", json_string(status));
    gm_json_set(&r->row->summary, "output_dir", gm_json_string(r->folder.path)); /* It may have moved. */
    return r->row->summary && !r->damage.failed ? GM_OK : gm_out_of_memory(err);
}

static gm_status read_all(reading *r, gm_error *err) {
    bool has_writer;
    gm_status looked = gm_folder_look(r->row->path, &r->folder, &has_writer, err);
    GM_TRY(r->folder.record_path ? tolerate(r, looked, err) : looked); /* A newer format spoils only its own row. */
    r->row->data_files = json_incref(json_object_get(r->folder.record, "data_files"));
    GM_TRY(read_config(r, err));
    GM_TRY(read_log(r, err));
    return summarize(r, has_writer, err);
}

gm_status gm_row_read(gm_row *row, bool with_curves, json_t *cache, gm_error *err) {
    reading r = {.row = row, .cache = cache, .with_curves = with_curves};
    gm_status status = read_all(&r, err);
    gm_folder_close(&r.folder);
    json_decref(r.logged);
    gm_curves_free(&r.curves);
    gm_text_free(&r.damage);
    return status;
}

bool gm_row_is(const gm_row *row, const char *status) {
    return strcmp(json_string_value(json_object_get(row->summary, "status")), status) == 0;
}

void gm_row_free(gm_row *row) {
    json_decref(row->sweep);
    json_decref(row->summary);
    json_decref(row->settings);
    json_decref(row->overridden);
    json_decref(row->data_files);
    json_decref(row->curves);
}

#include "core/train/progress.h"

#include <math.h>
#include <string.h>

#include "core/base/json.h"
#include "core/config/tree.h"

const char *gm_outcome_name(gm_outcome outcome) {
    static const char *const names[] = {[GM_RUNNING] = "running",   [GM_FINISHED] = "finished",
                                        [GM_STOPPED] = "stopped",   [GM_EARLY_STOPPED] = "early_stopped",
                                        [GM_DIVERGED] = "diverged", [GM_FAILED] = "failed"};
    return names[outcome];
}

void gm_progress_free(gm_progress *progress) {
    json_decref(progress->hooks);
    gm_pool_free(&progress->pool);
    *progress = (gm_progress){0};
}

static gm_status make_room(gm_pool *pool, gm_record *record, int count, gm_error *err) {
    record->metrics.count = 0;
    if (count <= record->room) return GM_OK;
    record->metrics.items = GM_NEW(pool, gm_metric, (size_t)count);
    record->room = record->metrics.items ? count : 0;
    return record->metrics.items ? GM_OK : gm_out_of_memory(err);
}

/* The names rarely change, so a step allocates nothing. */
static gm_status append(gm_pool *pool, gm_record *record, gm_metric metric, gm_error *err) {
    gm_metric *kept = &record->metrics.items[record->metrics.count];
    if (!kept->name || strcmp(kept->name, metric.name) != 0) kept->name = gm_pool_string(pool, metric.name);
    if (!kept->name) return gm_out_of_memory(err);
    kept->value = metric.value;
    record->metrics.count++;
    return GM_OK;
}

gm_status gm_progress_keep(gm_progress *progress, gm_record *record, int64_t step, gm_metrics metrics, gm_error *err) {
    GM_TRY(make_room(&progress->pool, record, metrics.count, err));
    record->step = step;
    for (int i = 0; i < metrics.count; i++) GM_TRY(append(&progress->pool, record, metrics.items[i], err));
    return GM_OK;
}

json_t *gm_metrics_to_json(const gm_metrics *metrics) {
    json_t *json = json_object();
    for (int i = 0; i < metrics->count; i++)
        gm_json_set(&json, metrics->items[i].name, gm_json_real(metrics->items[i].value));
    return json;
}

static json_t *record_to_json(const gm_record *record) {
    return json_pack("{sI so}", "step", (json_int_t)record->step, "metrics", gm_metrics_to_json(&record->metrics));
}

static json_t *cursor_to_json(const gm_cursor *cursor) {
    json_t *json = json_array();
    for (int i = 0; i < GM_CURSOR_SIZE; i++) gm_json_append(&json, json_integer(cursor->at[i]));
    return json;
}

json_t *gm_progress_to_json(const gm_progress *progress) {
    return json_pack("{so so so so so}", "train", record_to_json(&progress->train), "logged",
                     record_to_json(&progress->logged), "eval", record_to_json(&progress->eval), "cursor",
                     cursor_to_json(&progress->cursor), "hooks",
                     progress->hooks ? json_incref(progress->hooks) : json_object());
}

static gm_status invalid(const char *key, gm_error *err) {
    return gm_fail(err, GM_E_CHECKPOINT, "the stored state has no valid '%s'", key);
}

static gm_status read_record(const json_t *state, const char *key, gm_pool *pool, gm_record *record, gm_error *err) {
    json_int_t step;
    json_t *metrics, *value;
    const char *name;
    if (json_unpack(json_object_get(state, key), "{sI so}", "step", &step, "metrics", &metrics) != 0 || step < 0 ||
        !json_is_object(metrics))
        return invalid(key, err);
    record->step = step;
    GM_TRY(make_room(pool, record, (int)json_object_size(metrics), err));
    json_object_foreach(metrics, name, value)
        GM_TRY(append(pool, record, (gm_metric){name, json_is_number(value) ? json_number_value(value) : NAN}, err));
    return GM_OK;
}

gm_status gm_progress_from_json(const json_t *json, gm_progress *progress, gm_error *err) {
    GM_TRY(read_record(json, "train", &progress->pool, &progress->train, err));
    GM_TRY(read_record(json, "logged", &progress->pool, &progress->logged, err));
    GM_TRY(read_record(json, "eval", &progress->pool, &progress->eval, err));
    const json_t *cursor = json_object_get(json, "cursor"), *hooks = json_object_get(json, "hooks");
    if (!json_is_array(cursor) || json_array_size(cursor) > GM_CURSOR_SIZE) return invalid("cursor", err);
    for (size_t i = 0; i < json_array_size(cursor); i++) {
        if (!json_is_integer(json_array_get(cursor, i))) return invalid("cursor", err);
        progress->cursor.at[i] = json_integer_value(json_array_get(cursor, i));
    }
    if (!json_is_object(hooks)) return invalid("hooks", err);
    progress->hooks = json_deep_copy(hooks);
    return progress->hooks ? GM_OK : gm_out_of_memory(err);
}

json_t *gm_progress_memory(gm_progress *progress, const gm_object *owner) {
    const char *path = owner->instance->path;
    if (!progress->hooks) progress->hooks = json_object();
    if (!json_is_object(json_object_get(progress->hooks, path)) &&
        json_object_set_new(progress->hooks, path, json_object()) != 0)
        return NULL;
    return json_object_get(progress->hooks, path);
}

#include "bindings/run/summary.h"

#include <limits.h>
#include <math.h>
#include <unistd.h>

#include "bindings/plugins.h"
#include "core/base/json.h"
#include "core/base/version.h"
#include "core/parallel/agreement.h"

/* A start that has made no step keeps the earlier one's times. */
static void set_seconds(const gm_folder *folder, json_t **summary, const char *key, double seconds) {
    const json_t *earlier = json_object_get(gm_stored_summary(folder), key);
    gm_json_set(summary, key,
                gm_json_real(isnan(seconds) && json_is_number(earlier) ? json_number_value(earlier) : seconds));
}

static json_t *describe_mesh(const gm_mesh *mesh) {
    json_t *sizes = json_object();
    for (int i = 0; i < GM_MESH_AXES; i++)
        gm_json_set(&sizes, gm_mesh_axis_names[i], json_integer(mesh ? mesh->sizes[i] : 1));
    return sizes;
}

json_t *gm_summarize(gm_training *training, const gm_setup *setup, const gm_folder *folder) {
    gm_training *t = training;
    json_t *summary =
        json_pack("{ss sI so sI ss}", "status", gm_outcome_name(t->outcome), "step", (json_int_t)t->progress.train.step,
                  "output_dir", gm_json_string(folder->path), "parameters",
                  (json_int_t)gm_learner_cost(setup->learner).parameters, "device", gm_learner_device(setup->learner));
    gm_json_set(&summary, "ranks", json_integer(gm_rank_count(t->world)));
    gm_json_set(&summary, "mesh", describe_mesh(setup->seat.mesh));
    set_seconds(folder, &summary, "step_seconds", gm_step_times_median(&t->times));
    set_seconds(folder, &summary, "data_wait", gm_step_times_wait_share(&t->times));
    if (t->train->timed_steps) {
        gm_recent_times recent = gm_step_times_recent(&t->times, t->train->timed_steps);
        set_seconds(folder, &summary, "step_seconds_mean", recent.mean);
        set_seconds(folder, &summary, "step_seconds_std", recent.spread);
    }
    const gm_metrics *last = &t->progress.train.metrics;
    const gm_metric *rate = gm_find_metric(*last, "lr");
    gm_json_set(&summary, "average_loss", gm_json_real(t->steps_made ? t->loss_sum / (double)t->steps_made : NAN));
    gm_json_set(&summary, "last_loss", gm_json_real(last->count ? last->items[0].value : NAN));
    gm_json_set(&summary, "last_learning_rate", gm_json_real(rate ? rate->value : NAN));
    gm_json_set(&summary, "last_step", json_integer(t->progress.train.step));
    gm_json_set(&summary, "num_steps", json_integer(t->steps_made));
    gm_json_set(&summary, "train", gm_metrics_to_json(&t->progress.train.metrics));
    gm_json_set(&summary, "eval", gm_metrics_to_json(&t->progress.eval.metrics));
    return summary;
}

/* A new array. */
static json_t *stored_list(const gm_folder *folder, const char *key) {
    json_t *list = json_object_get(folder->record, key);
    return json_is_array(list) ? json_copy(list) : json_array();
}

static bool lists(const json_t *paths, const json_t *path) {
    for (size_t i = 0; i < json_array_size(paths); i++)
        if (json_equal(json_array_get(paths, i), path)) return true;
    return false;
}

static json_t *changed_paths(const gm_folder *folder, gm_changes changes) {
    json_t *paths = stored_list(folder, "changed");
    for (size_t i = 0; i < changes.count; i++) {
        json_t *path = gm_json_string(changes.items[i].path);
        if (!lists(paths, path)) gm_json_append(&paths, json_incref(path));
        json_decref(path);
    }
    return paths;
}

gm_status gm_write_run_record(gm_folder *folder, gm_run_inputs inputs, json_t *summary, gm_error *err) {
    char host[HOST_NAME_MAX + 1] = {0};
    if (gethostname(host, HOST_NAME_MAX) != 0) host[0] = '\0';
    json_t *command = json_array();
    for (size_t i = 0; i < inputs.command.count; i++) gm_json_append(&command, gm_json_string(inputs.command.items[i]));
    json_t *record = json_pack("{so ss so so sO}", "command", command, "version", gm_version(), "host",
                               gm_json_string(host), "plugins", gm_plugins_json(), "data_files", inputs.data_files);
    gm_json_set(&record, "origins", inputs.resumes ? stored_list(folder, "origins") : gm_origins_json(inputs.origins));
    gm_json_set(&record, "changed", changed_paths(folder, inputs.changes));
    gm_json_set(&record, "status", json_incref(json_object_get(summary, "status")));
    gm_json_set(&record, "summary", summary);
    return gm_folder_write_record(folder, record, err);
}

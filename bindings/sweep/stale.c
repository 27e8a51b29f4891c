#include "bindings/sweep/stale.h"

#include "bindings/run/data_files.h"
#include "core/base/files.h"

/* Makes `known` if need be. Without memory it stays short, and at worst a warning is missed. */
static void add_unknown(json_t **known, const json_t *files) {
    if (!*known) *known = json_array();
    for (size_t i = 0; i < json_array_size(files); i++)
        if (!gm_find_same_path(*known, json_array_get(files, i))) json_array_append(*known, json_array_get(files, i));
}

gm_status gm_note_present_inputs(gm_study *study, const gm_object *train, const gm_setup *setup, gm_error *err) {
    if (!gm_is_folder(study->folder)) return GM_OK;
    json_t *files, *origins = gm_origins_json(&setup->origins);
    gm_status status = gm_describe_files(train->instance, &files, err);
    if (status == GM_OK) add_unknown(&study->data_files, files);
    add_unknown(&study->origins, origins);
    json_decref(files);
    json_decref(origins);
    return status;
}

static void warn_of_changed_input(const gm_study *study, const char *key, json_t **known, const char *what) {
    for (size_t i = 0; i < study->trials.count; i++) {
        const json_t *files = json_object_get(study->trials.items[i]->record, key);
        const json_t *changed = gm_find_changed_file(*known, files, NULL);
        if (changed) {
            gm_tell(study->request->listener, GM_WARNING,
                    "%s '%s' has changed since %s ran, so the results may not compare; use a new folder", what,
                    json_string_value(json_object_get(changed, "path")), gm_show_trial(study->trials.items[i]).text);
            return;
        }
        add_unknown(known, files);
    }
}

/* Where a trial runs, and what it writes down on the way. */
static bool leaves_result_alone(const char *path) {
    static const char *const roots[] = {"train.threads",        "train.device",       "train.num_devices",
                                        "train.mesh",           "train.log_every",    "train.checkpoint_every",
                                        "train.save",           "train.keep",         "train.average_last_checkpoints",
                                        "train.export_on_best", "train.keep_exports", "train.timed_steps",
                                        "train.trace"};
    for (size_t i = 0; i < GM_COUNT(roots); i++)
        if (gm_is_within(path, roots[i])) return true;
    return false;
}

static void warn_if_altered(const gm_study *study, const gm_trial *trial) {
    const json_t *paths = json_object_get(trial->record, "changed");
    for (size_t i = 0; i < json_array_size(paths); i++) {
        const char *path = json_string_value(json_array_get(paths, i));
        if (!path || leaves_result_alone(path)) continue;
        gm_tell(study->request->listener, GM_WARNING,
                "%s was continued with another %s, so its result is not that of its point; move it out of the folder",
                gm_show_trial(trial).text, path);
        return;
    }
}

void gm_warn_of_stale_trials(gm_study *study) {
    warn_of_changed_input(study, "data_files", &study->data_files, "the data file");
    warn_of_changed_input(study, "origins", &study->origins, "the checkpoint in");
    for (size_t i = 0; i < study->trials.count; i++) warn_if_altered(study, study->trials.items[i]);
}

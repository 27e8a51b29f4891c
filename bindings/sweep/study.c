#include "bindings/sweep/study.h"

#include <string.h>

#include "bindings/run/metrics_log.h"

void gm_study_free(gm_study *study) {
    for (size_t i = 0; i < study->trials.count; i++) {
        json_decref(study->trials.items[i]->overrides);
        json_decref(study->trials.items[i]->sources);
        json_decref(study->trials.items[i]->summary);
        json_decref(study->trials.items[i]->record);
    }
    json_decref(study->trial_numbers);
    json_decref(study->sources);
    json_decref(study->told);
    json_decref(study->data_files);
    json_decref(study->origins);
    gm_pool_free(&study->pool);
}

gm_trial *gm_find_trial(const gm_study *study, const char *name) {
    const json_t *number = name ? json_object_get(study->trial_numbers, name) : NULL;
    return number ? study->trials.items[json_integer_value(number)] : NULL;
}

void gm_warn_once(gm_study *study, const char *text) {
    if (json_object_get(study->told, text)) return;
    json_object_set_new_nocheck(study->told, text, json_null()); /* Without memory it is only told again. */
    gm_tell(study->request->listener, GM_WARNING, "%s", text);
}

gm_error gm_show_trial(const gm_trial *trial) {
    gm_error shown;
    gm_error_set(&shown, "trial %s%s%s%s", trial->name, *trial->label ? " (" : "", trial->label,
                 *trial->label ? ")" : "");
    return shown;
}

int64_t gm_rung_step(const gm_study *study, const gm_trial *trial, int rung) {
    int64_t step = trial->steps;
    for (int i = rung; i < study->rungs; i++) step = (step - 1) / 3 + 1;
    return step;
}

static double score_in(const gm_study *study, const json_t *metrics) {
    const json_t *value = json_object_get(metrics, study->metric);
    return json_is_number(value) ? json_number_value(value) * (study->maximizes ? -1 : 1) : INFINITY;
}

typedef struct {
    const gm_study *study;
    gm_trial *trial;
} log_reading;

/* The log may be ahead of the last checkpoint, so only lines up to the recorded step count. */
static gm_status take_log_line(void *context, const gm_log_line *line, gm_error *err) {
    (void)err;
    const gm_study *study = ((log_reading *)context)->study;
    gm_trial *trial = ((log_reading *)context)->trial;
    if (!line->metrics || line->step > trial->step || strcmp(line->split, study->split) != 0) return GM_OK;
    for (int rung = 0; rung < study->rungs; rung++)
        if (line->step == gm_rung_step(study, trial, rung)) trial->rung_scores[rung] = score_in(study, line->metrics);
    return GM_OK;
}

static void take_summary(const gm_study *study, gm_trial *trial, json_t *summary) {
    const char *status;
    json_int_t step;
    if (json_unpack(summary, "{ss sI}", "status", &status, "step", &step) != 0) return;
    for (gm_outcome outcome = GM_RUNNING; outcome <= GM_FAILED; outcome++)
        if (strcmp(status, gm_outcome_name(outcome)) == 0) trial->outcome = outcome;
    trial->summary = json_incref(summary);
    trial->step = step;
    trial->score = score_in(study, json_object_get(summary, study->split));
}

gm_status gm_read_trial(const gm_study *study, gm_trial *trial, gm_error *err) {
    json_decref(trial->summary);
    trial->summary = NULL;
    trial->outcome = GM_RUNNING;
    trial->step = 0;
    trial->score = INFINITY;
    for (int rung = 0; rung < GM_MOST_RUNGS; rung++) trial->rung_scores[rung] = NAN;
    gm_folder folder;
    bool has_writer;
    gm_status status = gm_folder_look(trial->folder, &folder, &has_writer, err);
    json_decref(trial->record);
    trial->record = json_incref(folder.record);
    take_summary(study, trial, json_object_get(folder.record, "summary"));
    if (status == GM_OK && study->rungs && folder.log >= 0)
        status = gm_log_read(folder.metrics, take_log_line, &(log_reading){study, trial}, err);
    gm_folder_close(&folder);
    return status;
}

#include "bindings/run/metrics_log.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/base/files.h"
#include "core/base/json.h"

gm_status gm_log_append(const gm_folder *folder, const char *split, const gm_record *record, gm_error *err) {
    json_t *line = json_pack("{sI ss}", "step", (json_int_t)record->step, "split", split);
    gm_text text = {0};
    gm_json_write(&text, json_object_update_new(line, gm_metrics_to_json(&record->metrics)) == 0 ? line : NULL,
                  GM_JSON_LINE);
    json_decref(line);
    gm_status status =
        text.failed ? gm_out_of_memory(err) : gm_write_all(folder->log, folder->metrics, text.bytes, text.size, err);
    gm_text_free(&text);
    return status;
}

gm_status gm_log_flush(const gm_folder *folder, gm_error *err) {
    return fdatasync(folder->log) == 0 || errno == EINVAL ? GM_OK : gm_fail_on("write", folder->metrics, err);
}

static gm_status visit_line(const char *text, size_t size, gm_log_line *line, gm_log_visitor *visit, void *context,
                            gm_error *err) {
    *line = (gm_log_line){.number = line->number + 1, .end = line->end + (off_t)size, .torn = text[size - 1] != '\n'};
    json_t *json = line->torn ? NULL : json_loadb(text, size, 0, NULL);
    json_t *split = json_incref(json_object_get(json, "split"));
    json_int_t step;
    if (json_unpack(json, "{sI ss}", "step", &step, "split", &line->split) == 0) {
        line->step = step;
        line->metrics = json;
        json_object_del(json, "step");
        json_object_del(json, "split");
    }
    gm_status status = visit(context, line, err);
    json_decref(split);
    json_decref(json);
    return status;
}

gm_status gm_log_read(const char *path, gm_log_visitor *visit, void *context, gm_error *err) {
    FILE *file = fopen(path, "re");
    if (!file) return gm_fail_on("read", path, err);
    gm_status status = GM_OK;
    gm_log_line line = {0};
    char *text = NULL;
    size_t capacity = 0;
    for (ssize_t size; status == GM_OK && (size = getline(&text, &capacity, file)) > 0;)
        status = visit_line(text, (size_t)size, &line, visit, context, err);
    if (status == GM_OK && !feof(file)) status = gm_fail_on("read", path, err);
    free(text);
    fclose(file);
    return status;
}

static gm_status scan(void *context, const gm_log_line *line, gm_error *err) {
    (void)err;
    gm_log_survey *survey = context;
    survey->whole_size = line->end;
    if (!line->metrics) {
        if (!survey->bad_line) survey->bad_line = line->number;
        return GM_OK;
    }
    survey->last_step = GM_MAX(survey->last_step, line->step);
    bool eval = strcmp(line->split, "eval") == 0;
    if (line->step > (eval ? survey->progress->eval.step : survey->progress->logged.step)) return GM_OK;
    *(eval ? &survey->eval_step : &survey->train_step) = line->step;
    survey->kept_size = line->end;
    survey->kept_bad_line = survey->bad_line;
    return GM_OK;
}

gm_status gm_survey_log(const gm_folder *folder, const gm_progress *progress, gm_log_survey *survey, gm_error *err) {
    *survey = (gm_log_survey){.progress = progress};
    return gm_log_read(folder->metrics, scan, survey, err);
}

/* The log itself stays, as it carries the writer's lock. */
static gm_status copy_log(gm_pool *pool, const gm_folder *folder, gm_error *err) {
    const char *name = gm_free_name_beside(pool, folder->metrics, "earlier");
    if (!name) return gm_out_of_memory(err);
    char *bytes;
    size_t size;
    GM_TRY(gm_read_file(pool, folder->metrics, SSIZE_MAX, &bytes, &size, err));
    GM_TRY(gm_write_file(name, bytes, size, err));
    gm_tell(folder->listener, GM_WARNING, "the log goes past the step that the run starts from; it is kept as '%s'",
            name);
    return GM_OK;
}

gm_status gm_log_set_aside(const gm_folder *folder, gm_log_survey survey, gm_error *err) {
    if (survey.last_step <= GM_MAX(survey.train_step, survey.eval_step)) return GM_OK;
    gm_pool pool = {0};
    gm_status status = copy_log(&pool, folder, err);
    gm_pool_free(&pool);
    return status;
}

/* The progress still has the last line of each split. */
static gm_status restore_last_lines(const gm_folder *folder, gm_log_survey survey, gm_error *err) {
    const gm_progress *progress = survey.progress;
    bool train = survey.train_step < progress->logged.step, eval = survey.eval_step < progress->eval.step;
    bool eval_first = progress->eval.step < progress->logged.step;
    if (train || eval) gm_tell(folder->listener, GM_WARNING, "'%s' was cut short; restoring its end", folder->metrics);
    if (eval && eval_first) GM_TRY(gm_log_append(folder, "eval", &progress->eval, err));
    if (train) GM_TRY(gm_log_append(folder, "train", &progress->logged, err));
    return eval && !eval_first ? gm_log_append(folder, "eval", &progress->eval, err) : GM_OK;
}

gm_status gm_log_rewind(const gm_folder *folder, gm_log_survey survey, gm_error *err) {
    if (survey.kept_bad_line)
        gm_tell(folder->listener, GM_WARNING, "%s:%" PRId64 ": this is not a line of metrics; it stays as it is",
                folder->metrics, survey.kept_bad_line);
    if (survey.whole_size > survey.kept_size && ftruncate(folder->log, survey.kept_size) != 0)
        return gm_fail_on("write", folder->metrics, err);
    return restore_last_lines(folder, survey, err);
}

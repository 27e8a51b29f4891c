#include "bindings/run/recorder.h"

#include <inttypes.h>
#include <string.h>

#include "bindings/run/metrics_log.h"
#include "bindings/run/summary.h"
#include "bindings/run/trace_file.h"
#include "bindings/run/translations.h"
#include "core/parallel/agreement.h"

/* The step of a checkpoint that run.json tells of. One that has failed or diverged got further than it saved. */
static int64_t recorded_step(const gm_folder *folder) {
    if (json_object_get(gm_stored_summary(folder), "error")) return 0;
    return json_integer_value(json_object_get(gm_stored_summary(folder), "step"));
}

/* A killed run tells only by its log how far it came. One save may have been under way, and the next one due. */
static bool has_logged_past_a_save(const gm_training *t, int64_t logged) {
    int64_t every = t->train->checkpoint_every;
    return every && (logged - t->progress.train.step - 1) / 2 >= every;
}

static gm_status find_loss(const gm_run_recorder *r, int64_t logged, bool *lost, gm_error *err) {
    int64_t newest;
    GM_TRY(gm_saver_newest_file(r->saver, &newest, err));
    const gm_training *t = r->training;
    *lost = t->train->save && (newest > r->saver->step || recorded_step(r->folder) > t->progress.train.step ||
                               has_logged_past_a_save(t, logged));
    return GM_OK;
}

/* What lies past that step goes, as the run will soon write the same again. It stays if the run has changed, or if
 * later checkpoints have been lost: the log and the exports may then be all that is left of weeks of training. */
gm_status gm_recorder_rewind(const gm_run_recorder *recorder, bool changed, gm_error *err) {
    gm_log_survey log;
    bool lost;
    GM_TRY(gm_survey_log(recorder->folder, &recorder->training->progress, &log, err));
    GM_TRY(find_loss(recorder, log.last_step, &lost, err));
    if (lost || changed) GM_TRY(gm_log_set_aside(recorder->folder, log, err));
    GM_TRY(gm_saver_rewind(recorder->saver, lost || changed, err));
    return gm_log_rewind(recorder->folder, log, err);
}

static void tell_recent_times(const gm_run_recorder *r) {
    gm_recent_times recent = gm_step_times_recent(&r->training->times, r->training->train->timed_steps);
    if (recent.steps)
        gm_tell(r->saver->listener, GM_NOTE, "step time %.3f +- %.3f ms over the last %" PRId64, 1000 * recent.mean,
                1000 * recent.spread, recent.steps);
}

static gm_status log_metrics(void *context, const char *split, const gm_record *record, gm_error *err) {
    gm_run_recorder *r = context;
    gm_training *t = r->training;
    bool trains = strcmp(split, "train") == 0;
    if (gm_leads(t->world)) GM_TRY(gm_folder_confirm(r->folder, err));
    /* An evaluation for a mere stop leaves no trace once the run has gone on. */
    if (!trains && t->outcome != GM_STOPPED) GM_TRY(gm_export_if_best(r->saver, &t->progress, err));
    if (!gm_leads(t->world)) return GM_OK;
    if (trains) tell_recent_times(r);
    if (trains) GM_TRY(gm_tensorboard_add_speed(&r->board, record->step, t->progress.speed, err));
    if (strcmp(split, "eval") == 0) GM_TRY(gm_save_translations(t->learner, r->folder->path, record->step, err));
    GM_TRY(gm_log_append(r->folder, split, record, err));
    return gm_tensorboard_append(&r->board, split, record, err);
}

static gm_status write_trace(void *context, const gm_timeline *timeline, gm_error *err) {
    const gm_run_recorder *r = context;
    const gm_listener *listener = r->saver->listener;
    if (timeline->intervals.count) return gm_write_trace(timeline, r->training->world, r->folder->path, listener, err);
    gm_tell(listener, GM_WARNING, "the run ended before the steps that train.trace would have traced");
    return GM_OK;
}

static gm_status offer_room(void *context, char **room, gm_error *err) {
    return gm_saver_offer_room(((gm_run_recorder *)context)->saver, room, err);
}

static gm_status save(void *context, const gm_progress *progress, bool copied, gm_error *err) {
    return gm_save(((gm_run_recorder *)context)->saver, progress, copied, err);
}

static gm_status tend(void *context, bool saves_ahead, gm_error *err) {
    return gm_saver_tend(((gm_run_recorder *)context)->saver, saves_ahead, err);
}

gm_recorder gm_recorder_of(gm_run_recorder *recorder) {
    return (gm_recorder){recorder, log_metrics, offer_room, save, tend, write_trace};
}

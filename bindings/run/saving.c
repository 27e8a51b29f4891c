#include "bindings/run/saving.h"

#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "bindings/run/metrics_log.h"
#include "bindings/run/restore.h"
#include "core/base/files.h"
#include "core/base/json.h"
#include "core/parallel/agreement.h"
#include "models/distill.h"

static const gm_train *train_of(const gm_saver *s) { return s->train->self; }

static gm_status on_rank_0(gm_saver *s, gm_slow_work *work, gm_error *err) {
    return gm_work_patiently(s->setup->seat.world, gm_leads(s->setup->seat.world) ? work : NULL, s, err);
}

/* A path is roomier than a label. */
static gm_error in_folder(const gm_saver *s, const char *name) {
    gm_error path;
    gm_error_set(&path, "%s/%s", s->folder->path ? s->folder->path : "", name);
    return path;
}

/* Damaged ones too. */
static gm_status survey_checkpoints(const gm_saver *s, int64_t *count, int64_t *newest, gm_error *err) {
    gm_pool pool = {0};
    gm_series series;
    gm_status status = gm_series_list(&pool, s->folder->checkpoints, &series, err);
    *count = (int64_t)series.count;
    *newest = series.count ? series.items[0].step : 0;
    gm_pool_free(&pool);
    return status;
}

gm_status gm_saver_newest_file(const gm_saver *saver, int64_t *step, gm_error *err) {
    int64_t count;
    return survey_checkpoints(saver, &count, step, err);
}

gm_status gm_saver_rewind(const gm_saver *saver, bool keeps_exports, gm_error *err) {
    gm_error exports = in_folder(saver, "export");
    GM_TRY(keeps_exports ? gm_series_set_aside_after(exports.text, saver->step, "earlier", saver->listener, err)
                         : gm_series_remove_after(exports.text, saver->step, err));
    return gm_series_set_aside_after(saver->folder->checkpoints, saver->step, "damaged", saver->listener, err);
}

static int64_t checkpoints_kept(const gm_train *train) {
    return train->keep ? GM_MAX(train->keep, train->average_last_checkpoints) : 0;
}

/* The most that the folder will hold at once, beyond those that it has. */
static int64_t checkpoints_to_come(const gm_saver *s, int64_t present) {
    const gm_train *train = train_of(s);
    int64_t every = train->checkpoint_every, keep = checkpoints_kept(train);
    int64_t saves = 1 + (every ? (train->steps - 1) / every - s->step / every : 0);
    return keep ? GM_MIN(saves - 1, GM_MAX(keep - present, 0)) + 1 : saves;
}

static void warn_of_little_room(const gm_saver *s, int64_t files) {
    gm_tensors state = gm_learner_state(s->setup->learner);
    double size = 0;
    for (size_t i = 0; i < state.count; i++) size += (double)gm_bytes(&state.items[i]->type);
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && (double)limit.rlim_cur < size)
        gm_tell(s->listener, GM_WARNING, "a checkpoint takes %s, but files are limited to %s (ulimit -f)",
                gm_show_bytes(size).text, gm_show_bytes((double)limit.rlim_cur).text);
    struct statvfs disk;
    if (statvfs(s->folder->checkpoints, &disk) != 0 || !disk.f_blocks) return; /* Some file systems do not say. */
    double room = (double)disk.f_bavail * (double)disk.f_frsize;
    if (room < size * (double)files)
        gm_tell(s->listener, GM_WARNING, "the checkpoints will need %s, as %s of %s, but the disk has only %s free",
                gm_show_bytes(size * (double)files).text, gm_show_count(files).text, gm_show_bytes(size).text,
                gm_show_bytes(room).text);
}

void gm_saver_warn_of_pruning(const gm_saver *saver, const gm_train *before) {
    int64_t keep = checkpoints_kept(train_of(saver)), kept = checkpoints_kept(before), count, newest;
    gm_error ignored;
    if (!keep || (kept && kept <= keep) || survey_checkpoints(saver, &count, &newest, &ignored) != GM_OK) return;
    if (count >= keep)
        gm_tell(saver->listener, GM_WARNING,
                "the run has %s checkpoints, and now keeps only %s, so its next save will remove the oldest",
                gm_show_count(count).text, gm_show_count(keep).text);
}

gm_status gm_saver_check_room(const gm_saver *saver, gm_error *err) {
    const char *folder = saver->folder->checkpoints;
    if (!train_of(saver)->save || saver->step >= train_of(saver)->steps) return GM_OK;
    if (faccessat(AT_FDCWD, folder, W_OK, AT_EACCESS) != 0) return gm_fail_on("write in", folder, err);
    int64_t count, newest;
    GM_TRY(survey_checkpoints(saver, &count, &newest, err));
    warn_of_little_room(saver, checkpoints_to_come(saver, count));
    return GM_OK;
}

/* The export that the newest checkpoint knows as the best stays, as a kill would take the run back there. */
static gm_status prune_exports_at(const gm_saver *s, int64_t newest, gm_error *err) {
    if (!train_of(s)->export_on_best) return GM_OK;
    return gm_series_prune(in_folder(s, "export").text,
                           (gm_retention){.newest = train_of(s)->keep_exports, .up_to = newest}, err);
}

static gm_status prune_at(const gm_saver *s, int64_t newest, gm_error *err) {
    const gm_train *train = train_of(s);
    gm_retention kept = {checkpoints_kept(train), .up_to = -1, .regular = train->average_last_checkpoints,
                         .every = train->checkpoint_every};
    GM_TRY(gm_series_prune(s->folder->checkpoints, kept, err));
    return prune_exports_at(s, newest, err);
}

static gm_status prune_exports(void *context, gm_error *err) {
    const gm_saver *s = context;
    return prune_exports_at(s, s->step, err);
}

static gm_status prune(void *context, gm_error *err) {
    const gm_saver *s = context;
    return prune_at(s, s->step, err);
}

gm_status gm_saver_prune(gm_saver *saver, gm_error *err) { return on_rank_0(saver, prune, err); }

static gm_checkpoint_header header_of(const gm_saver *s, const gm_description *description, int64_t step,
                                      const json_t *state) {
    return (gm_checkpoint_header){step, gm_text_get(&description->config), description->sources, state,
                                  gm_stream_spec(s->setup->data)};
}

static gm_status write_into(const gm_saver *s, const char *folder, const gm_description *description,
                            const gm_progress *progress, gm_tensors tensors, gm_error *err) {
    gm_world *world = s->setup->seat.world;
    gm_pool pool = {0};
    const char *path = gm_leads(world) ? gm_series_path(&pool, folder, progress->train.step) : "";
    json_t *state = gm_progress_to_json(progress);
    gm_checkpoint_header header = header_of(s, description, progress->train.step, state);
    gm_status status = path && state ? gm_checkpoint_save(world, path, &header, tensors, err) : gm_out_of_memory(err);
    json_decref(state);
    gm_pool_free(&pool);
    return status;
}

/* The log must never be behind a checkpoint. */
static gm_status flush_log(void *context, gm_error *err) { return gm_log_flush(((gm_saver *)context)->folder, err); }

static gm_status flush_and_confirm(void *context, gm_error *err) {
    GM_TRY(flush_log(context, err));
    return gm_folder_confirm(((gm_saver *)context)->folder, err);
}

/* A whole save, on the snapshot's thread. It reads nothing that training changes. */
static gm_status save_snapshot(void *context, gm_error *err) {
    gm_saver *s = context;
    GM_TRY(flush_log(s, err));
    gm_pool pool = {0};
    const char *path = gm_series_path(&pool, s->folder->checkpoints, s->pending_step);
    gm_checkpoint_header header = header_of(s, &s->description, s->pending_step, s->pending_state);
    gm_status status = path ? gm_snapshot_write(&s->snapshot, path, &header, err) : gm_out_of_memory(err);
    gm_pool_free(&pool);
    return status == GM_OK ? prune_at(s, s->pending_step, err) : status;
}

static gm_status collect(void *context, gm_error *err) {
    gm_saver *s = context;
    gm_status status = gm_snapshot_wait(&s->snapshot, err);
    if (status == GM_OK && s->pending_state) s->step = s->pending_step;
    json_decref(s->pending_state);
    s->pending_state = NULL;
    return status;
}

gm_status gm_saver_wait(gm_saver *saver, gm_error *err) {
    GM_TRY(on_rank_0(saver, collect, err));
    return gm_share_bytes(saver->setup->seat.world, &saver->step, sizeof saver->step, err);
}

void gm_saver_drain(gm_saver *saver) {
    gm_error err;
    if (collect(saver, &err) != GM_OK) gm_tell(saver->listener, GM_WARNING, "%s", err.text);
}

static char *find_room(gm_saver *s) {
    s->has_sought_room = true;
    return gm_leads(s->setup->seat.world) ? gm_snapshot_room(&s->snapshot, gm_learner_state(s->setup->learner)) : NULL;
}

gm_status gm_saver_offer_room(gm_saver *saver, char **room, gm_error *err) {
    GM_TRY(gm_saver_wait(saver, err));
    *room = find_room(saver);
    return GM_OK;
}

/* Not before the first step, as only then does the run hold all the memory that it needs. */
gm_status gm_saver_tend(gm_saver *saver, bool saves_ahead, gm_error *err) {
    if (saves_ahead && !saver->has_sought_room && find_room(saver)) gm_snapshot_warm_up(&saver->snapshot);
    return gm_snapshot_has_ended(&saver->snapshot) ? collect(saver, err) : GM_OK;
}

static gm_status start_saving(gm_saver *s, const gm_progress *progress, gm_error *err) {
    GM_TRY(gm_folder_confirm(s->folder, err));
    json_t *state = gm_progress_to_json(progress);
    s->pending_state = json_deep_copy(state); /* It shares the hooks' memory, which goes on changing. */
    json_decref(state);
    if (!s->pending_state) return gm_out_of_memory(err);
    s->pending_step = progress->train.step;
    gm_snapshot_start(&s->snapshot, save_snapshot, s);
    return GM_OK;
}

gm_status gm_save(gm_saver *saver, const gm_progress *progress, bool copied, gm_error *err) {
    uint32_t rank_0_has_copy = copied;
    GM_TRY(gm_vote(saver->setup->seat.world, &rank_0_has_copy, err));
    if (rank_0_has_copy) return copied ? start_saving(saver, progress, err) : GM_OK;
    GM_TRY(gm_saver_wait(saver, err));
    GM_TRY(on_rank_0(saver, flush_and_confirm, err));
    GM_TRY(write_into(saver, saver->folder->checkpoints, &saver->description, progress,
                      gm_learner_state(saver->setup->learner), err));
    saver->step = progress->train.step;
    return gm_saver_prune(saver, err);
}

static gm_status make_export_folder(void *context, gm_error *err) {
    return gm_make_folders(in_folder(context, "export").text, err);
}

static gm_status export_weights(gm_saver *s, const gm_progress *progress, gm_error *err) {
    GM_TRY(gm_saver_wait(s, err));
    GM_TRY(on_rank_0(s, make_export_folder, err));
    bool distils = gm_distillation_of(train_of(s)->model);
    gm_pool pool = {0};
    gm_tensors state = gm_learner_state(s->setup->learner);
    gm_tensor **weights = GM_NEW(&pool, gm_tensor *, state.count);
    if (!weights) return gm_out_of_memory(err);
    size_t count = 0;
    for (size_t i = 0; i < state.count; i++) {
        const char *path = state.items[i]->path;
        if ((gm_parameter_path(path) || gm_after(path, "average/")) && !(distils && gm_is_teacher_tensor(path)))
            weights[count++] = state.items[i];
    }
    gm_status status = write_into(s, in_folder(s, "export").text, distils ? &s->student : &s->description, progress,
                                  (gm_tensors){weights, count}, err);
    gm_pool_free(&pool);
    return status == GM_OK ? on_rank_0(s, prune_exports, err) : status;
}

static bool beats(const json_t *best, const gm_metric *metric) {
    const char *name;
    double value;
    if (json_unpack((json_t *)best, "{ss sF}", "metric", &name, "value", &value) != 0 ||
        strcmp(name, metric->name) != 0)
        return true;
    return gm_lower_is_better(name) ? metric->value < value : metric->value > value;
}

gm_status gm_export_if_best(gm_saver *saver, gm_progress *progress, gm_error *err) {
    if (!train_of(saver)->export_on_best) return GM_OK;
    const gm_metric *metric = gm_find_metric(progress->eval.metrics, train_of(saver)->export_on_best);
    if (!metric) return GM_OK;
    json_t *memory = gm_progress_memory(progress, saver->train);
    if (!memory) return gm_out_of_memory(err);
    double value = metric->value; /* Rank 0's, so that all take the same way. */
    GM_TRY(gm_share_bytes(saver->setup->seat.world, &value, sizeof value, err));
    if (!isfinite(value) || !beats(json_object_get(memory, "best"), &(gm_metric){metric->name, value})) return GM_OK;
    json_t *best =
        json_pack("{ss sf sI}", "metric", metric->name, "value", value, "step", (json_int_t)progress->eval.step);
    if (json_object_set_new(memory, "best", best) != 0) return gm_out_of_memory(err);
    GM_TRY(export_weights(saver, progress, err));
    gm_tell(saver->listener, GM_NOTE, "exported step %" PRId64 ", whose %s of %.4g is the best so far",
            progress->eval.step, metric->name, value);
    return GM_OK;
}

static gm_status derive(const gm_saver *s, const char *name, const gm_description *student, gm_error *err) {
    gm_error output = in_folder(s, name);
    gm_derivation derivation = {.run = s->folder->checkpoints,
                                .most = GM_MAX(train_of(s)->average_last_checkpoints, 1),
                                .only_regular = true,
                                .every = train_of(s)->checkpoint_every,
                                .output = output.text,
                                .student = student,
                                .listener = s->listener};
    gm_status status = gm_derive_checkpoint(derivation, NULL, err);
    return gm_context(err, status, "the run is saved, but '%s' cannot be written", output.text);
}

static gm_status finish(void *context, gm_error *err) {
    const gm_saver *s = context;
    if (train_of(s)->average_last_checkpoints) GM_TRY(derive(s, "avg", NULL, err));
    return s->student.sources && train_of(s)->save ? derive(s, "student", &s->student, err) : GM_OK;
}

gm_status gm_saver_finish(gm_saver *saver, gm_error *err) { return on_rank_0(saver, finish, err); }

void gm_saver_close(gm_saver *saver) {
    gm_snapshot_free(&saver->snapshot);
    gm_description_free(&saver->description);
    gm_description_free(&saver->student);
}

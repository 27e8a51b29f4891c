#include "bindings/run/run.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "bindings/run/batch_size.h"
#include "bindings/run/changes.h"
#include "bindings/run/data_files.h"
#include "bindings/run/recorder.h"
#include "bindings/run/restore.h"
#include "bindings/run/saving.h"
#include "bindings/run/setup.h"
#include "bindings/run/shares.h"
#include "bindings/run/stored.h"
#include "bindings/run/summary.h"
#include "core/base/files.h"
#include "core/base/json.h"
#include "core/parallel/agreement.h"
#include "core/train/adaptive_experts.h"
#include "models/distill.h"

typedef struct {
    gm_run_request *request;
    /* Each of these, if there is one, has taken the place of the request's experiment. The second is only described:
     * `train` stays the object that the batch sizes were chosen on. */
    gm_experiment *settled, *sized;
    const gm_object *train;
    gm_world *world;
    gm_pool pool;
    gm_folder folder; /* Only rank 0 has one, and only it has the earlier experiment, the config and the sources. */

    /* What the folder held. */
    gm_checkpoint *checkpoint;
    gm_experiment *earlier;
    gm_changes changes;

    json_t *data_files;
    gm_setup setup;
    gm_training training;
    gm_saver saver;
    gm_run_recorder recorder;
} run;

/* The other ranks wait for as long as it takes, and share its failure. */
static gm_status on_rank_0(run *r, gm_slow_work *work, gm_error *err) {
    return gm_work_patiently(r->world, gm_leads(r->world) ? work : NULL, r, err);
}

/* Reading the folder. */

/* The checkpoint's config comes first: config.lua may be the very file that was edited for this start. */
static gm_status load_earlier_config(run *r, gm_error *err) {
    if (r->checkpoint) return gm_load_stored_config(r->checkpoint, &r->earlier, err);
    if (!gm_is_file(r->folder.config)) return GM_OK;
    gm_status status = gm_load_experiment((gm_experiment_request){.files = {&r->folder.config, 1}}, &r->earlier, err);
    if (status != GM_E_CONFIG) return status;
    gm_tell(r->request->listener, GM_WARNING, "'%s' is damaged, and will be written again", r->folder.config);
    return GM_OK;
}

static gm_status open_folder(void *context, gm_error *err) {
    run *r = context;
    const gm_listener *listener = r->request->listener;
    GM_TRY(gm_folder_inspect(r->request->folder, listener, &r->folder, err));
    return r->folder.path ? gm_series_open_newest(r->folder.checkpoints, listener, &r->checkpoint, err) : GM_OK;
}

static void explain_world_size(const run *r, gm_error *err) {
    int64_t before =
        json_integer_value(json_object_get(gm_checkpoint_get_header(r->checkpoint)->sources, "world_size"));
    int64_t now = gm_experiment_world_size(r->request->experiment);
    if (!before || !now || before == now) return;
    gm_error_set(err,
                 "%s\n  the config reads WORLD_SIZE, which was %" PRId64 " and is now %" PRId64
                 "; to go on with the values that the run has, train '%s' in its place",
                 err->text, before, now, r->folder.config);
}

static void adopt(run *r, gm_experiment *settled) {
    if (!settled) return;
    gm_experiment_free(r->settled);
    r->request->experiment = r->settled = settled;
    r->train = gm_experiment_train(settled);
    r->training.train = r->train->self;
}

static gm_status settle(run *r, gm_error *err) {
    gm_experiment *settled;
    GM_TRY(gm_keep_auto_sizes(r->world, r->request->experiment, r->earlier, r->request->listener, &settled, err));
    adopt(r, settled);
    GM_TRY(gm_settle_shares(r->world, r->request->experiment, r->earlier, r->request->listener, &settled, err));
    adopt(r, settled);
    return GM_OK;
}

static gm_status read_folder(run *r, gm_error *err) {
    const gm_run_request *request = r->request;
    GM_TRY(on_rank_0(r, open_folder, err));
    GM_TRY(gm_checkpoint_share(r->world, &r->checkpoint, err));
    if (r->checkpoint) {
        const gm_checkpoint_header *header = gm_checkpoint_get_header(r->checkpoint);
        r->saver.step = header->step;
        GM_TRY(gm_context(err, gm_progress_from_json(header->state, &r->training.progress, err), "'%s'",
                          gm_checkpoint_path(r->checkpoint)));
    }
    if (r->folder.path) GM_TRY(load_earlier_config(r, err));
    GM_TRY(settle(r, err));
    if (r->earlier) GM_TRY(gm_compare_experiments(&r->pool, r->earlier, request->experiment, &r->changes, err));
    gm_status status = request->allow_changes ? GM_OK : gm_refuse_changes(r->changes, r->folder.path, err);
    if (status != GM_OK && r->checkpoint) explain_world_size(r, err);
    return status;
}

/* A kill between the last checkpoint and the last run.json leaves some tidying to do. A run that saves nothing is known
 * only by its record, and any change starts it again. */
static bool is_over(const run *r) {
    const char *status;
    json_int_t step;
    if (json_unpack(gm_stored_summary(&r->folder), "{ss sI}", "status", &status, "step", &step) != 0) return false;
    bool complete = r->training.train->save || r->checkpoint
                        ? gm_progress_is_complete(&r->training.progress, r->training.train) && step == r->saver.step
                        : r->earlier && !r->changes.count;
    return complete &&
           (!strcmp(status, gm_outcome_name(GM_FINISHED)) || !strcmp(status, gm_outcome_name(GM_EARLY_STOPPED)));
}

static gm_status repeat_summary(run *r, gm_run_result *result, gm_error *err) {
    const gm_listener *listener = r->request->listener;
    r->training.outcome = gm_progress_outcome(&r->training.progress, r->training.train);
    if (!gm_leads(r->world)) return GM_OK;
    gm_tell(listener, GM_NOTE, "the run already ended at step %" PRId64,
            (int64_t)json_integer_value(json_object_get(gm_stored_summary(&r->folder), "step")));
    gm_tell_changes(r->changes, listener, GM_WARNING, "no step is left to make, so these changes have no effect");
    result->summary = json_deep_copy(gm_stored_summary(&r->folder));
    bool finished = !strcmp(json_string_value(json_object_get(gm_stored_summary(&r->folder), "status")),
                            gm_outcome_name(GM_FINISHED));
    r->training.outcome = finished ? GM_FINISHED : GM_EARLY_STOPPED;
    /* The folder may have moved. */
    return json_object_set_new(result->summary, "output_dir", gm_json_string(r->folder.path)) == 0
               ? GM_OK
               : gm_out_of_memory(err);
}

/* Getting ready, with the disk still untouched. */

static bool reads_own_config(const run *r) {
    struct stat given, own;
    return r->request->files.count == 1 && r->folder.config && stat(r->request->files.items[0], &given) == 0 &&
           stat(r->folder.config, &own) == 0 && given.st_dev == own.st_dev && given.st_ino == own.st_ino;
}

/* config.lua has no macros, so a run that is resumed from it keeps its first sources, as long as those and the new
 * overrides give the same config. NULL otherwise. */
static gm_experiment *reload_first_sources(run *r) {
    if (!reads_own_config(r)) return NULL;
    json_t *sources = gm_folder_read_sources(&r->folder);
    gm_experiment_request request = {.sources = sources, .overrides = r->request->overrides};
    if (!sources && r->checkpoint) request.sources = gm_checkpoint_get_header(r->checkpoint)->sources;
    gm_experiment *first = NULL;
    gm_changes changes;
    gm_error ignored;
    bool same = request.sources && gm_load_experiment(request, &first, &ignored) == GM_OK &&
                gm_compare_experiments(&r->pool, first, r->request->experiment, &changes, &ignored) == GM_OK &&
                !changes.count;
    json_decref(sources);
    if (!same) gm_experiment_free(first);
    return same ? first : NULL;
}

static gm_status describe_experiment(run *r, gm_error *err) {
    GM_TRY(gm_record_auto_sizes(r->request->experiment, r->request->listener, &r->sized, err));
    if (r->sized) r->request->experiment = r->sized;
    gm_experiment *first = reload_first_sources(r);
    const gm_experiment *experiment = first ? first : r->request->experiment;
    gm_status status = gm_describe(experiment, &r->saver.description, err);
    if (status == GM_OK && gm_distillation_of(r->training.train->model))
        status = gm_describe_student(experiment, &r->saver.student, err);
    gm_experiment_free(first);
    return status;
}

static gm_status check_against_checkpoint(run *r, gm_error *err) {
    GM_TRY(gm_check_file_changes(json_object_get(r->folder.record, "data_files"), r->data_files,
                                 r->request->allow_changes, r->request->listener, err));
    gm_warn_of_other_evaluations(r->training.train, r->changes, json_object_get(r->folder.record, "data_files"),
                                 r->data_files, r->request->listener);
    GM_TRY(gm_check_vocabularies(r->checkpoint, gm_stream_spec(r->setup.data), err));
    return gm_check_parameters(r->checkpoint, r->setup.learner, err);
}

static gm_status describe_files(void *context, gm_error *err) {
    run *r = context;
    return gm_describe_files(r->train->instance, &r->data_files, err);
}

static gm_status load_data(void *context, gm_error *err) {
    run *r = context;
    GM_TRY(gm_stream_seek(r->setup.data, &r->training.progress.cursor, err));
    if (r->setup.hook_data) GM_TRY(gm_stream_seek(r->setup.hook_data, &(gm_cursor){{0}}, err));
    /* A fault in the evaluation data should show now, not at the first evaluation. */
    return r->setup.eval_data ? gm_stream_seek(r->setup.eval_data, &(gm_cursor){{0}}, err) : GM_OK;
}

static gm_status check(run *r, gm_error *err) {
    gm_seat seat;
    GM_TRY(gm_take_seat(&r->pool, r->training.train, r->world, r->request->listener, &seat, err));
    GM_TRY(gm_setup_open(r->train, seat, r->checkpoint, r->request->listener, &r->setup, err));
    GM_TRY(gm_agree(r->world, gm_learner_check_memory(r->setup.learner, err), err));
    GM_TRY(gm_work_patiently(r->world, describe_files, r, err));
    GM_TRY(gm_check_files_alike(r->world, r->data_files, err));
    if (r->checkpoint) GM_TRY(check_against_checkpoint(r, err));
    return gm_leads(r->world) ? describe_experiment(r, err) : GM_OK;
}

static gm_status prepare(run *r, gm_error *err) {
    gm_setup *setup = &r->setup;
    GM_TRY(gm_agree(r->world, check(r, err), err));
    GM_TRY(gm_work_patiently(r->world, load_data, r, err));
    GM_TRY(gm_start_learner(r->training.train, setup->seat, setup->learner, err));
    if (!r->checkpoint) {
        r->training.progress.train.step = gm_origins_step(&setup->origins);
        return gm_origins_load(&setup->origins, setup->learner, err);
    }
    GM_TRY(gm_restore(r->checkpoint, setup->learner, false, r->request->listener, err));
    gm_checkpoint_let_go(r->checkpoint);
    return gm_use_adapted_k(r->training.progress.hooks, setup->learner, err);
}

/* Writing the folder. */

static json_t *summarize(run *r) { return gm_summarize(&r->training, &r->setup, &r->folder); }

static gm_status write_record(run *r, json_t *summary, gm_error *err) {
    gm_run_inputs inputs = {r->request->command, r->data_files, &r->setup.origins, r->changes, r->checkpoint != NULL};
    return gm_write_run_record(&r->folder, inputs, summary, err);
}

/* The last config file's name, without its folder and extension. */
static gm_label experiment_name(gm_strings files) {
    const char *path = files.count ? files.items[files.count - 1] : "", *name = gm_last_name(path);
    int size = (int)strcspn(name, ".");
    return size && size <= 100 ? gm_format("%.*s", size, name) : gm_format("run");
}

static void introduce(const run *r) {
    const gm_listener *listener = r->request->listener;
    const gm_learner *learner = r->setup.learner;
    int threads = gm_learner_threads(learner);
    gm_tell(listener, GM_NOTE, "training %s parameters on %s with %d thread%s in %s",
            gm_show_count(gm_learner_cost(learner).parameters).text, gm_learner_device(learner), threads,
            threads == 1 ? "" : "s", r->folder.path);
    const gm_mesh *mesh = r->setup.seat.mesh;
    if (mesh)
        gm_tell(listener, GM_NOTE, "on each of %d ranks, as a mesh of data %d x model %d", r->world->size,
                mesh->sizes[GM_MESH_DATA], mesh->sizes[GM_MESH_MODEL]);
    if (r->saver.step)
        gm_tell(listener, GM_NOTE, "resuming from step %" PRId64, r->saver.step);
    else if (r->folder.record)
        gm_tell(listener, GM_NOTE, "there is no checkpoint to resume from, so the run starts again");
    if (!r->training.train->save)
        gm_tell(listener, GM_NOTE, "train.save is false, so no checkpoint will be written, not even at the end");
    gm_tell_changes(r->changes, listener, GM_NOTE, "the config has changed");
    if (r->saver.step > r->training.train->steps)
        gm_tell(listener, GM_WARNING, "the run is already past train.steps, so it ends at step %" PRId64,
                r->saver.step);
}

/* An earlier start may have had other values than the checkpoint, and left them only in config.lua. */
static bool differs_from_last_start(run *r) {
    if (gm_find_changed_file(json_object_get(r->folder.record, "data_files"), r->data_files, NULL)) return true;
    if (!r->checkpoint || reads_own_config(r)) return r->changes.count;
    gm_experiment *last = NULL;
    gm_changes changes;
    gm_error ignored;
    bool known =
        gm_load_experiment((gm_experiment_request){.files = {&r->folder.config, 1}}, &last, &ignored) == GM_OK &&
        gm_compare_experiments(&r->pool, last, r->request->experiment, &changes, &ignored) == GM_OK;
    gm_experiment_free(last);
    return (known ? changes : r->changes).count;
}

/* Rewinding comes first, as it goes by what run.json says of the last start, and may have to be tried again. */
static gm_status claim_folder(void *context, gm_error *err) {
    run *r = context;
    GM_TRY(gm_folder_claim(&r->folder, experiment_name(r->request->files).text, err));
    GM_TRY(gm_recorder_rewind(&r->recorder, differs_from_last_start(r), err));
    return write_record(r, summarize(r), err);
}

static gm_status begin_writing(void *context, gm_error *err) {
    run *r = context;
    gm_folder *folder = &r->folder;
    const gm_description *description = &r->saver.description;
    GM_TRY(gm_folder_write_experiment(folder, gm_text_get(&description->config), description->sources, err));
    GM_TRY(gm_tensorboard_open(folder, r->request->experiment, &r->recorder.board, err));
    introduce(r);
    if (r->earlier) gm_saver_warn_of_pruning(&r->saver, gm_experiment_train(r->earlier)->self);
    return gm_saver_check_room(&r->saver, err);
}

/* A kill may have come between the last save and its pruning. But a start that makes no step removes nothing on account
 * of a lower train.keep, which may be a forgotten override. */
static gm_status prune_if_unchanged(run *r, gm_error *err) {
    uint32_t changed = r->changes.count > 0;
    GM_TRY(gm_vote(r->world, &changed, err));
    return changed ? GM_OK : gm_saver_prune(&r->saver, err);
}

static gm_status train(run *r, gm_error *err) {
    gm_training *t = &r->training;
    GM_TRY(on_rank_0(r, begin_writing, err));
    t->learner = r->setup.learner;
    t->data = r->setup.data;
    t->eval_data = r->setup.eval_data;
    t->validation_data = gm_validation_data(&r->setup);
    t->recorder = gm_recorder_of(&r->recorder);
    int64_t first_step = r->saver.step;
    const gm_object *trainer = t->train->trainer;
    GM_TRY(((const gm_trainer_methods *)trainer->component->methods)->run(trainer->self, t, err));
    GM_TRY(gm_saver_wait(&r->saver, err));
    if (gm_leads(r->world)) GM_TRY(gm_tensorboard_end(&r->recorder.board, t->outcome, err));
    if (t->outcome != GM_DIVERGED && r->saver.step == first_step) GM_TRY(prune_if_unchanged(r, err));
    return t->outcome == GM_FINISHED || t->outcome == GM_EARLY_STOPPED ? gm_saver_finish(&r->saver, err) : GM_OK;
}

/* Records how the run ended. A failure to do so does not hide an earlier one. */
static gm_status conclude(run *r, gm_status status, gm_run_result *result, gm_error *err) {
    gm_training *t = &r->training;
    gm_saver_drain(&r->saver);
    if (status != GM_OK) t->outcome = GM_FAILED;
    if (t->outcome == GM_DIVERGED)
        gm_error_set(err, "diverged at step %" PRId64 ": %s; %s", t->progress.train.step, t->divergence.text,
                     r->saver.step ? gm_format("the last good checkpoint is that of step %" PRId64, r->saver.step).text
                                   : "nothing was saved before that");
    if (!gm_leads(r->world)) return status;
    result->summary = summarize(r);
    bool explained = (t->outcome != GM_FAILED && t->outcome != GM_DIVERGED) ||
                     json_object_set_new(result->summary, "error", gm_json_string(err->text)) == 0;
    gm_error later;
    gm_status written = explained ? write_record(r, json_incref(result->summary), &later) : gm_out_of_memory(&later);
    if (status != GM_OK || written == GM_OK) return status;
    json_decref(result->summary);
    result->summary = NULL;
    return gm_fail(err, written, "%s", later.text);
}

static gm_status check_ranks(const run *r, gm_error *err) {
    if (!r->world) return GM_OK;
    json_t *values = gm_experiment_values(r->request->experiment);
    gm_json_set(&values, "--stop-at", json_integer(r->request->stop_at));
    return gm_check_configs_alike(r->world, values, err);
}

static gm_status carry_out(run *r, gm_run_result *result, gm_error *err) {
    GM_TRY(check_ranks(r, err));
    GM_TRY(read_folder(r, err));
    uint32_t over = is_over(r);
    GM_TRY(gm_vote(r->world, &over, err));
    if (over) return repeat_summary(r, result, err);
    GM_TRY(gm_agree(r->world, prepare(r, err), err));
    r->saver.train = r->train;
    GM_TRY(on_rank_0(r, claim_folder, err));
    return conclude(r, gm_agree(r->world, train(r, err), err), result, err);
}

gm_status gm_run_experiment(const gm_run_request *request, gm_run_result *result, gm_error *err) {
    *result = (gm_run_result){0};
    gm_run_request own = *request;
    run r = {
        .request = &own, .train = gm_experiment_train(request->experiment), .world = request->world, .folder.log = -1};
    r.saver = (gm_saver){.setup = &r.setup, .folder = &r.folder, .listener = request->listener};
    r.recorder = (gm_run_recorder){.training = &r.training, .saver = &r.saver, .folder = &r.folder};
    r.training.train = r.train->self;
    r.training.stop_at = request->stop_at;
    r.training.measures_at_stop = request->measures_at_stop;
    r.training.observer = request->observer;
    r.training.world = request->world;
    gm_status status = gm_agree(r.world, carry_out(&r, result, err), err);
    result->outcome = status == GM_OK ? r.training.outcome : GM_FAILED;
    result->eval_step = r.training.progress.eval.step;
    if (r.folder.path) snprintf(result->folder, sizeof result->folder, "%s", r.folder.path);
    gm_progress_free(&r.training.progress);
    gm_pool_free(&r.training.timeline.pool);
    gm_setup_close(&r.setup);
    json_decref(r.data_files);
    gm_saver_close(&r.saver);
    gm_experiment_free(r.earlier);
    gm_experiment_free(r.settled);
    gm_experiment_free(r.sized);
    gm_checkpoint_close(r.checkpoint);
    gm_tensorboard_close(&r.recorder.board);
    gm_folder_close(&r.folder);
    gm_pool_free(&r.pool);
    return status;
}

#include "bindings/run/trained.h"

#include "bindings/run/changes.h"
#include "bindings/run/data_files.h"
#include "bindings/run/restore.h"
#include "bindings/run/setup.h"
#include "bindings/run/stored.h"
#include "core/parallel/agreement.h"
#include "core/train/adaptive_experts.h"

static bool matters_after_training(const char *path) {
    static const char *const roots[] = {"train.model",          "train.eval_data", "train.seed",
                                        "train.moving_average", "train.threads",   "train.device",
                                        "train.precision",      "train.mesh",      "train.scorers"};
    for (size_t i = 0; i < GM_COUNT(roots); i++)
        if (gm_is_within(path, roots[i])) return true;
    return false;
}

static gm_status warn_of_idle_overrides(const gm_trained *trained, const gm_experiment *stored, gm_error *err) {
    gm_pool pool = {0};
    gm_changes changes = {0};
    gm_status status = gm_compare_experiments(&pool, stored, trained->experiment, &changes, err);
    bool matters = false;
    for (size_t i = 0; i < changes.count; i++) matters |= matters_after_training(changes.items[i].path);
    if (status == GM_OK && changes.count && !matters)
        gm_tell(trained->listener, GM_WARNING, "the overrides have no effect: %s matters only in training",
                changes.items[0].path);
    gm_pool_free(&pool);
    return status;
}

/* Replaces the stored config with what its sources give under the overrides. */
static gm_status apply_overrides(gm_trained *trained, gm_strings overrides, gm_error *err) {
    gm_experiment *stored = trained->experiment;
    gm_experiment_request request = {.sources = gm_checkpoint_get_header(trained->checkpoint)->sources,
                                     .overrides = overrides,
                                     .listener = trained->listener};
    gm_status status = gm_load_experiment(request, &trained->experiment, err);
    if (status == GM_OK) status = warn_of_idle_overrides(trained, stored, err);
    gm_experiment_free(stored);
    return status;
}

typedef struct {
    const char *path;
    gm_trained *trained;
} opening;

static gm_status open_newest(void *context, gm_error *err) {
    const opening *o = context;
    return gm_open_newest_checkpoint(o->path, o->trained->listener, &o->trained->checkpoint, err);
}

gm_status gm_trained_open_on(gm_world *world, const char *path, gm_strings overrides, const gm_listener *listener,
                             gm_trained *trained, gm_error *err) {
    *trained = (gm_trained){.listener = listener};
    GM_TRY(gm_work_patiently(world, gm_leads(world) ? open_newest : NULL, &(opening){path, trained}, err));
    GM_TRY(gm_checkpoint_share(world, &trained->checkpoint, err));
    const gm_checkpoint_header *header = gm_checkpoint_get_header(trained->checkpoint);
    trained->spec = header->spec;
    trained->step = header->step;
    GM_TRY(gm_load_stored_config(trained->checkpoint, &trained->experiment, err)); /* It names the plug-ins. */
    if (overrides.count) GM_TRY(apply_overrides(trained, overrides, err));
    trained->train = gm_experiment_train(trained->experiment)->self;
    if (!world) return GM_OK;
    GM_TRY(gm_check_configs_alike(world, gm_experiment_values(trained->experiment), err));
    return gm_take_seat(&trained->pool, trained->train, world, listener, &trained->seat, err);
}

gm_status gm_trained_open(const char *path, gm_strings overrides, const gm_listener *listener, gm_trained *trained,
                          gm_error *err) {
    return gm_trained_open_on(NULL, path, overrides, listener, trained, err);
}

const char *const gm_weights_names[] = {[GM_WEIGHTS_LIVE] = "live", [GM_WEIGHTS_AVERAGED] = "averaged"};

static gm_status choose_weights(gm_trained *trained, gm_error *err) {
    gm_weights asked = trained->options.weights;
    bool wanted = asked ? asked == GM_WEIGHTS_AVERAGED : trained->train->moving_average > 0;
    trained->averaged = wanted && gm_has_moving_average(trained->checkpoint);
    if (asked && wanted && !trained->averaged)
        return gm_fail(err, GM_E_CONFIG, "'%s' has no averaged weights: it was trained without train.moving_average",
                       gm_checkpoint_path(trained->checkpoint));
    if (asked || !wanted) return GM_OK;
    if (trained->averaged)
        gm_tell(trained->listener, GM_NOTE,
                "using the moving average of the weights; train.moving_average=0 gives the live ones");
    else
        gm_tell(trained->listener, GM_WARNING, "the checkpoint has no moving average, so the live weights are used");
    return GM_OK;
}

static gm_status choose_k(gm_trained *trained, gm_error *err) {
    const json_t *hooks = json_object_get(gm_checkpoint_get_header(trained->checkpoint)->state, "hooks");
    const gm_tasks *tasks = gm_learner_tasks(trained->learner);
    for (const gm_model_task *task = tasks->items; task < tasks->items + tasks->count; task++) {
        int reached = (int)gm_adapted_k(hooks, task->name), own = (int)task->k;
        if (!own || !reached || reached == own) continue;
        if (trained->options.aes)
            gm_tell(trained->listener, GM_NOTE, "the task '%s' uses the checkpoint's k = %d, not the config's %d",
                    task->name, reached, own);
        else
            gm_tell(trained->listener, GM_WARNING,
                    "the task '%s' uses the config's k = %d, but training had moved it to %d; --aes uses that",
                    task->name, own, reached);
    }
    return trained->options.aes ? gm_use_adapted_k(hooks, trained->learner, err) : GM_OK;
}

static gm_status load(gm_trained *trained, const gm_data_spec *eval_spec, gm_error *err) {
    GM_TRY(choose_weights(trained, err));
    gm_learner_options options =
        gm_model_options(gm_experiment_train(trained->experiment), trained->spec, eval_spec, trained->listener);
    gm_seat_learner(&options, trained->seat);
    GM_TRY(gm_learner_open(&options, &trained->learner, err));
    GM_TRY(gm_check_parameters(trained->checkpoint, trained->learner, err));
    GM_TRY(choose_k(trained, err));
    json_t *facts =
        json_pack("{ss sb}", "the weights", gm_weights_names[trained->averaged ? GM_WEIGHTS_AVERAGED : GM_WEIGHTS_LIVE],
                  "--aes", trained->options.aes);
    GM_TRY(gm_check_ranks_alike(trained->seat.world, facts, err));
    GM_TRY(gm_start_learner(trained->train, trained->seat, trained->learner, err));
    return gm_restore(trained->checkpoint, trained->learner, trained->averaged, trained->listener, err);
}

static void unload(gm_trained *trained) {
    gm_learner_close(trained->learner);
    trained->learner = NULL;
}

gm_status gm_trained_load(gm_trained *trained, const gm_data_spec *eval_spec, gm_error *err) {
    unload(trained);
    gm_status status = load(trained, eval_spec, err);
    if (status != GM_OK) unload(trained);
    return status;
}

typedef struct {
    const gm_instance *stage;
    json_t *files;
} hashing;

static gm_status hash_files(void *context, gm_error *err) {
    hashing *h = context;
    return gm_describe_files(h->stage, &h->files, err);
}

/* Stage by stage, as the training data need not exist. */
static gm_status check_eval_files_alike(gm_world *world, gm_objects stages, gm_error *err) {
    gm_status status = GM_OK;
    for (size_t i = 0; world && status == GM_OK && i < stages.count; i++) {
        hashing h = {.stage = stages.items[i]->instance};
        status = gm_work_patiently(world, hash_files, &h, err);
        if (status == GM_OK) status = gm_check_files_alike(world, h.files, err);
        json_decref(h.files);
    }
    return status;
}

static gm_status load_data(void *stream, gm_error *err) { return gm_stream_seek(stream, &(gm_cursor){{0}}, err); }

gm_status gm_trained_evaluate(gm_trained *trained, gm_metrics *metrics, gm_error *err) {
    if (!trained->train->eval_data.count && !trained->step)
        return gm_fail(err, GM_E_CONFIG, "there is nothing to evaluate on: for an imported model, add EVAL=FILE");
    if (!trained->train->eval_data.count)
        return gm_fail(err, GM_E_CONFIG, "there is nothing to evaluate on: set train.eval_data, as in %s",
                       "'train.eval_data=idx{images=\"x.idx\", labels=\"y.idx\"} | batch{size=100}'");
    GM_TRY(gm_check_files(gm_experiment_train(trained->experiment)->instance, "train.eval_data", err));
    gm_world *world = trained->seat.world;
    GM_TRY(check_eval_files_alike(world, trained->train->eval_data, err));
    gm_stream *data;
    GM_TRY(gm_open_data(trained->train, trained->seat, trained->spec, trained->listener, &data, err));
    gm_status status = gm_trained_load(trained, gm_stream_spec(data), err);
    if (status == GM_OK) status = gm_work_patiently(world, load_data, data, err);
    if (status == GM_OK) status = gm_learner_evaluate(trained->learner, data, metrics, err);
    gm_stream_close(data);
    return status;
}

void gm_trained_close(gm_trained *trained) {
    gm_learner_close(trained->learner);
    gm_experiment_free(trained->experiment);
    gm_checkpoint_close(trained->checkpoint);
    gm_pool_free(&trained->pool);
    *trained = (gm_trained){0};
}

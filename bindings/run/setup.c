#include "bindings/run/setup.h"

#include "bindings/run/batch_size.h"
#include "bindings/run/data_files.h"
#include "bindings/run/translations.h"
#include "core/config/tree.h"
#include "core/optim/group.h"
#include "core/optim/optimizer.h"
#include "core/train/hook.h"
#include "core/train/rule_names.h"

gm_learner_options gm_model_options(const gm_object *train, const gm_data_spec *spec, const gm_data_spec *eval_spec,
                                    const gm_listener *listener) {
    const gm_train *self = train->self;
    return (gm_learner_options){.owner = train,
                                .model = self->model,
                                .spec = spec,
                                .seed = (uint64_t)self->seed,
                                .device = (gm_device_choice)self->device,
                                .precision = (gm_precision)self->precision,
                                .listener = listener,
                                .threads = (int)self->threads,
                                .steps = self->steps,
                                .accumulate = 1,
                                .scorers = self->scorers,
                                .translate = gm_translate,
                                .eval_spec = eval_spec};
}

void gm_seat_learner(gm_learner_options *options, gm_seat seat) {
    options->mesh = seat.mesh;
    options->world = seat.world;
    if (!options->threads) options->threads = seat.threads;
}

static gm_status open_pipeline(const gm_train *train, gm_objects pipeline, gm_seat seat, bool training,
                               const gm_data_spec *model_spec, const gm_listener *listener, gm_stream **stream,
                               gm_error *err) {
    gm_data_options options = {.seed = (uint64_t)train->seed,
                               .training = training,
                               .model_spec = model_spec,
                               .listener = listener,
                               .mesh = seat.mesh,
                               .world = seat.world};
    return gm_stream_open(pipeline, &options, stream, err);
}

gm_status gm_open_data(const gm_train *train, gm_seat seat, const gm_data_spec *model_spec, const gm_listener *listener,
                       gm_stream **stream, gm_error *err) {
    return open_pipeline(train, train->eval_data, seat, false, model_spec, listener, stream, err);
}

int64_t gm_batches_in_update(const gm_train *train, const gm_data_spec *spec) {
    return train->effective_batch_size ? GM_CEIL_DIV(train->effective_batch_size, spec->nominal_size)
                                       : train->accumulate;
}

gm_status gm_open_training_learner(const gm_object *train, const gm_setup *setup, const gm_listener *listener,
                                   gm_learner **learner, gm_error *err) {
    const gm_train *self = train->self;
    if (self->effective_batch_size && !gm_stream_spec(setup->data)->nominal_size)
        return gm_blame(train, "effective_batch_size",
                        gm_fail(err, GM_E_CONFIG, "the data has no one batch size; set train.accumulate in its place"),
                        err);
    const gm_data_spec *eval = setup->eval_data ? gm_stream_spec(setup->eval_data) : NULL;
    gm_learner_options options = gm_model_options(train, gm_stream_spec(setup->data), eval, listener);
    gm_seat_learner(&options, setup->seat);
    options.optimizer = self->optimizer;
    options.optimizer_groups = self->optimizer_groups;
    options.freeze = self->freeze;
    options.accumulate = gm_batches_in_update(self, options.spec);
    options.clip_norm = self->clip_norm;
    options.moving_average = self->moving_average;
    gm_validation validation = gm_validation_of(self);
    if (validation.every && gm_validation_data(setup))
        options.validation_spec = gm_stream_spec(gm_validation_data(setup));
    options.max_k = validation.max_k;
    return gm_learner_open(&options, learner, err);
}

gm_status gm_setup_open(const gm_object *train, gm_seat seat, const gm_checkpoint *resumed, const gm_listener *listener,
                        gm_setup *setup, gm_error *err) {
    const gm_train *self = train->self;
    *setup = (gm_setup){.seat = seat};
    GM_TRY(seat.plans ? gm_check_files_for_plan(train->instance, listener, err)
                      : gm_check_files(train->instance, NULL, err));
    GM_TRY(gm_origins_open(train, seat.world, resumed, listener, &setup->origins, err));
    gm_begin_auto_sizes(self, seat);
    gm_status status = open_pipeline(self, self->data, seat, true, setup->origins.lent, listener, &setup->data, err);
    GM_TRY(gm_origins_explain(&setup->origins, status, err));
    if (self->eval_data.count)
        GM_TRY(gm_open_data(self, seat, gm_stream_spec(setup->data), listener, &setup->eval_data, err));
    gm_objects hook_data = gm_validation_of(self).data;
    if (hook_data.count)
        GM_TRY(
            open_pipeline(self, hook_data, seat, false, gm_stream_spec(setup->data), listener, &setup->hook_data, err));
    GM_TRY(gm_choose_auto_sizes(train, listener, setup, err));
    return gm_setup_open_learner(train, listener, setup, err);
}

/* A user's schedule may fail, and that should show before the run begins rather than as it ends. Only the last
 * step is sure to be made, as a warm start may continue from any other. */
static gm_status check_schedules(const gm_object *train, gm_error *err) {
    const gm_train *self = train->self;
    gm_grouping grouping = {train, self->optimizer, self->optimizer_groups, self->freeze};
    err->text[0] = '\0';
    for (size_t i = 0; i < gm_optimizer_count(&grouping) && !err->text[0]; i++) {
        const gm_object *optimizer = gm_optimizer_at(&grouping, i);
        const gm_optimizer_methods *methods = optimizer->component->methods;
        methods->rates(optimizer->self, (gm_moment){self->steps, self->steps, err});
    }
    return err->text[0] ? GM_E_CONFIG : GM_OK;
}

gm_status gm_setup_open_learner(const gm_object *train, const gm_listener *listener, gm_setup *setup, gm_error *err) {
    const gm_train *self = train->self;
    GM_TRY(gm_open_training_learner(train, setup, listener, &setup->learner, err));
    gm_stream *streams[] = {setup->data, setup->eval_data, setup->hook_data};
    for (size_t i = 0; i < GM_COUNT(streams); i++)
        if (streams[i]) gm_stream_use_threads(streams[i], gm_learner_threads(setup->learner));
    GM_TRY(check_schedules(train, err));
    GM_TRY(gm_check_rule_names(self->mesh, setup->learner, listener, err));
    gm_metrics metrics = gm_learner_eval_metrics(setup->learner);
    for (size_t i = 0; i < self->hooks.count; i++) {
        const gm_hook_methods *methods = self->hooks.items[i]->component->methods;
        if (methods->prepare) GM_TRY(methods->prepare(self->hooks.items[i], &metrics, err));
    }
    if (self->export_on_best)
        GM_TRY(gm_blame(train, "export_on_best", gm_check_metric(metrics, self->export_on_best, err), err));
    return gm_origins_match(&setup->origins, train, gm_stream_spec(setup->data), setup->learner, listener, err);
}

void gm_setup_close(gm_setup *setup) {
    gm_learner_close(setup->learner);
    gm_stream_close(setup->hook_data);
    gm_stream_close(setup->eval_data);
    gm_stream_close(setup->data);
    gm_origins_close(&setup->origins);
    *setup = (gm_setup){0};
}

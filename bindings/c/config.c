/* The embedding interface: resolving and training. */
#include <stdlib.h>
#include <string.h>

#include "bindings/c/context.h"
#include "bindings/c/sized.h"
#include "bindings/run/run.h"

typedef GM_ARRAY(const char *) words;

struct gimlet_config {
    gimlet *context;
    gm_pool pool;
    words files, overrides;
    gm_experiment *experiment; /* NULL unless it is resolved as it now stands. */
};

static gm_strings as_strings(words list) { return (gm_strings){list.items, list.count}; }

static void unresolve(gimlet_config *config) {
    gm_experiment_free(config->experiment);
    config->experiment = NULL;
}

gimlet_config *gimlet_config_new(gimlet *context) {
    if (!gm_context_enter(context)) return NULL;
    gimlet_config *config = malloc(sizeof *config);
    if (config) *config = (gimlet_config){.context = context};
    context->holders += config != NULL;
    gm_context_leave(context, config ? GM_OK : GM_E_MEMORY, "out of memory");
    return config;
}

void gimlet_config_free(gimlet_config *config) {
    if (!config) return;
    unresolve(config);
    gm_pool_free(&config->pool);
    gimlet_free(config->context);
    free(config);
}

static gm_status add_word(gimlet_config *config, words *list, const char *word, gm_error *err) {
    const char *copy = gm_pool_string(&config->pool, word);
    if (!copy || !GM_PUSH(&config->pool, list, copy)) return gm_out_of_memory(err);
    unresolve(config);
    return GM_OK;
}

int gimlet_load(gimlet_config *config, const char *file) {
    if (!config || !gm_context_enter(config->context)) return GIMLET_FAILED;
    gm_error err;
    gm_status status = gm_need_argument(file, "file", &err);
    if (status == GM_OK) status = add_word(config, &config->files, file, &err);
    return gm_context_leave(config->context, status, err.text);
}

int gimlet_override(gimlet_config *config, const char *name_and_value) {
    if (!config || !gm_context_enter(config->context)) return GIMLET_FAILED;
    gm_error err;
    gm_status status = gm_need_argument(name_and_value, "name_and_value", &err);
    if (status == GM_OK) status = add_word(config, &config->overrides, name_and_value, &err);
    return gm_context_leave(config->context, status, err.text);
}

int gimlet_resolve(gimlet_config *config) {
    if (!config || !gm_context_enter(config->context)) return GIMLET_FAILED;
    gimlet *context = config->context;
    unresolve(config);
    gm_context_forget(context);
    if (!config->files.count) return gm_context_leave(context, GM_E_CONFIG, "the config has no file; call gimlet_load");
    gm_experiment_request request = {
        .files = as_strings(config->files), .overrides = as_strings(config->overrides), .listener = &context->listener};
    gm_text problems = {0};
    gm_error err;
    gm_status status = gm_experiment_load(&request, &config->experiment, &problems);
    if (status == GM_OK) status = gm_context_keep(context, gm_experiment_settings(config->experiment), &err);
    int result =
        gm_context_leave(context, status, problems.size && !problems.failed ? problems.bytes : "out of memory");
    gm_text_free(&problems);
    return result;
}

typedef struct {
    const gimlet *context;
    gimlet_train_options options;
    bool stops;
} watcher;

static void notice(void *data, gm_event event, const gm_progress *progress) {
    watcher *w = data;
    if (event != GM_EVENT_STEPPED || !w->options.progress) return;
    gm_context_lend(w->context, true);
    w->stops |= w->options.progress(w->options.data, progress->train.step, progress->train.metrics.items[0].value) != 0;
    gm_context_lend(w->context, false);
}

static bool wants_stop(void *data) { return ((const watcher *)data)->stops; }

static gm_status read_options(const gimlet_train_options *given, gimlet_train_options *options, gm_error *err) {
    if (!given) return GM_OK;
    GM_TRY(gm_read_sized(given, "gimlet_train_options", GM_SIZE_THROUGH(gimlet_train_options, allow_changes), options,
                         sizeof *options, err));
    if (options->output_dir && !*options->output_dir)
        return gm_fail(err, GM_E_CONFIG, "the option 'output_dir' is empty");
    return options->stop_at >= 0 ? GM_OK : gm_fail(err, GM_E_CONFIG, "the option 'stop_at' is negative");
}

static gm_status train(gimlet_config *config, const gimlet_train_options *options, gm_error *err) {
    gimlet *context = config->context;
    watcher w = {.context = context};
    gm_context_forget(context);
    GM_TRY(read_options(options, &w.options, err));
    const gm_object *train = gm_experiment_train(config->experiment);
    if (((const gm_train *)train->self)->num_devices > 1)
        return gm_blame(
            train, "num_devices",
            gm_fail(err, GM_E_CONFIG, "the library trains on one rank; set it to 1, or use the gimlet command"), err);
    gm_run_request request = {.experiment = config->experiment,
                              .files = as_strings(config->files),
                              .overrides = as_strings(config->overrides),
                              .folder = w.options.output_dir,
                              .stop_at = w.options.stop_at,
                              .allow_changes = w.options.allow_changes != 0,
                              .listener = &context->listener,
                              .observer = {&w, notice, wants_stop}};
    gm_run_result result;
    gm_status status = gm_run_experiment(&request, &result, err);
    context->result = result.summary;
    /* As for the command, whatever ends a run that has begun is a plain failure. */
    return result.summary && (status != GM_OK || result.outcome == GM_DIVERGED) ? GM_E_DATA : status;
}

int gimlet_train(gimlet_config *config, const gimlet_train_options *options) {
    int resolved = config && config->experiment ? GIMLET_OK : gimlet_resolve(config);
    if (resolved != GIMLET_OK) return resolved;
    if (!config || !gm_context_enter(config->context)) return GIMLET_FAILED;
    gm_error err;
    gm_status status = train(config, options, &err);
    return gm_context_leave(config->context, status, err.text);
}

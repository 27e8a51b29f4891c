#include "bindings/run/stored.h"

gm_status gm_load_experiment(gm_experiment_request request, gm_experiment **experiment, gm_error *err) {
    gm_text problems = {0};
    *experiment = NULL;
    gm_status status = gm_experiment_load(&request, experiment, &problems);
    size_t size = problems.size - (problems.size && problems.bytes[problems.size - 1] == '\n');
    if (status != GM_OK) gm_error_set(err, "%.*s", (int)size, gm_text_get(&problems));
    gm_text_free(&problems);
    return status;
}

gm_status gm_reload_experiment(const gm_experiment *experiment, gm_strings overrides, const gm_listener *listener,
                               gm_experiment **reloaded, gm_error *err) {
    json_t *sources = gm_experiment_sources(experiment);
    gm_experiment_request request = {.sources = sources, .overrides = overrides};
    if (listener) request.trace_listener = *listener;
    gm_status status = sources ? gm_load_experiment(request, reloaded, err) : gm_out_of_memory(err);
    json_decref(sources);
    return status;
}

gm_status gm_load_stored_config(const gm_checkpoint *checkpoint, gm_experiment **experiment, gm_error *err) {
    gm_experiment_request request = {.text = gm_checkpoint_get_header(checkpoint)->config,
                                     .text_name = gm_checkpoint_path(checkpoint)};
    return gm_load_experiment(request, experiment, err);
}

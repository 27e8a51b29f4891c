#include "bindings/run/stored.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "core/base/files.h"

static gm_status find_series(gm_pool *pool, const char *path, const char **folder, gm_error *err) {
    *folder = NULL;
    if (gm_is_url(path)) return gm_fail(err, GM_E_CONFIG, "cannot read '%s': %s", path, GM_URL_ADVICE);
    if (access(path, F_OK) != 0)
        return gm_fail(err, errno == ENOENT ? GM_E_CONFIG : GM_E_IO, "cannot read the run or checkpoint '%s': %s", path,
                       strerror(errno));
    if (!gm_is_folder(path)) return GM_OK;
    const char *inner = gm_pool_format(pool, "%s%scheckpoints", path, strrchr(path, '\0')[-1] == '/' ? "" : "/");
    if (!inner) return gm_out_of_memory(err);
    *folder = gm_is_folder(inner) ? inner : path;
    return GM_OK;
}

gm_status gm_list_checkpoints(gm_pool *pool, const char *path, gm_series *series, gm_error *err) {
    const char *folder;
    *series = (gm_series){0};
    GM_TRY(find_series(pool, path, &folder, err));
    if (!folder) return GM_PUSH(pool, series, (gm_series_item){-1, path}) ? GM_OK : gm_out_of_memory(err);
    GM_TRY(gm_series_list(pool, folder, series, err));
    return series->count ? GM_OK : gm_fail(err, GM_E_CHECKPOINT, "'%s' has no checkpoint", path);
}

gm_status gm_open_newest_checkpoint(const char *path, const gm_listener *listener, gm_checkpoint **checkpoint,
                                    gm_error *err) {
    gm_pool pool = {0};
    const char *folder;
    *checkpoint = NULL;
    gm_status status = find_series(&pool, path, &folder, err);
    if (status == GM_OK)
        status = folder ? gm_series_open_newest(folder, listener, checkpoint, err)
                        : gm_series_open((gm_series_item){-1, path}, checkpoint, err);
    gm_pool_free(&pool);
    return status != GM_OK || *checkpoint ? status
                                          : gm_fail(err, GM_E_CHECKPOINT, "'%s' has no usable checkpoint", path);
}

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

#include "checkpoints/series.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/base/files.h"

static gm_label name_of(int64_t step) { return gm_format("step-%08" PRId64 ".h5", step); }

const char *gm_series_path(gm_pool *pool, const char *folder, int64_t step) {
    return gm_pool_format(pool, "%s/%s", folder, name_of(step).text);
}

/* -1 unless the name is exactly one that a save gives, plus the suffix: other files are the user's. */
static int64_t step_of(const char *name, const char *suffix) {
    int64_t step = strtoll(name + strcspn(name, "0123456789"), NULL, 10);
    return strcmp(name, gm_format("%s%s", name_of(step).text, suffix).text) == 0 ? step : -1;
}

static int newest_first(const void *a, const void *b) {
    int64_t first = ((const gm_series_item *)a)->step, second = ((const gm_series_item *)b)->step;
    return (first < second) - (first > second);
}

static gm_status list(gm_pool *pool, const char *folder, const char *suffix, gm_series *series, gm_error *err) {
    *series = (gm_series){0};
    struct dirent **entries;
    int count = scandir(folder, &entries, NULL, NULL);
    if (count < 0 && errno == ENOENT) return GM_OK;
    if (count < 0) return gm_fail_on("read the folder", folder, err);
    gm_status status = GM_OK;
    for (int i = 0; i < count; i++) {
        gm_series_item item = {.step = step_of(entries[i]->d_name, suffix)};
        if (item.step >= 0) {
            item.path = gm_pool_format(pool, "%s/%s", folder, entries[i]->d_name);
            if (!item.path || !GM_PUSH(pool, series, item)) status = gm_out_of_memory(err);
        }
        free(entries[i]);
    }
    free(entries);
    if (series->count) qsort(series->items, series->count, sizeof *series->items, newest_first);
    return status;
}

gm_status gm_series_list(gm_pool *pool, const char *folder, gm_series *series, gm_error *err) {
    return list(pool, folder, "", series, err);
}

static gm_status open_verified(gm_series_item item, gm_checkpoint **checkpoint, gm_error *err) {
    GM_TRY(gm_checkpoint_open(item.path, checkpoint, err));
    int64_t step = gm_checkpoint_get_header(*checkpoint)->step;
    gm_status status = item.step < 0 || step == item.step
                           ? gm_checkpoint_verify(*checkpoint, err)
                           : gm_fail(err, GM_E_CHECKPOINT, "'%s' is misnamed: it holds step %" PRId64, item.path, step);
    if (status == GM_OK) return GM_OK;
    gm_checkpoint_close(*checkpoint);
    *checkpoint = NULL;
    return status;
}

/* HDF5 does not always say when the system was at fault, as when the file is removed while it is being opened.
 * Real damage shows a second time. */
gm_status gm_series_open(gm_series_item item, gm_checkpoint **checkpoint, gm_error *err) {
    gm_status status = open_verified(item, checkpoint, err);
    return status == GM_E_CHECKPOINT ? open_verified(item, checkpoint, err) : status;
}

bool gm_series_has_lost(gm_series_item item) { return access(item.path, F_OK) != 0 && errno == ENOENT; }

static gm_status open_first_whole(gm_series series, const gm_listener *listener, gm_checkpoint **checkpoint,
                                  bool *vanished, gm_error *err) {
    for (size_t i = 0; i < series.count; i++) {
        gm_status status = gm_series_open(series.items[i], checkpoint, err);
        *vanished = status != GM_OK && gm_series_has_lost(series.items[i]);
        if (status != GM_E_CHECKPOINT || *vanished) return status;
        gm_tell(listener, GM_WARNING, "%s", err->text);
    }
    return GM_OK;
}

gm_status gm_series_open_newest(const char *folder, const gm_listener *listener, gm_checkpoint **checkpoint,
                                gm_error *err) {
    *checkpoint = NULL;
    for (int listings = 1;; listings++) {
        gm_pool pool = {0};
        gm_series series;
        bool vanished = false;
        gm_status status = gm_series_list(&pool, folder, &series, err);
        if (status == GM_OK) status = open_first_whole(series, listener, checkpoint, &vanished, err);
        gm_pool_free(&pool);
        if (!vanished || listings == GM_MOST_LISTINGS) return status;
    }
}

static gm_status set_aside(gm_pool *pool, const char *path, const char *label, const gm_listener *listener,
                           gm_error *err) {
    const char *name = gm_free_name_beside(pool, path, label);
    if (!name) return gm_out_of_memory(err);
    if (rename(path, name) != 0) return gm_fail(err, GM_E_IO, "cannot set '%s' aside: %s", path, strerror(errno));
    gm_tell(listener, GM_WARNING, "set the %s checkpoint aside as '%s'", label, name);
    return GM_OK;
}

static gm_status remove_item(gm_series_item item, gm_error *err) {
    if (unlink(item.path) == 0 || errno == ENOENT) return GM_OK;
    return gm_fail_on("remove", item.path, err);
}

static gm_status remove_all_but(const char *folder, const char *suffix, gm_retention kept, gm_error *err) {
    gm_pool pool = {0};
    gm_series series;
    gm_status status = list(&pool, folder, suffix, &series, err);
    for (size_t i = 0; status == GM_OK && i < series.count; i++) {
        bool stays = gm_series_is_regular(series, i, kept.every) && kept.regular-- > 0;
        stays |= series.items[i].step <= kept.up_to && (!i || series.items[i - 1].step > kept.up_to);
        if (!stays && (int64_t)i >= kept.newest) status = remove_item(series.items[i], err);
    }
    gm_pool_free(&pool);
    return status;
}

/* Without a label, it removes them. */
static gm_status clear_after(const char *folder, int64_t step, const char *label, const gm_listener *listener,
                             gm_error *err) {
    gm_pool pool = {0};
    gm_series series;
    gm_status status = gm_series_list(&pool, folder, &series, err);
    for (size_t i = 0; status == GM_OK && i < series.count && series.items[i].step > step; i++)
        status =
            label ? set_aside(&pool, series.items[i].path, label, listener, err) : remove_item(series.items[i], err);
    gm_pool_free(&pool);
    return status == GM_OK ? remove_all_but(folder, ".tmp", (gm_retention){.up_to = -1}, err) : status;
}

gm_status gm_series_set_aside_after(const char *folder, int64_t step, const char *label, const gm_listener *listener,
                                    gm_error *err) {
    return clear_after(folder, step, label, listener, err);
}

gm_status gm_series_remove_after(const char *folder, int64_t step, gm_error *err) {
    return clear_after(folder, step, NULL, NULL, err);
}

gm_status gm_series_prune(const char *folder, gm_retention retention, gm_error *err) {
    return retention.newest ? remove_all_but(folder, "", retention, err) : GM_OK;
}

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

#include "bindings/report/find.h"

#include <dirent.h>
#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "bindings/report/sweeps.h"
#include "core/base/files.h"
#include "core/base/json.h"

typedef struct {
    gm_pool *pool;
    const gm_listener *listener;
    gm_row_list *rows;
    json_t *visited; /* Whether each folder had a run, under its device and inode. Links may form a circle. */
    json_t *sweeps;  /* Under their absolute paths. */
} search;

static const char *join(gm_pool *pool, const char *folder, const char *name) {
    return gm_pool_format(pool, "%s%s%s", folder, strrchr(folder, '\0')[-1] == '/' ? "" : "/", name);
}

/* How many of the files that mark a run it has. A damaged run may lack some, and another tool's folder may have one. */
static gm_status count_marks(gm_pool *pool, const char *folder, int *count, gm_error *err) {
    static const char *const marks[] = {"run.json", "metrics.jsonl", "sources/sources.json"};
    *count = 0;
    for (size_t i = 0; i < GM_COUNT(marks); i++) {
        const char *path = join(pool, folder, marks[i]);
        if (!path) return gm_out_of_memory(err);
        *count += gm_is_file(path);
    }
    return GM_OK;
}

/* `*sweep` is borrowed. */
static gm_status sweep_in(search *s, const char *absolute, json_t **sweep, gm_error *err) {
    *sweep = json_object_get(s->sweeps, absolute);
    if (*sweep) return GM_OK;
    gm_status status = gm_read_sweep(absolute, s->listener, sweep, err);
    return json_object_set_new_nocheck(s->sweeps, absolute, *sweep) == 0 ? status : gm_out_of_memory(err);
}

/* A trial may be named on its own, so its sweep is looked for from below. */
static gm_status add_run(search *s, const char *path, bool *found, gm_error *err) {
    const char *absolute = gm_absolute_path(s->pool, NULL, path);
    const char *parent = absolute ? gm_parent_folder(s->pool, absolute) : NULL;
    json_t *sweep;
    GM_TRY(parent ? sweep_in(s, parent, &sweep, err) : gm_out_of_memory(err));
    const json_t *trial = json_object_get(json_object_get(sweep, "trials"), gm_last_name(absolute));
    if (!GM_PUSH(s->pool, s->rows, (gm_row){.path = path, .sweep = sweep, .trial = trial}))
        return gm_out_of_memory(err);
    json_incref(sweep);
    *found = true;
    return GM_OK;
}

/* A trial that failed as it was launched has no folder. */
static gm_status add_unborn_trials(search *s, const char *folder, bool *found, gm_error *err) {
    const char *absolute = gm_absolute_path(s->pool, NULL, folder), *name;
    json_t *sweep, *trial;
    GM_TRY(absolute ? sweep_in(s, absolute, &sweep, err) : gm_out_of_memory(err));
    json_object_foreach(json_object_get(sweep, "trials"), name, trial) {
        if (!json_object_get(trial, "error")) continue;
        const char *path = join(s->pool, folder, name);
        int marks;
        GM_TRY(path ? count_marks(s->pool, path, &marks, err) : gm_out_of_memory(err));
        if (!marks) GM_TRY(add_run(s, path, found, err));
    }
    return GM_OK;
}

static int may_be_folder(const struct dirent *entry) {
    return (entry->d_type == DT_DIR || entry->d_type == DT_LNK || entry->d_type == DT_UNKNOWN) &&
           strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

static gm_status visit(search *s, const char *path, bool *found, gm_error *err);

static gm_status descend(search *s, const char *folder, bool *found, gm_error *err) {
    struct dirent **entries;
    int count = scandir(folder, &entries, may_be_folder, versionsort);
    if (count < 0) {
        gm_tell(s->listener, GM_WARNING, "cannot read the folder '%s': %s", folder, strerror(errno));
        return GM_OK;
    }
    gm_status status = GM_OK;
    for (int i = 0; i < count; i++) {
        const char *path = join(s->pool, folder, entries[i]->d_name);
        if (status == GM_OK) status = path ? visit(s, path, found, err) : gm_out_of_memory(err);
        free(entries[i]);
    }
    free(entries);
    return status;
}

static gm_status examine(search *s, const char *folder, bool *found, gm_error *err) {
    int marks;
    GM_TRY(count_marks(s->pool, folder, &marks, err));
    if (marks >= 2) return add_run(s, folder, found, err);
    GM_TRY(descend(s, folder, found, err));
    GM_TRY(add_unborn_trials(s, folder, found, err));
    return marks && !*found ? add_run(s, folder, found, err) : GM_OK;
}

/* Sets `found` if there is a run at or below the path. */
static gm_status visit(search *s, const char *path, bool *found, gm_error *err) {
    struct stat info;
    if (stat(path, &info) != 0)
        gm_tell(s->listener, GM_WARNING, "cannot read '%s': %s", path, strerror(errno));
    else if (S_ISDIR(info.st_mode)) {
        gm_label identity = gm_format("%jx:%jx", (uintmax_t)info.st_dev, (uintmax_t)info.st_ino);
        if (!json_object_get(s->visited, identity.text)) {
            bool here = false;
            gm_json_set(&s->visited, identity.text, json_false());
            GM_TRY(s->visited ? examine(s, path, &here, err) : gm_out_of_memory(err));
            gm_json_set(&s->visited, identity.text, json_boolean(here));
        }
        *found |= json_is_true(json_object_get(s->visited, identity.text));
    }
    return s->visited ? GM_OK : gm_out_of_memory(err);
}

static gm_status search_all(search *s, gm_strings folders, gm_error *err) {
    struct stat info;
    for (size_t i = 0; i < folders.count; i++)
        if (stat(folders.items[i], &info) != 0)
            return gm_fail(err, errno == ENOENT ? GM_E_CONFIG : GM_E_IO, "cannot read '%s': %s", folders.items[i],
                           strerror(errno));
    for (size_t i = 0; i < folders.count; i++) {
        const char *path = folders.items[i];
        bool found = false;
        GM_TRY(visit(s, path, &found, err));
        if (found) continue;
        gm_error_set(err, gm_is_folder(path) ? "there is no run in '%s'" : "'%s' is a file, not a folder of runs",
                     path);
        if (s->rows->count || i + 1 < folders.count) gm_tell(s->listener, GM_WARNING, "%s", err->text);
    }
    return s->rows->count ? GM_OK : GM_E_CONFIG;
}

gm_status gm_find_runs(gm_pool *pool, gm_strings folders, const gm_listener *listener, gm_row_list *rows,
                       gm_error *err) {
    search s = {pool, listener, rows, json_object(), json_object()};
    gm_status status = search_all(&s, folders, err);
    json_decref(s.visited);
    json_decref(s.sweeps);
    return status;
}

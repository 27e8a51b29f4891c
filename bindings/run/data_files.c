#include "bindings/run/data_files.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bindings/run/fingerprint.h"
#include "core/base/files.h"
#include "core/base/json.h"
#include "core/config/file_list.h"
#include "core/config/flat.h"

bool gm_is_within(const char *path, const char *root) {
    size_t size = strlen(root);
    return strncmp(path, root, size) == 0 && (path[size] == '\0' || path[size] == '.');
}

static const gm_field *field_of(const gm_named_file *file) {
    const gm_component *component = file->instance->component;
    return &component->fields[gm_find_field(component, file->field)];
}

/* Gives 0, or errno. */
static int why_unreadable(const gm_named_file *file) {
    if (access(file->file, R_OK) != 0) return errno;
    if (field_of(file)->list_folder) return gm_is_folder(file->file) ? 0 : ENOTDIR;
    return gm_is_folder(file->file) ? EISDIR : 0;
}

static gm_status check_file(gm_pool *pool, const gm_named_file *file, gm_error *err) {
    if (field_of(file)->file_list) return gm_expand_file_list(pool, file->file, &(gm_strings){0}, err);
    int cause = why_unreadable(file);
    return cause ? gm_fail(err, GM_E_IO, "cannot read '%s': %s", file->file, strerror(cause)) : GM_OK;
}

/* With a listener, the faults of lists of files are only warnings. */
static gm_status check_files(const gm_instance *train, const char *within, const gm_listener *listener, gm_error *err) {
    gm_pool pool = {0};
    gm_named_files files = {0};
    gm_status status = gm_list_files(&pool, train, &files, err);
    size_t faults = 0;
    for (size_t i = 0; status == GM_OK && i < files.count; i++) {
        const gm_named_file *file = &files.items[i];
        if (within && !gm_is_within(file->instance->path, within)) continue;
        gm_error fault;
        if (check_file(&pool, file, &fault) == GM_OK) continue;
        if (listener && field_of(file)->file_list) {
            gm_tell(listener, GM_WARNING, "%s.%s: %s, so training would not start", file->instance->path, file->field,
                    fault.text);
            continue;
        }
        gm_error_set(err, "%s%s%s: %s.%s: %s", faults ? err->text : "", faults ? "\n" : "",
                     gm_show_place(file->place).text, file->instance->path, file->field, fault.text);
        faults++;
    }
    gm_pool_free(&pool);
    return faults ? GM_E_CONFIG : status;
}

gm_status gm_check_files(const gm_instance *train, const char *within, gm_error *err) {
    return check_files(train, within, NULL, err);
}

gm_status gm_check_files_for_plan(const gm_instance *train, const gm_listener *listener, gm_error *err) {
    return check_files(train, NULL, listener, err);
}

/* Names count too: in a folder of images they are the labels, and among a pattern's files they decide the order. */
static gm_status add_size_and_hash(gm_pool *pool, json_t *entry, const gm_named_file *file, gm_error *err) {
    const gm_field *field = field_of(file);
    gm_strings members = {&(const char *){file->file}, 1};
    if (field->list_folder) {
        GM_TRY(field->list_folder(pool, file->file, &members, err));
        return gm_add_fingerprint(entry, members, (int)strlen(file->file), err);
    }
    if (field->file_list) GM_TRY(gm_expand_file_list(pool, file->file, &members, err));
    struct stat info;
    /* Reading a pipe would use it up. */
    if (stat(members.items[0], &info) == 0 && !S_ISREG(info.st_mode)) return GM_OK;
    return gm_add_fingerprint(entry, members, members.count > 1 ? 0 : -1, err);
}

const json_t *gm_find_same_path(const json_t *files, const json_t *file) {
    for (size_t i = 0; i < json_array_size(files); i++)
        if (json_equal(json_object_get(json_array_get(files, i), "path"), json_object_get(file, "path")))
            return json_array_get(files, i);
    return NULL;
}

static gm_status describe_split(gm_pool *pool, gm_named_files named, bool eval, json_t *files, gm_error *err) {
    for (size_t i = 0; i < named.count; i++) {
        const gm_named_file *file = &named.items[i];
        if (gm_is_within(file->instance->path, "train.eval_data") != eval) continue;
        json_t *entry = json_pack("{so ss}", "path", gm_json_string(file->file), "split", eval ? "eval" : "train");
        if (gm_find_same_path(files, entry)) {
            json_decref(entry);
            continue;
        }
        if (json_array_append_new(files, entry) != 0) return gm_out_of_memory(err);
        GM_TRY(add_size_and_hash(pool, entry, file, err));
    }
    return GM_OK;
}

gm_status gm_describe_files(const gm_instance *train, json_t **files, gm_error *err) {
    gm_pool pool = {0};
    gm_named_files named = {0};
    *files = json_array();
    gm_status status = *files ? gm_list_files(&pool, train, &named, err) : gm_out_of_memory(err);
    /* A file that serves both splits is listed as training data. */
    if (status == GM_OK) status = describe_split(&pool, named, false, *files, err);
    if (status == GM_OK) status = describe_split(&pool, named, true, *files, err);
    gm_pool_free(&pool);
    return status;
}

bool gm_file_has_changed(const json_t *before, const json_t *file) {
    const json_t *hash = json_object_get(gm_find_same_path(before, file), "xxh3");
    return hash && !json_equal(hash, json_object_get(file, "xxh3"));
}

const json_t *gm_find_changed_file(const json_t *before, const json_t *files, const char *split) {
    for (size_t i = 0; i < json_array_size(files); i++) {
        const json_t *file = json_array_get(files, i);
        if (split && strcmp(json_string_value(json_object_get(file, "split")), split) != 0) continue;
        if (gm_file_has_changed(before, file)) return file;
    }
    return NULL;
}

bool gm_file_was_rewritten(const json_t *before, const json_t *file) {
    const json_t *times = json_object_get(gm_find_same_path(before, file), "modified");
    return times && !json_equal(times, json_object_get(file, "modified"));
}

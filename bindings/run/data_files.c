#include "bindings/run/data_files.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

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

gm_status gm_check_files(const gm_instance *train, const char *within, gm_error *err) {
    gm_pool pool = {0};
    gm_named_files files = {0};
    gm_status status = gm_list_files(&pool, train, &files, err);
    size_t faults = 0;
    for (size_t i = 0; status == GM_OK && i < files.count; i++) {
        const gm_named_file *file = &files.items[i];
        if (within && !gm_is_within(file->instance->path, within)) continue;
        gm_error fault;
        if (check_file(&pool, file, &fault) == GM_OK) continue;
        gm_error_set(err, "%s%s%s: %s.%s: %s", faults ? err->text : "", faults ? "\n" : "",
                     gm_show_place(file->place).text, file->instance->path, file->field, fault.text);
        faults++;
    }
    gm_pool_free(&pool);
    return faults ? GM_E_CONFIG : status;
}

/* Gives 0, or errno. */
static int hash_to_end(int file, XXH3_state_t *state, int64_t *size) {
    for (;;) {
        char block[1 << 16];
        ssize_t got = read(file, block, sizeof block);
        if (got == 0) return 0;
        if (got < 0 && errno == EINTR) continue;
        if (got < 0) return errno;
        XXH3_64bits_update(state, block, (size_t)got);
        *size += got;
    }
}

static gm_status hash_file(const char *path, XXH3_state_t *state, int64_t *size, gm_error *err) {
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK), cause = file < 0 ? errno : hash_to_end(file, state, size);
    if (file >= 0) close(file);
    return cause ? gm_fail(err, GM_E_IO, "cannot read '%s': %s", path, strerror(cause)) : GM_OK;
}

/* Names count too: in a folder of images they are the labels. */
static gm_status hash_folder(const gm_named_file *folder, XXH3_state_t *state, int64_t *size, gm_error *err) {
    gm_pool pool = {0};
    gm_strings files = {0};
    bool is_list = field_of(folder)->file_list;
    gm_status status =
        (is_list ? gm_expand_file_list : field_of(folder)->list_folder)(&pool, folder->file, &files, err);
    for (size_t i = 0; status == GM_OK && i < files.count; i++) {
        const char *name = files.items[i] + (is_list ? 0 : strlen(folder->file));
        if (!is_list || files.count > 1) XXH3_64bits_update(state, name, strlen(name) + 1);
        status = hash_file(files.items[i], state, size, err);
    }
    gm_pool_free(&pool);
    return status;
}

static gm_status add_size_and_hash(json_t *entry, const gm_named_file *file, gm_error *err) {
    bool is_folder = field_of(file)->list_folder || field_of(file)->file_list;
    struct stat info;
    /* Reading a pipe would use it up. */
    if (!is_folder && stat(file->file, &info) == 0 && !S_ISREG(info.st_mode)) return GM_OK;
    XXH3_state_t *state = XXH3_createState();
    if (!state) return gm_out_of_memory(err);
    XXH3_64bits_reset(state);
    int64_t size = 0;
    gm_status status = is_folder ? hash_folder(file, state, &size, err) : hash_file(file->file, state, &size, err);
    gm_label hash = gm_format("%016" PRIx64, (uint64_t)XXH3_64bits_digest(state));
    XXH3_freeState(state);
    GM_TRY(status);
    json_t *content = json_pack("{sI ss}", "bytes", (json_int_t)size, "xxh3", hash.text);
    return json_object_update_new(entry, content) == 0 ? GM_OK : gm_out_of_memory(err);
}

const json_t *gm_find_same_path(const json_t *files, const json_t *file) {
    for (size_t i = 0; i < json_array_size(files); i++)
        if (json_equal(json_object_get(json_array_get(files, i), "path"), json_object_get(file, "path")))
            return json_array_get(files, i);
    return NULL;
}

static gm_status describe_split(gm_named_files named, bool eval, json_t *files, gm_error *err) {
    for (size_t i = 0; i < named.count; i++) {
        const gm_named_file *file = &named.items[i];
        if (gm_is_within(file->instance->path, "train.eval_data") != eval) continue;
        json_t *entry = json_pack("{so ss}", "path", gm_json_string(file->file), "split", eval ? "eval" : "train");
        if (gm_find_same_path(files, entry)) {
            json_decref(entry);
            continue;
        }
        if (json_array_append_new(files, entry) != 0) return gm_out_of_memory(err);
        GM_TRY(add_size_and_hash(entry, file, err));
    }
    return GM_OK;
}

gm_status gm_describe_files(const gm_instance *train, json_t **files, gm_error *err) {
    gm_pool pool = {0};
    gm_named_files named = {0};
    *files = json_array();
    gm_status status = *files ? gm_list_files(&pool, train, &named, err) : gm_out_of_memory(err);
    /* A file that serves both splits is listed as training data. */
    if (status == GM_OK) status = describe_split(named, false, *files, err);
    if (status == GM_OK) status = describe_split(named, true, *files, err);
    gm_pool_free(&pool);
    return status;
}

bool gm_file_has_changed(const json_t *before, const json_t *file) {
    const json_t *hash = json_object_get(gm_find_same_path(before, file), "xxh3");
    return hash && !json_equal(hash, json_object_get(file, "xxh3"));
}

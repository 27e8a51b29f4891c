#include "bindings/run/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "bindings/lua/sources.h"
#include "bindings/run/output_lock.h"
#include "checkpoints/series.h"
#include "core/base/files.h"
#include "core/base/json.h"

enum { FORMAT_VERSION = 1 };
static const char format_name[] = "gimlet run";
static const char sources_name[] = "sources.json";

static gm_status set_paths(gm_folder *folder, const char *path, gm_error *err) {
    gm_pool *pool = &folder->pool;
    const char *root = gm_absolute_path(pool, NULL, path);
    if (!root) return gm_fail(err, GM_E_IO, "cannot find where '%s' is: %s", path, strerror(errno));
    folder->path = root;
    folder->checkpoints = gm_absolute_path(pool, root, "checkpoints");
    folder->config = gm_absolute_path(pool, root, "config.lua");
    folder->sources = gm_absolute_path(pool, root, GM_SOURCES_FILE);
    folder->metrics = gm_absolute_path(pool, root, "metrics.jsonl");
    folder->record_path = gm_absolute_path(pool, root, "run.json");
    bool whole = folder->checkpoints && folder->config && folder->sources && folder->metrics && folder->record_path;
    return whole ? GM_OK : gm_out_of_memory(err);
}

static bool is_locked_by_writer(int log) {
    if (flock(log, LOCK_SH | LOCK_NB) != 0) return errno == EWOULDBLOCK;
    flock(log, LOCK_UN);
    return false;
}

/* A reader that asks the above holds the lock for an instant, which must not turn a writer away. */
static int take_lock(int log) {
    for (int tries = 0; tries < 5000 && !is_locked_by_writer(log); tries++) {
        if (flock(log, LOCK_EX | LOCK_NB) == 0) return 0;
        if (errno != EWOULDBLOCK) return -1;
        usleep(1000);
    }
    errno = EWOULDBLOCK;
    return -1;
}

/* The lock is on a file that is open for writing and never replaced, as NFS requires. It ends with the process. */
static gm_status lock(const gm_folder *folder, int log, gm_error *err) {
    if (take_lock(log) == 0) return GM_OK;
    if (errno == EWOULDBLOCK) return gm_fail(err, GM_E_IO, "'%s' is in use by another gimlet process", folder->path);
    gm_tell(folder->listener, GM_WARNING, "cannot lock '%s' (%s), so a second writer would go unnoticed", folder->path,
            strerror(errno));
    return GM_OK;
}

/* NULL if there is no such file, or it is no JSON. A failure to read it says nothing of that, and is an error. */
static gm_status load_record(const gm_folder *folder, json_t **record, gm_error *err) {
    *record = NULL;
    struct stat info;
    if (stat(folder->record_path, &info) != 0)
        return errno == ENOENT || errno == ENOTDIR ? GM_OK : gm_fail_on("read", folder->record_path, err);
    if (!S_ISREG(info.st_mode)) return GM_OK;
    FILE *file = fopen(folder->record_path, "re");
    if (!file) return errno == ENOENT ? GM_OK : gm_fail_on("read", folder->record_path, err);
    *record = json_loadf(file, 0, NULL);
    gm_status status = !*record && ferror(file) ? gm_fail_on("read", folder->record_path, err) : GM_OK;
    fclose(file);
    return status;
}

/* Releases `record` and gives NULL unless gimlet wrote it: other tools have a run.json too. */
static json_t *if_own(json_t *record) {
    json_t *any;
    if (json_unpack(record, "{so so so so}", "version", &any, "status", &any, "data_files", &any, "summary", &any) == 0)
        return record;
    json_decref(record);
    return NULL;
}

static gm_status read_record(gm_folder *folder, gm_error *err) {
    json_t *record;
    GM_TRY(load_record(folder, &record, err));
    const char *name;
    json_int_t version;
    if (json_unpack(record, "{ss sI}", "format", &name, "format_version", &version) != 0 ||
        strcmp(name, format_name) != 0 || version <= FORMAT_VERSION) {
        folder->record = if_own(record);
        return GM_OK;
    }
    json_decref(record);
    return gm_fail(err, GM_E_IO, "'%s' has format version %lld, and this gimlet reads up to %d; use a newer one",
                   folder->record_path, version, FORMAT_VERSION);
}

/* A run that was killed at its very start leaves an empty log, and perhaps the beginning of run.json. */
static bool counts_as_content(const gm_folder *folder, const char *name) {
    static const char *const harmless[] = {".", "..", "lost+found", "run.json.tmp"};
    for (size_t i = 0; i < GM_COUNT(harmless); i++)
        if (strcmp(name, harmless[i]) == 0) return false;
    struct stat info;
    return strcmp(name, "metrics.jsonl") != 0 || stat(folder->metrics, &info) != 0 || info.st_size > 0;
}

static gm_status check_empty(const gm_folder *folder, gm_error *err) {
    DIR *listing = opendir(folder->path);
    if (!listing) return gm_fail_on("read the folder", folder->path, err);
    gm_status status = GM_OK;
    for (const struct dirent *entry; status == GM_OK && (entry = readdir(listing));)
        if (counts_as_content(folder, entry->d_name))
            status = gm_fail(err, GM_E_CONFIG, "'%s' is not a run and is not empty (it holds '%s'); name a new folder",
                             folder->path, entry->d_name);
    closedir(listing);
    return status;
}

gm_status gm_folder_inspect(const char *path, const gm_listener *listener, gm_folder *folder, gm_error *err) {
    *folder = (gm_folder){.log = -1, .listener = listener};
    if (!path) return GM_OK;
    if (gm_is_url(path)) return gm_fail(err, GM_E_CONFIG, "cannot use '%s': %s", path, GM_URL_ADVICE);
    GM_TRY(set_paths(folder, path, err));
    if (gm_is_file(folder->path)) return gm_fail(err, GM_E_CONFIG, "'%s' is a file, not a folder", folder->path);
    if (!gm_is_folder(folder->path)) return GM_OK;
    /* If this fails, so will the claim, with the cause. Until then a finished run may be read-only. */
    folder->log = open(folder->metrics, O_RDWR | O_APPEND | O_CLOEXEC);
    if (folder->log >= 0) GM_TRY(lock(folder, folder->log, err));
    GM_TRY(read_record(folder, err));
    if (folder->record) return GM_OK;
    gm_checkpoint *checkpoint = NULL; /* Other tools give theirs such names too, so one must open. */
    if (gm_is_folder(folder->checkpoints)) GM_TRY(gm_series_open_newest(folder->checkpoints, NULL, &checkpoint, err));
    if (!checkpoint) return check_empty(folder, err);
    gm_checkpoint_close(checkpoint);
    gm_tell(listener, GM_WARNING, "'%s' is missing or damaged, so a change in the data files would go unnoticed",
            folder->record_path);
    return GM_OK;
}

/* It asks on both sides of reading the record, as the run may start or end just then. */
gm_status gm_folder_look(const char *path, gm_folder *folder, bool *has_writer, gm_error *err) {
    *folder = (gm_folder){.log = -1};
    GM_TRY(set_paths(folder, path, err));
    folder->log = open(folder->metrics, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    *has_writer = is_locked_by_writer(folder->log);
    GM_TRY(read_record(folder, err));
    *has_writer |= is_locked_by_writer(folder->log);
    return GM_OK;
}

gm_status gm_make_dated_folder(gm_pool *pool, const char *parent, const char *name, const char **made, gm_error *err) {
    gm_label moment = {{0}};
    struct tm now;
    if (localtime_r(&(time_t){time(NULL)}, &now)) strftime(moment.text, sizeof moment.text, "%Y%m%d-%H%M%S", &now);
    GM_TRY(gm_make_folders(parent, err));
    for (int number = 1;; number++) {
        const char *path = *made = gm_pool_format(pool, "%s/%s-%s%s", parent, name, moment.text,
                                                  number > 1 ? gm_format("-%d", number).text : "");
        if (!path) return gm_out_of_memory(err);
        if (mkdir(path, 0777) == 0) return GM_OK;
        if (errno != EEXIST) return gm_fail_on("make the folder", path, err);
    }
}

static gm_status make_new_folder(gm_folder *folder, const char *name, gm_error *err) {
    const char *path;
    GM_TRY(gm_make_dated_folder(&folder->pool, "runs", name, &path, err));
    return set_paths(folder, path, err);
}

static gm_status make_log(const gm_folder *folder, int *log, gm_error *err) {
    *log = open(folder->metrics, O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
    return *log >= 0 ? GM_OK : gm_fail_on("write", folder->metrics, err);
}

static gm_status has_record(const gm_folder *folder, const json_t *expected, bool *same, gm_error *err) {
    json_t *record;
    GM_TRY(load_record(folder, &record, err));
    record = if_own(record);
    *same = record ? json_equal(record, expected) : !expected;
    json_decref(record);
    return GM_OK;
}

gm_status gm_folder_claim(gm_folder *folder, const char *name, gm_error *err) {
    if (folder->log >= 0) return GM_OK;
    GM_TRY(folder->path ? gm_make_folders(folder->path, err) : make_new_folder(folder, name, err));
    GM_TRY(make_log(folder, &folder->log, err));
    GM_TRY(lock(folder, folder->log, err));
    bool same;
    GM_TRY(has_record(folder, folder->record, &same, err));
    return same ? GM_OK : gm_fail(err, GM_E_IO, "another gimlet process has just written to '%s'", folder->path);
}

/* The log keeps its descriptor, which a save on another thread may be flushing. */
gm_status gm_folder_confirm(const gm_folder *folder, gm_error *err) {
    if (!gm_has_left_path(folder->log, folder->metrics)) return GM_OK;
    bool same = false;
    if (folder->written) GM_TRY(has_record(folder, folder->written, &same, err));
    if (!same) return gm_fail(err, GM_E_IO, "'%s' was moved or removed during the run", folder->path);
    int log;
    GM_TRY(make_log(folder, &log, err));
    flock(folder->log, LOCK_UN); /* It may be the same file after all, where the system's numbers for files change. */
    gm_status status = lock(folder, log, err);
    if (status == GM_OK && dup3(log, folder->log, O_CLOEXEC) < 0) status = gm_fail_on("write", folder->metrics, err);
    close(log);
    if (status == GM_OK)
        gm_tell(folder->listener, GM_WARNING, "'%s' was replaced or removed during the run, so it may lack lines",
                folder->metrics);
    return status;
}

void gm_folder_close(gm_folder *folder) {
    if (folder->log >= 0) close(folder->log);
    json_decref(folder->record);
    json_decref(folder->written);
    gm_pool_free(&folder->pool);
    *folder = (gm_folder){.log = -1};
}

static gm_status write_json(const char *path, const json_t *json, bool flush, gm_error *err) {
    gm_text text = {0};
    gm_json_write(&text, json, GM_JSON_INDENTED);
    gm_status status = text.failed
                           ? gm_out_of_memory(err)
                           : (flush ? gm_write_file : gm_write_file_unflushed)(path, text.bytes, text.size, err);
    gm_text_free(&text);
    return status;
}

gm_status gm_folder_write_record(gm_folder *folder, json_t *record, gm_error *err) {
    gm_json_set(&record, "format", json_string(format_name));
    gm_json_set(&record, "format_version", json_integer(FORMAT_VERSION));
    gm_status status = gm_folder_confirm(folder, err);
    if (status == GM_OK) status = write_json(folder->record_path, record, !gm_is_file(folder->record_path), err);
    json_decref(folder->written);
    folder->written = record;
    return status;
}

static const char *source_name(const gm_sources *sources, size_t index) {
    const char *path = sources->files.items[index].path, *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* These copies are for people. A name that repeats goes into a folder with the file's number. */
static gm_status copy_source(const gm_sources *sources, size_t index, const char *folder, gm_error *err) {
    const char *name = source_name(sources, index);
    bool taken = strcmp(name, sources_name) == 0;
    for (size_t i = 0; i < index; i++) taken |= strcmp(name, source_name(sources, i)) == 0;
    if (taken) folder = gm_pool_format(sources->pool, "%s/%zu", folder, index + 1);
    const char *path = folder ? gm_pool_format(sources->pool, "%s/%s", folder, name) : NULL;
    if (!path) return gm_out_of_memory(err);
    if (taken) GM_TRY(gm_make_folders(folder, err));
    return gm_write_file_unflushed(path, sources->files.items[index].text, sources->files.items[index].size, err);
}

gm_status gm_folder_write_experiment(gm_folder *folder, const char *config, const json_t *sources, gm_error *err) {
    const char *copies = gm_parent_folder(&folder->pool, folder->sources);
    if (!copies) return gm_out_of_memory(err);
    GM_TRY(gm_make_folders(copies, err));
    gm_sources exact; /* JSON's own strings cannot hold every byte. */
    GM_TRY(gm_sources_init(&exact, &folder->pool, err));
    GM_TRY(gm_sources_from_json(&exact, sources, err));
    for (size_t i = 0; i < exact.files.count; i++) GM_TRY(copy_source(&exact, i, copies, err));
    GM_TRY(write_json(folder->sources, sources, false, err));
    GM_TRY(gm_write_file_unflushed(folder->config, config, strlen(config), err));
    return gm_make_folders(folder->checkpoints, err);
}

json_t *gm_folder_read_sources(const gm_folder *folder) {
    return json_load_file(folder->sources, JSON_ALLOW_NUL, NULL);
}

#include "bindings/lua/sources.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bindings/lua/experiment.h"
#include "checkpoints/series.h"
#include "core/base/files.h"
#include "core/base/text.h"
#include "core/config/save.h"

enum { LARGEST_FILE = 16 << 20 };

gm_status gm_sources_init(gm_sources *sources, gm_pool *pool, gm_error *err) {
    char working[PATH_MAX];
    if (!getcwd(working, sizeof working))
        return gm_fail(err, GM_E_IO, "cannot find the working folder: %s", strerror(errno));
    *sources = (gm_sources){.pool = pool, .working = gm_pool_string(pool, working)};
    sources->folder = sources->working;
    return sources->working ? GM_OK : gm_out_of_memory(err);
}

const char *gm_sources_short_name(const gm_sources *sources, const char *path) {
    size_t size = strlen(sources->working);
    return strncmp(path, sources->working, size) == 0 && path[size] == '/' ? path + size + 1 : path;
}

static gm_status add_lookup(gm_sources *sources, gm_lookup lookup, gm_error *err) {
    lookup.name = gm_pool_string(sources->pool, lookup.name);
    return lookup.name && GM_PUSH(sources->pool, &sources->lookups, lookup) ? GM_OK : gm_out_of_memory(err);
}

static bool ends_with(const char *name, const char *ending) {
    const char *dot = strrchr(name, '.');
    return dot && strcasecmp(dot, ending) == 0;
}

/* The number of the newest source with this path, or 0. */
static size_t known_source(const gm_sources *sources, const char *path) {
    size_t source = sources->files.count;
    while (source && strcmp(sources->files.items[source - 1].path, path) != 0) source--;
    return source;
}

/* `name` is NULL for a file that the user did not name. `gin` is the language, unless the file's ending tells it. */
static gm_status read_source(gm_sources *sources, const char *path, const char *name, bool gin, size_t *source,
                             gm_error *err) {
    char real[PATH_MAX];
    gm_pool *pool = sources->pool;
    gm_source file = {.path = gm_absolute_from(pool, sources->working, realpath(path, real) ? real : path),
                      .gin = ends_with(path, ".gin") || (gin && !ends_with(path, ".lua"))};
    if (!file.path) return gm_out_of_memory(err);
    *source = known_source(sources, file.path);
    if (*source > sources->stored_files) return GM_OK;
    char *text;
    gm_status status = gm_read_file(pool, path, LARGEST_FILE, &text, &file.size, err);
    if (status != GM_OK) return status == GM_E_IO ? GM_E_CONFIG : status;
    const gm_source *stored = *source ? &sources->files.items[*source - 1] : NULL; /* It may have changed since. */
    if (stored && stored->size == file.size && memcmp(stored->text, text, file.size) == 0) return GM_OK;
    file.text = text;
    file.name = name ? gm_pool_string(pool, name) : gm_sources_short_name(sources, file.path);
    *source = sources->files.count + 1;
    return file.name && GM_PUSH(pool, &sources->files, file) ? GM_OK : gm_out_of_memory(err);
}

gm_status gm_sources_keep_text(gm_sources *sources, const char *name, const char *text, size_t *source, gm_error *err) {
    for (*source = 1; *source <= sources->files.count; ++*source) {
        const gm_source *known = &sources->files.items[*source - 1];
        if (strcmp(known->path, name) == 0 && strcmp(known->text, text) == 0) return GM_OK;
    }
    gm_source file = {.path = gm_pool_string(sources->pool, name), .text = gm_pool_string(sources->pool, text)};
    file.name = file.path;
    file.size = strlen(text);
    return file.path && file.text && GM_PUSH(sources->pool, &sources->files, file) ? GM_OK : gm_out_of_memory(err);
}

gm_status gm_sources_add_text(gm_sources *sources, const char *name, const char *text, gm_error *err) {
    gm_lookup lookup = {.name = name};
    GM_TRY(gm_sources_keep_text(sources, name, text, &lookup.source, err));
    return add_lookup(sources, lookup, err);
}

gm_status gm_sources_add_override(gm_sources *sources, const char *text, gm_error *err) {
    gm_override override = {.text = gm_pool_string(sources->pool, text), .folder = sources->working};
    return override.text && GM_PUSH(sources->pool, &sources->overrides, override) ? GM_OK : gm_out_of_memory(err);
}

typedef GM_ARRAY(const char *) folder_list;

static bool add_folder(gm_pool *pool, folder_list *folders, const char *folder) {
    for (size_t i = 0; folder && i < folders->count; i++)
        if (strcmp(folders->items[i], folder) == 0) return true;
    return folder && GM_PUSH(pool, folders, folder);
}

/* The library that holds this code, or else the program. */
static const char *own_file(void) {
    static const char here = 0;
    Dl_info info;
    struct link_map *object;
    bool found = dladdr1(&here, &info, (void **)&object, RTLD_DL_LINKMAP);
    return found && *object->l_name ? object->l_name : "/proc/self/exe";
}

/* That file is in PREFIX/bin, PREFIX/lib or PREFIX/lib/PLATFORM once installed, and in build/PRESET in a checkout. */
static bool add_installed_folder(gm_pool *pool, folder_list *folders) {
    static const char *const places[] = {"../../share/gimlet/configs", "../../../share/gimlet/configs",
                                         "../../../configs", "../../configs"};
    char program[PATH_MAX];
    if (!realpath(own_file(), program)) return true;
    for (size_t i = 0; i < GM_COUNT(places); i++) {
        const char *folder = gm_absolute_from(pool, program, places[i]);
        if (!folder || gm_is_folder(folder)) return add_folder(pool, folders, folder);
    }
    return true;
}

/* Adds the folders between the separators. Those that are not absolute lie in `base`. */
static bool add_list(gm_pool *pool, folder_list *folders, const char *list, const char *separator, const char *base) {
    for (; list && *list; list += *list == *separator) {
        size_t size = strcspn(list, separator);
        const char *folder = gm_pool_copy(pool, list, size);
        if (!folder || (size && !add_folder(pool, folders, gm_absolute_from(pool, base, folder)))) return false;
        list += size;
    }
    return true;
}

/* For a file that was found as "llama/model.lua", the folder that holds "llama". Its fellows must be found there
 * ahead of the installed ones, or edits to a copy of them would be ignored. */
static bool add_root_folder(gm_sources *sources, size_t from, folder_list *folders) {
    const char *path = sources->files.items[from - 1].path;
    for (size_t i = 0; i < sources->lookups.count; i++) {
        const gm_lookup *lookup = &sources->lookups.items[i];
        if (lookup->source != from || !lookup->from || strlen(lookup->name) >= strlen(path)) continue;
        size_t size = strlen(path) - strlen(lookup->name);
        if (size > 1 && path[size - 1] == '/' && strcmp(path + size, lookup->name) == 0)
            return add_folder(sources->pool, folders, gm_pool_copy(sources->pool, path, size - 1));
    }
    return true;
}

static bool list_folders(gm_sources *sources, size_t from, folder_list *folders) {
    gm_pool *pool = sources->pool;
    const gm_source *file = from ? &sources->files.items[from - 1] : NULL;
    if (file && !file->gin && !add_folder(pool, folders, gm_parent_folder(pool, file->path))) return false;
    if (!add_folder(pool, folders, sources->working)) return false;
    for (size_t i = 0; i < sources->overrides.count; i++) {
        const gm_override *override = &sources->overrides.items[i];
        if (!add_list(pool, folders, gm_after(override->text, GM_GIN_SEARCH_PATHS), ",", override->folder))
            return false;
    }
    return add_list(pool, folders, getenv("GIMLET_PATH"), ":", sources->working) &&
           (!file || file->gin || add_root_folder(sources, from, folders)) && add_installed_folder(pool, folders) &&
           (!file || add_folder(pool, folders, gm_parent_folder(pool, file->path)));
}

static gm_status search_folders(gm_sources *sources, size_t from, const char *name, const char **path, gm_error *err) {
    *path = name;
    if (name[0] == '/') return gm_is_file(name) ? GM_OK : gm_fail(err, GM_E_CONFIG, "there is no such file");
    folder_list folders = {0};
    if (!list_folders(sources, from, &folders)) return gm_out_of_memory(err);
    bool lacks_ending = false;
    gm_error_set(err, "there is no such file in");
    for (size_t i = 0; i < folders.count; i++) {
        *path = gm_pool_format(sources->pool, "%s/%s", folders.items[i], name);
        const char *with_ending = gm_pool_format(sources->pool, "%s/%s.lua", folders.items[i], name);
        if (!*path || !with_ending) return gm_out_of_memory(err);
        if (gm_is_file(*path)) return GM_OK;
        lacks_ending |= gm_is_file(with_ending);
        gm_error_set(err, "%s%s %s", err->text, i ? "," : "", folders.items[i]);
    }
    if (lacks_ending) gm_error_set(err, "%s; did you mean '%s.lua'?", err->text, name);
    return GM_E_CONFIG;
}

/* A name that says where it starts means that file and no other, except to Gin. So does a link that leads nowhere. */
static bool is_searched_for(const char *name, bool gin) {
    bool anchored = name[0] == '/' || gm_after(name, "./") || gm_after(name, "../");
    struct stat info;
    return (!anchored || gin || ends_with(name, ".gin")) && lstat(name, &info) != 0 && errno == ENOENT;
}

/* What users of other tools type where an experiment file belongs. */
static gm_status check_habits(const char *path, gm_error *err) {
    if (ends_with(path, ".yaml") || ends_with(path, ".yml"))
        return gm_fail(err, GM_E_CONFIG,
                       "'%s' is YAML, but an experiment file is Lua or Gin; to override the values of one with it, "
                       "give --params_override=%s",
                       path, path);
    if (gm_is_file(path)) return GM_OK;
    if (path[0] == '+' && strchr(path, '='))
        return gm_fail(err, GM_E_CONFIG, "'%s' is no file, and an override has no + before it: %s", path,
                       path + strspn(path, "+"));
    if (path[0] == '~' && !strchr(path, '/'))
        return gm_fail(err, GM_E_CONFIG, "'%s' is no file; to empty an optional parameter, write %.*s=none", path,
                       (int)strcspn(path + 1, "="), path + 1);
    return GM_OK;
}

gm_status gm_sources_add_file(gm_sources *sources, const char *path, bool gin, gm_error *err) {
    if (gm_is_url(path)) return gm_fail(err, GM_E_CONFIG, "cannot read '%s': %s", path, GM_URL_ADVICE);
    if (gm_is_folder(path))
        return gm_fail(err, GM_E_CONFIG, "'%s' is a folder, not an experiment file; a run has its config in config.lua",
                       path);
    GM_TRY(check_habits(path, err));
    gm_lookup lookup = {.name = path};
    if (is_searched_for(path, gin))
        GM_TRY(gm_context(err, search_folders(sources, 0, lookup.name, &path, err), "cannot read '%s'", lookup.name));
    GM_TRY(read_source(sources, path, path == lookup.name ? path : NULL, gin, &lookup.source, err));
    return add_lookup(sources, lookup, err);
}

static bool recall(const gm_sources *sources, gm_lookup *lookup) {
    for (size_t i = 0; i < sources->lookups.count; i++) {
        const gm_lookup *known = &sources->lookups.items[i];
        lookup->source = known->source;
        if (known->from == lookup->from && known->argument == lookup->argument &&
            strcmp(known->name, lookup->name) == 0)
            return true;
    }
    return false;
}

gm_status gm_sources_find(gm_sources *sources, gm_lookup *lookup, bool searches, gm_error *err) {
    if (recall(sources, lookup)) return GM_OK;
    const char *path = lookup->name;
    if (gm_is_url(path)) return gm_fail(err, GM_E_CONFIG, "%s", GM_URL_ADVICE);
    if (searches) GM_TRY(search_folders(sources, lookup->from, lookup->name, &path, err));
    if (!searches && access(path, F_OK) != 0) return gm_fail(err, GM_E_CONFIG, "there is no such file");
    bool gin = lookup->from ? sources->files.items[lookup->from - 1].gin : searches;
    GM_TRY(read_source(sources, path, NULL, gin, &lookup->source, err));
    return add_lookup(sources, *lookup, err);
}

gm_status gm_sources_find_macros(gm_sources *sources, gm_lookup *lookup, gm_error *err) {
    if (recall(sources, lookup)) return GM_OK;
    gm_series series;
    gm_checkpoint *checkpoint = NULL;
    gm_status status = gm_list_checkpoints(sources->pool, lookup->name, &series, err);
    for (size_t i = 0; i < series.count && !checkpoint; i++) /* The newest may be damaged. */
        status = gm_checkpoint_open(series.items[i].path, &checkpoint, err);
    GM_TRY(status);
    gm_text text = {0};
    gm_text_add(&text, "return ");
    gm_saved_macros(&text, gm_checkpoint_get_header(checkpoint)->config);
    gm_checkpoint_close(checkpoint);
    status = text.failed ? gm_out_of_memory(err)
                         : gm_sources_keep_text(sources, "checkpoint_macros.lua", text.bytes, &lookup->source, err);
    gm_text_free(&text);
    return status == GM_OK ? add_lookup(sources, *lookup, err) : status;
}

gm_status gm_sources_variable(gm_sources *sources, const char *name, const char **value, gm_error *err) {
    for (size_t i = 0; i < sources->variables.count; i++) {
        *value = sources->variables.items[i].value;
        if (strcmp(sources->variables.items[i].name, name) == 0) return GM_OK;
    }
    const char *found = getenv(name);
    gm_env_variable variable = {gm_pool_string(sources->pool, name),
                                found ? gm_pool_string(sources->pool, found) : NULL};
    *value = variable.value;
    bool copied = variable.name && (variable.value || !found);
    return copied && GM_PUSH(sources->pool, &sources->variables, variable) ? GM_OK : gm_out_of_memory(err);
}

#include "core/config/file_list.h"

#include <errno.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/base/files.h"
#include "core/base/text.h"

typedef GM_ARRAY(const char *) names;

/* The length of the text before the first of these characters that has no backslash. */
static size_t until_bare(const char *text, const char *characters) {
    size_t size = 0;
    while (text[size] && !strchr(characters, text[size])) size += text[size] == '\\' && text[size + 1] ? 2 : 1;
    return size;
}

static char *escaped(gm_pool *pool, const char *name) {
    char *text = gm_pool_alloc(pool, 2, strlen(name) + 1), *end = text;
    for (; text && *name; *end++ = *name++)
        if (strchr("\\,*?[", *name)) *end++ = '\\';
    return text;
}

static char *unescaped(gm_pool *pool, const char *item) {
    char *name = gm_pool_alloc(pool, 1, strlen(item) + 1), *end = name;
    for (; name && *item; *end++ = *item++) item += *item == '\\' && item[1];
    return name;
}

bool gm_split_file_list(gm_pool *pool, const char *list, gm_strings *items) {
    names found = {0};
    while (*(list += strspn(list, ", "))) {
        size_t size = until_bare(list, ",");
        const char *item = gm_pool_copy(pool, list, size);
        if (!item || !GM_PUSH(pool, &found, item)) return false;
        list += size;
    }
    *items = (gm_strings){found.items, found.count};
    return true;
}

char *gm_absolute_file_list(gm_pool *pool, const char *working, const char *list) {
    char *whole = gm_absolute_from(pool, working, list), *folder = gm_absolute_from(pool, working, ".");
    gm_strings items;
    if (!whole || !folder || !(folder = escaped(pool, folder)) || !gm_split_file_list(pool, list, &items)) return NULL;
    if (items.count == 0 || gm_is_file(whole)) return escaped(pool, whole);
    gm_text text = {0};
    for (size_t i = 0; i < items.count; i++) {
        const char *item = gm_absolute_from(pool, folder, items.items[i]);
        if (item) gm_text_add(&text, "%s%s", i ? "," : "", item);
        text.failed |= !item;
    }
    char *absolute = text.failed ? NULL : gm_pool_string(pool, gm_text_get(&text));
    gm_text_free(&text);
    return absolute;
}

static gm_status add_file(gm_pool *pool, const char *path, names *files, gm_error *err) {
    if (access(path, R_OK) != 0) return gm_fail(err, GM_E_CONFIG, "cannot read '%s': %s", path, strerror(errno));
    if (gm_is_folder(path))
        return gm_fail(err, GM_E_CONFIG, "'%s' is a folder; for its files, write '%s/*'", path, path);
    const char *copy = gm_pool_string(pool, path);
    return copy && GM_PUSH(pool, files, copy) ? GM_OK : gm_out_of_memory(err);
}

/* glob's own order would depend on the locale. */
static int by_bytes(const void *a, const void *b) { return strcmp(*(char *const *)a, *(char *const *)b); }

/* A folder that cannot be listed would lose its files in silence. */
static int is_fatal(const char *folder, int cause) {
    (void)folder;
    return cause != ENOENT && cause != ENOTDIR;
}

static gm_status add_item(gm_pool *pool, const char *item, names *files, gm_error *err) {
    const char *name = unescaped(pool, item);
    if (!name) return gm_out_of_memory(err);
    if (!item[until_bare(item, "*?[")] || gm_is_file(name)) return add_file(pool, name, files, err);
    glob_t found;
    int result = glob(item, GLOB_NOSORT, is_fatal, &found);
    gm_status status = result == 0              ? GM_OK
                       : result == GLOB_NOMATCH ? gm_fail(err, GM_E_CONFIG, "no file matches '%s'", name)
                       : result == GLOB_ABORTED ? gm_fail(err, GM_E_CONFIG, "cannot read a folder of '%s'", name)
                                                : gm_out_of_memory(err);
    if (status == GM_OK) qsort(found.gl_pathv, found.gl_pathc, sizeof *found.gl_pathv, by_bytes);
    for (size_t i = 0; status == GM_OK && i < found.gl_pathc; i++)
        status = add_file(pool, found.gl_pathv[i], files, err);
    globfree(&found);
    return status;
}

gm_status gm_expand_file_list(gm_pool *pool, const char *list, gm_strings *files, gm_error *err) {
    gm_strings items;
    names found = {0};
    if (!gm_split_file_list(pool, list, &items)) return gm_out_of_memory(err);
    for (size_t i = 0; i < items.count; i++) GM_TRY(add_item(pool, items.items[i], &found, err));
    *files = (gm_strings){found.items, found.count};
    return GM_OK;
}

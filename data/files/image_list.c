#include "data/files/image_list.h"

#include <string.h>
#include <strings.h>

#include "core/base/files.h"
#include "data/files/folders.h"

enum { DEEPEST = 16 };

bool gm_is_image_name(gm_span name) {
    static const char *const endings[] = {".png", ".jpg", ".jpeg", ".jpe", ".jfif"};
    for (size_t i = 0; i < GM_COUNT(endings); i++) {
        size_t size = strlen(endings[i]);
        if (name.size > size && strncasecmp(name.bytes + name.size - size, endings[i], size) == 0) return true;
    }
    return false;
}

bool gm_is_litter(const char *path) {
    static const char *const names[] = {"Thumbs.db", "desktop.ini", "__MACOSX", "@eaDir", "lost+found"};
    const char *name = gm_last_name(path);
    for (size_t i = 0; i < GM_COUNT(names); i++)
        if (strcasecmp(name, names[i]) == 0) return true;
    return *name == '.';
}

void gm_skip_file(gm_image_list *list, const char *path) {
    gm_skipped *skipped = gm_is_litter(path) ? &list->litter : &list->others;
    if (skipped->count++ == 0) skipped->first = path;
}

static gm_status add_images(gm_pool *pool, const char *folder, int depth, gm_image_list *list, gm_error *err) {
    if (depth > DEEPEST)
        return gm_fail(err, GM_E_DATA, "'%s' lies more than %d folders deep; do links form a circle?", folder, DEEPEST);
    gm_strings paths;
    GM_TRY(gm_list_folder(pool, folder, &paths, err));
    for (size_t i = 0; i < paths.count; i++) {
        const char *path = paths.items[i];
        bool litter = gm_is_litter(path);
        if (!litter && gm_is_folder(path))
            GM_TRY(add_images(pool, path, depth + 1, list, err));
        else if (litter || !gm_is_image_name((gm_span){path, strlen(path)}))
            gm_skip_file(list, path);
        else if (!GM_PUSH(pool, &list->paths, path))
            return gm_out_of_memory(err);
    }
    return GM_OK;
}

gm_status gm_add_images(gm_pool *pool, const char *folder, gm_image_list *list, gm_error *err) {
    return add_images(pool, folder, 0, list, err);
}

static gm_label and_more(gm_skipped skipped) {
    return skipped.count > 1 ? gm_format(" and %s more", gm_show_count(skipped.count - 1).text) : (gm_label){{0}};
}

void gm_tell_skipped(const gm_image_list *list, const char *wanted, const gm_listener *listener) {
    if (list->litter.count > 0)
        gm_tell(listener, GM_NOTE, "skipped hidden and system files: '%s'%s", list->litter.first,
                and_more(list->litter).text);
    if (list->others.count > 0)
        gm_tell(listener, GM_WARNING, "skipped files that are not %s: '%s'%s", wanted, list->others.first,
                and_more(list->others).text);
}

gm_status gm_list_images(gm_pool *pool, const char *folder, gm_strings *files, gm_error *err) {
    gm_image_list list = {0};
    GM_TRY(gm_add_images(pool, folder, &list, err));
    *files = (gm_strings){list.paths.items, list.paths.count};
    return GM_OK;
}

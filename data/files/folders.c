#include "data/files/folders.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/files.h"

static int is_member(const struct dirent *entry) {
    return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

/* alphasort would depend on the locale. */
static int by_bytes(const struct dirent **a, const struct dirent **b) { return strcmp((*a)->d_name, (*b)->d_name); }

gm_status gm_list_folder(gm_pool *pool, const char *folder, gm_strings *paths, gm_error *err) {
    struct dirent **entries;
    int count = scandir(folder, &entries, is_member, by_bytes);
    if (count < 0) return gm_fail_on("read", folder, err);
    *paths = (gm_strings){GM_NEW(pool, const char *, (size_t)count), (size_t)count};
    const char *slash = *gm_last_name(folder) ? "/" : "";
    bool fits = paths->items;
    for (int i = 0; i < count; i++) {
        if (fits) paths->items[i] = gm_pool_format(pool, "%s%s%s", folder, slash, entries[i]->d_name);
        fits = fits && paths->items[i];
        free(entries[i]);
    }
    free(entries);
    return fits ? GM_OK : gm_out_of_memory(err);
}

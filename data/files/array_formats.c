#include "data/files/array_formats.h"

#include <string.h>

gm_status gm_check_array_extents(const gm_array_file *file, gm_error *err) {
    if (file->rank < 1 || file->rank > GM_MAX_RANK)
        return gm_fail(err, GM_E_DATA, "%s has %d dimensions; expected 1 to %d, the first for the examples",
                       file->label, file->rank, GM_MAX_RANK);
    int64_t elements = gm_array_file_elements(file);
    if (elements == 0) return gm_fail(err, GM_E_DATA, "%s holds no values", file->label);
    return elements < INT64_MAX / 16 ? GM_OK
                                     : gm_fail(err, GM_E_DATA, "%s is damaged: its shape is too large", file->label);
}

size_t gm_array_file_bytes(const gm_array_file *file) {
    return (size_t)gm_array_file_elements(file) * file->element.size;
}

static gm_error list_names(gm_array_names names) {
    enum { SHOWN = 12 };
    gm_error list = {{0}};
    for (size_t i = 0; i < GM_MIN(names.count, SHOWN); i++)
        gm_error_set(&list, "%s%s'%s'", list.text, i ? ", " : "", names.items[i]);
    if (names.count > SHOWN) gm_error_set(&list, "%s and %zu more", list.text, names.count - SHOWN);
    return list;
}

gm_status gm_choose_array(gm_array_file *file, gm_array_names names, gm_error *err) {
    if (names.count == 0) return gm_fail(err, GM_E_DATA, "%s holds no arrays", file->label);
    if (!file->name && names.count > 1)
        return gm_fail(err, GM_E_CONFIG, "%s holds several arrays, so name one: %s", file->label,
                       list_names(names).text);
    if (!file->name) file->name = names.items[0];
    size_t i = 0;
    while (i < names.count && strcmp(names.items[i], file->name) != 0) i++;
    if (i == names.count)
        return gm_fail(err, GM_E_CONFIG, "%s has no array '%s'; it holds %s", file->label, file->name,
                       list_names(names).text);
    file->label = gm_pool_format(file->pool, "%s, array '%s'", file->label, file->name);
    return file->label ? GM_OK : gm_out_of_memory(err);
}

#include "core/config/tree.h"

#include <string.h>

#include "core/base/text.h"
#include "core/base/utf8.h"

const char *gm_item_path(gm_pool *pool, const char *path, const gm_component *const *stages, size_t count,
                         size_t index) {
    bool named = stages[index] != NULL;
    for (size_t i = 0; named && i < count; i++)
        named = i == index || !stages[i] || strcmp(stages[i]->name, stages[index]->name) != 0;
    return named ? gm_pool_format(pool, "%s.%s", path, stages[index]->name)
                 : gm_pool_format(pool, "%s.%zu", path, index + 1);
}

/* An argument may be a whole config, which would leave a message no room for the cause. */
static gm_label shorten(const char *argument) {
    enum { LONGEST = 240 };
    int size = (int)gm_character_start(argument, strnlen(argument, LONGEST));
    return gm_format("%.*s%s", size, argument, argument[size] ? "..." : "");
}

gm_error gm_show_place(gm_place place) {
    gm_error shown;
    if (!place.file)
        gm_error_set(&shown, "the default");
    else if (place.line == 0)
        gm_error_set(&shown, "argument '%s'", shorten(place.file).text);
    else
        gm_error_set(&shown, "%s:%d", place.file, place.line);
    return shown;
}

gm_status gm_blame(const gm_object *object, const char *field, gm_status status, gm_error *err) {
    if (status == GM_OK || !object) return status;
    const gm_instance *instance = object->instance;
    const char *path = instance && instance->path ? instance->path : object->component->name;
    gm_error_prefix(err, status, "%s%s%s", path, field ? "." : "", field ? field : "");
    if (!instance) return status;
    int index = field && instance->places ? gm_find_field(instance->component, field) : -1;
    gm_place place = index >= 0 && instance->places[index].file ? instance->places[index] : instance->place;
    if (place.file) gm_error_prefix(err, status, "%s", gm_show_place(place).text);
    return status;
}

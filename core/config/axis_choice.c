#include "core/config/axis_choice.h"

#include <string.h>

#include "core/base/text.h"

static const char *trimmed(gm_pool *pool, const char *start, const char *end) {
    while (start < end && *start == ' ') start++;
    while (start < end && end[-1] == ' ') end--;
    return gm_pool_copy(pool, start, (size_t)(end - start));
}

gm_status gm_read_axis_choice(gm_pool *pool, const char *text, const char *const *choices, const char **name,
                              int *choice, gm_error *err) {
    const char *end = text + strlen(text), *equals = strchrnul(text, '=');
    const char *chosen = trimmed(pool, *equals ? equals + 1 : end, end);
    *name = trimmed(pool, text, equals);
    if (!*name || !chosen) return gm_out_of_memory(err);
    gm_label all = {""};
    for (*choice = 0; choices[*choice]; ++*choice) {
        if (**name && strcmp(choices[*choice], chosen) == 0) return GM_OK;
        all = gm_format("%s%s%s", all.text, !*choice ? "" : choices[*choice + 1] ? ", " : " or ", choices[*choice]);
    }
    return gm_fail(err, GM_E_CONFIG, "\"%s\" should be the name of an axis, then \"=\", then %s", text, all.text);
}

#include "core/train/tasks.h"

#include <string.h>

const char *gm_name_in_task(const char *column, const char *task) {
    const char *rest = gm_after(column, task);
    return rest && *rest == '/' ? rest + 1 : NULL;
}

int gm_task_spec(const gm_data_spec *spec, const char *task, gm_data_spec *own) {
    int first = -1;
    *own = (gm_data_spec){0};
    for (int i = 0; i < spec->count; i++) {
        const char *name = gm_name_in_task(spec->columns[i].name, task);
        if (!name) continue;
        if (first < 0) first = i;
        own->batch_size = gm_rows_in_batch(spec, i);
        own->columns[own->count] = spec->columns[i];
        own->columns[own->count++].name = name;
    }
    return first;
}

void gm_check_task_name(const char *name, gm_checker *checker) {
    enum { LONGEST = 64 };
    size_t size = strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-");
    if (!size || size > LONGEST || name[size])
        gm_complain(checker, "name", "is '%s'; expected 1 to %d letters, digits, '_' or '-'", name, LONGEST);
}

void gm_check_task_list(const char *const *names, size_t count, gm_checker *checker) {
    if (count < 1 || count > GM_MAX_TASKS)
        gm_complain(checker, "tasks", "has %zu items; expected 1 to %d", count, GM_MAX_TASKS);
    for (size_t i = 0; count <= GM_MAX_TASKS && i < count; i++)
        for (size_t earlier = 0; earlier < i; earlier++)
            if (strcmp(names[earlier], names[i]) == 0) gm_complain(checker, "tasks", "two are named '%s'", names[i]);
}

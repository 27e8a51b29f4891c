#include "bindings/run/changes.h"

#include <string.h>

#include "bindings/run/data_files.h"
#include "core/train/hook.h"

enum { CHANGES_SHOWN = 20 };

/* Gives their number. Each line starts with a newline. */
static int list_changes(gm_changes changes, bool all, gm_error *lines) {
    int count = 0;
    lines->text[0] = '\0';
    for (const gm_change *change = changes.items; change && change < changes.items + changes.count; change++) {
        if ((change->may_change && !all) || ++count > CHANGES_SHOWN) continue;
        gm_error_set(lines, "%s\n  %s: %s -> %s", lines->text, change->path,
                     change->before ? change->before : "(absent)", change->after ? change->after : "(absent)");
    }
    if (count > CHANGES_SHOWN) gm_error_set(lines, "%s\n  and %d more", lines->text, count - CHANGES_SHOWN);
    return count;
}

gm_status gm_refuse_changes(gm_changes changes, const char *folder, gm_error *err) {
    gm_error lines;
    if (!list_changes(changes, false, &lines)) return GM_OK;
    for (size_t i = 0; i < changes.count; i++)
        if (strcmp(changes.items[i].path, "train.steps") == 0)
            gm_error_set(&lines,
                         "%s\n  to change the steps alone, and nothing that a macro also decides, give train.steps=%s",
                         lines.text, changes.items[i].after);
    return gm_fail(err, GM_E_CONFIG,
                   "the run in '%s' has another config; name a new folder, or go on with --allow-changes:%s", folder,
                   lines.text);
}

void gm_tell_changes(gm_changes changes, const gm_listener *listener, gm_severity severity, const char *heading) {
    gm_error lines;
    if (list_changes(changes, true, &lines)) gm_tell(listener, severity, "%s:%s", heading, lines.text);
}

gm_status gm_check_file_changes(const json_t *before, const json_t *after, bool allowed, const gm_listener *listener,
                                gm_error *err) {
    gm_status status = GM_OK;
    for (size_t i = 0; i < json_array_size(after); i++) {
        const json_t *file = json_array_get(after, i);
        const char *path = json_string_value(json_object_get(file, "path"));
        bool changed = gm_file_has_changed(before, file);
        if (!changed && gm_file_was_rewritten(before, file))
            gm_tell(listener, GM_WARNING,
                    "the data file '%s' has been written to or copied since the run last read it; its size and the "
                    "samples that were compared are the same",
                    path);
        if (!changed) continue;
        if (allowed || strcmp(json_string_value(json_object_get(file, "split")), "eval") == 0)
            gm_tell(listener, GM_WARNING, "the data file '%s' has changed since the run last read it", path);
        else
            status = gm_fail(err, GM_E_CONFIG,
                             "%s%sthe data file '%s' has changed since the run last read it; restore it, or go on "
                             "with --allow-changes",
                             status == GM_OK ? "" : err->text, status == GM_OK ? "" : "\n", path);
    }
    return status;
}

static bool remembers_evaluations(const gm_train *train) {
    for (size_t i = 0; i < train->hooks.count; i++)
        if (((const gm_hook_methods *)train->hooks.items[i]->component->methods)->after_evaluation) return true;
    return train->export_on_best;
}

void gm_warn_of_other_evaluations(const gm_train *train, gm_changes changes, const json_t *files_before,
                                  const json_t *files, const gm_listener *listener) {
    bool differs = gm_find_changed_file(files_before, files, "eval");
    for (size_t i = 0; i < changes.count; i++) differs |= gm_is_within(changes.items[i].path, "train.eval_data");
    if (differs && remembers_evaluations(train))
        gm_tell(listener, GM_WARNING,
                "the evaluation data has changed, but train.export_on_best and hooks such as early stopping still "
                "compare with the results on the earlier data");
}

bool gm_matters_to_outputs(const gm_change *change) {
    static const char *const harmless[] = {"dropout", "init", "loss", "smoothing"};
    for (size_t i = 0; i < GM_COUNT(harmless); i++)
        if (strstr(change->path, harmless[i])) return false;
    return !change->may_change;
}

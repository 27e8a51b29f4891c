#include "bindings/run/restore.h"

#include <string.h>

static const char params[] = "params/", average[] = "average/";

/* What follows the prefix, or NULL. */
static const char *below(const char *path, const char *prefix) {
    return strncmp(path, prefix, strlen(prefix)) == 0 ? path + strlen(prefix) : NULL;
}

const char *gm_parameter_path(const char *tensor_path) { return below(tensor_path, params); }

typedef struct {
    int count;
    gm_error lines;
} differences;

enum { DIFFERENCES_SHOWN = 8 };

static void add_difference(differences *found, const char *name, const gm_type *stored, const gm_type *wanted) {
    if (++found->count > DIFFERENCES_SHOWN) return;
    gm_error_set(&found->lines, "%s\n  %s: %s in the checkpoint, %s in the model", found->lines.text, name,
                 stored ? gm_show_type(stored).text : "absent", wanted ? gm_show_type(wanted).text : "absent");
}

static bool has_tensor(gm_tensors tensors, const char *path) {
    for (size_t i = 0; i < tensors.count; i++)
        if (strcmp(tensors.items[i]->path, path) == 0) return true;
    return false;
}

static const gm_stored_array *find_fitting(const gm_checkpoint *checkpoint, const char *path, const gm_type *type) {
    const gm_stored_array *array = gm_checkpoint_find(checkpoint, path);
    return array && array->is_tensor && gm_type_equal(&array->type, type) ? array : NULL;
}

gm_status gm_check_parameters(const gm_checkpoint *checkpoint, const gm_learner *learner, gm_error *err) {
    gm_tensors state = gm_learner_state(learner);
    gm_stored_arrays arrays = gm_checkpoint_arrays(checkpoint);
    differences found = {0};
    for (size_t i = 0; i < state.count; i++) {
        const gm_tensor *tensor = state.items[i];
        const char *name = below(tensor->path, params);
        if (!name || find_fitting(checkpoint, tensor->path, &tensor->type)) continue;
        const gm_stored_array *array = gm_checkpoint_find(checkpoint, tensor->path);
        add_difference(&found, name, array && array->is_tensor ? &array->type : NULL, &tensor->type);
    }
    for (size_t i = 0; i < arrays.count; i++) {
        const char *name = below(arrays.items[i].path, params);
        if (name && arrays.items[i].is_tensor && !has_tensor(state, arrays.items[i].path))
            add_difference(&found, name, &arrays.items[i].type, NULL);
    }
    if (!found.count) return GM_OK;
    int more = found.count - DIFFERENCES_SHOWN;
    return gm_fail(err, GM_E_SHAPE, "the model does not fit '%s':%s%s", gm_checkpoint_path(checkpoint),
                   found.lines.text, more > 0 ? gm_format("\n  and %d more", more).text : "");
}

static bool same_tokens(const gm_vocabulary *a, const gm_vocabulary *b) {
    if (!a || !b) return a == b;
    return a->count == b->count && memcmp(a->offsets, b->offsets, ((size_t)a->count + 1) * sizeof *a->offsets) == 0 &&
           memcmp(a->bytes, b->bytes, (size_t)a->offsets[a->count]) == 0 && a->rules_size == b->rules_size &&
           (!a->rules_size || memcmp(a->rules, b->rules, a->rules_size) == 0);
}

gm_status gm_check_vocabularies(const gm_checkpoint *checkpoint, const gm_data_spec *spec, gm_error *err) {
    const gm_data_spec *stored = gm_checkpoint_get_header(checkpoint)->spec;
    for (int i = 0; i < spec->count; i++) {
        int index = gm_find_column(stored, spec->columns[i].name);
        if (index < 0 || same_tokens(stored->columns[index].vocabulary, spec->columns[i].vocabulary)) continue;
        return gm_fail(err, GM_E_SHAPE,
                       "the training data now gives another vocabulary than '%s' has, so its weights would stand for "
                       "other tokens; train in a new folder",
                       gm_checkpoint_path(checkpoint));
    }
    return GM_OK;
}

bool gm_has_moving_average(const gm_checkpoint *checkpoint) {
    gm_stored_arrays arrays = gm_checkpoint_arrays(checkpoint);
    for (size_t i = 0; i < arrays.count; i++)
        if (below(arrays.items[i].path, average)) return true;
    return false;
}

/* NULL if the checkpoint has nothing for this tensor. */
static const gm_stored_array *find_source(const gm_checkpoint *checkpoint, const gm_tensor *tensor, bool averaged) {
    const char *weight = below(tensor->path, params), *name = weight ? weight : below(tensor->path, average);
    if (!name) return find_fitting(checkpoint, tensor->path, &tensor->type);
    gm_error path; /* Roomier than a label. */
    gm_error_set(&path, "%s%s", average, name);
    const gm_stored_array *array = averaged || !weight ? find_fitting(checkpoint, path.text, &tensor->type) : NULL;
    gm_error_set(&path, "%s%s", params, name);
    return array ? array : find_fitting(checkpoint, path.text, &tensor->type);
}

gm_status gm_restore(const gm_checkpoint *checkpoint, gm_learner *learner, bool averaged, const gm_listener *listener,
                     gm_error *err) {
    gm_tensors state = gm_learner_state(learner);
    for (size_t i = 0; i < state.count; i++) {
        if (find_source(checkpoint, state.items[i], averaged)) continue;
        gm_tell(listener, GM_WARNING, "optimizer state that the checkpoint lacks, such as '%s', starts afresh",
                state.items[i]->path);
        GM_TRY(gm_learner_initialize(learner, err));
        break;
    }
    for (size_t i = 0; i < state.count; i++) {
        const gm_stored_array *array = find_source(checkpoint, state.items[i], averaged);
        if (array) GM_TRY(gm_checkpoint_restore(checkpoint, array, state.items[i], err));
    }
    return GM_OK;
}

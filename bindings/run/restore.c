#include "bindings/run/restore.h"

#include <string.h>

#include "models/distill.h"

static const char params[] = "params/", average[] = "average/";

const char *gm_parameter_path(const char *tensor_path) { return gm_after(tensor_path, params); }

enum { DIFFERENCES_SHOWN = 16 };

void gm_add_difference(gm_differences *found, const char *name, const gm_type *stored, const gm_type *wanted) {
    if (++found->count > DIFFERENCES_SHOWN) return;
    gm_error_set(&found->lines, "%s\n  %s: %s in the checkpoint, %s in the model", found->lines.text, name,
                 stored ? gm_show_type(stored).text : "absent", wanted ? gm_show_type(wanted).text : "absent");
}

gm_error gm_show_differences(const gm_differences *found) {
    gm_error shown = found->lines;
    if (found->count > DIFFERENCES_SHOWN)
        gm_error_set(&shown, "%s\n  and %d more", found->lines.text, found->count - DIFFERENCES_SHOWN);
    return shown;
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

/* Only training needs the teacher that a checkpoint may hold. */
static gm_differences compare_parameters(const gm_checkpoint *checkpoint, gm_tensors state) {
    gm_stored_arrays arrays = gm_checkpoint_arrays(checkpoint);
    gm_differences found = {0};
    for (size_t i = 0; i < state.count; i++) {
        const gm_tensor *tensor = state.items[i];
        const char *name = gm_after(tensor->path, params);
        if (!name || find_fitting(checkpoint, tensor->path, &tensor->type)) continue;
        const gm_stored_array *array = gm_checkpoint_find(checkpoint, tensor->path);
        gm_add_difference(&found, name, array && array->is_tensor ? &array->type : NULL, &tensor->type);
    }
    for (size_t i = 0; i < arrays.count; i++) {
        const char *name = gm_after(arrays.items[i].path, params);
        if (name && arrays.items[i].is_tensor && !gm_belongs_to_teacher(name) &&
            !has_tensor(state, arrays.items[i].path))
            gm_add_difference(&found, name, &arrays.items[i].type, NULL);
    }
    return found;
}

gm_status gm_check_parameters(const gm_checkpoint *checkpoint, const gm_learner *learner, gm_error *err) {
    gm_differences found = compare_parameters(checkpoint, gm_learner_state(learner));
    if (!found.count) return GM_OK;
    return gm_fail(err, GM_E_SHAPE, "the model does not fit '%s':%s", gm_checkpoint_path(checkpoint),
                   gm_show_differences(&found).text);
}

static bool same_tokens(const gm_vocabulary *a, const gm_vocabulary *b) {
    if (!a || !b) return a == b;
    return a->count == b->count && memcmp(a->offsets, b->offsets, ((size_t)a->count + 1) * sizeof *a->offsets) == 0 &&
           memcmp(a->bytes, b->bytes, (size_t)a->offsets[a->count]) == 0 && a->rules_size == b->rules_size &&
           (!a->rules_size || memcmp(a->rules, b->rules, a->rules_size) == 0);
}

bool gm_same_ids(const gm_column *a, const gm_column *b) {
    if (a->feature_count != b->feature_count || (a->table && b->table && strcmp(a->table, b->table) != 0)) return false;
    for (int64_t i = 0; i < a->feature_count; i++)
        if (strcmp(a->features[i].name, b->features[i].name) != 0) return false;
    return same_tokens(a->vocabulary, b->vocabulary);
}

static bool has_vocabularies(const gm_checkpoint *checkpoint, const gm_data_spec *spec) {
    const gm_data_spec *stored = gm_checkpoint_get_header(checkpoint)->spec;
    for (int i = 0; i < spec->count; i++) {
        int index = gm_find_column(stored, spec->columns[i].name);
        if (index >= 0 && !gm_same_ids(&stored->columns[index], &spec->columns[i])) return false;
    }
    return true;
}

gm_status gm_check_vocabularies(const gm_checkpoint *checkpoint, const gm_data_spec *spec, gm_error *err) {
    if (has_vocabularies(checkpoint, spec)) return GM_OK;
    int target = gm_find_column(spec, "target");
    if (target >= 0 && spec->columns[target].table)
        return gm_fail(err, GM_E_SHAPE,
                       "the table has changed, so training now reads its columns otherwise than '%s' did; train in a "
                       "new folder",
                       gm_checkpoint_path(checkpoint));
    return gm_fail(err, GM_E_SHAPE,
                   "the training data now gives another vocabulary than '%s' has, so its weights would stand for "
                   "other tokens; train in a new folder",
                   gm_checkpoint_path(checkpoint));
}

/* The first of `a`'s parameters that `b` lacks, or has in another shape. */
static const char *first_unlike(const gm_checkpoint *a, const gm_checkpoint *b) {
    gm_stored_arrays arrays = gm_checkpoint_arrays(a);
    for (const gm_stored_array *array = arrays.items; array < arrays.items + arrays.count; array++)
        if (gm_parameter_path(array->path) && array->is_tensor && !find_fitting(b, array->path, &array->type))
            return gm_parameter_path(array->path);
    return NULL;
}

gm_status gm_check_alike(const gm_checkpoint *a, const gm_checkpoint *b, gm_error *err) {
    const char *name = first_unlike(a, b) ? first_unlike(a, b) : first_unlike(b, a);
    if (!name && has_vocabularies(a, gm_checkpoint_get_header(b)->spec)) return GM_OK;
    return gm_fail(err, GM_E_SHAPE, "'%s' and '%s' are not of one model: they differ in %s", gm_checkpoint_path(a),
                   gm_checkpoint_path(b), name ? gm_format("the shape of '%s'", name).text : "their vocabularies");
}

bool gm_has_moving_average(const gm_checkpoint *checkpoint) {
    gm_stored_arrays arrays = gm_checkpoint_arrays(checkpoint);
    for (size_t i = 0; i < arrays.count; i++)
        if (gm_after(arrays.items[i].path, average)) return true;
    return false;
}

/* NULL if the checkpoint has nothing for this tensor. */
static const gm_stored_array *find_source(const gm_checkpoint *checkpoint, const gm_tensor *tensor, bool averaged) {
    const char *weight = gm_after(tensor->path, params), *name = weight ? weight : gm_after(tensor->path, average);
    if (!name) return find_fitting(checkpoint, tensor->path, &tensor->type);
    gm_error path; /* Roomier than a label. */
    gm_error_set(&path, "%s%s", average, name);
    const gm_stored_array *array = averaged || !weight ? find_fitting(checkpoint, path.text, &tensor->type) : NULL;
    gm_error_set(&path, "%s%s", params, name);
    return array ? array : find_fitting(checkpoint, path.text, &tensor->type);
}

void gm_tell_of_fresh_state(const gm_listener *listener, const char *path) {
    gm_tell(listener, GM_WARNING, "optimizer state that the checkpoint lacks, such as '%s', starts afresh", path);
}

gm_status gm_restore(const gm_checkpoint *checkpoint, gm_learner *learner, bool averaged, const gm_listener *listener,
                     gm_error *err) {
    gm_tensors state = gm_learner_state(learner);
    for (size_t i = 0; i < state.count; i++) {
        if (find_source(checkpoint, state.items[i], averaged)) continue;
        gm_tell_of_fresh_state(listener, state.items[i]->path);
        GM_TRY(gm_learner_initialize(learner, err));
        break;
    }
    for (size_t i = 0; i < state.count; i++) {
        const gm_stored_array *array = find_source(checkpoint, state.items[i], averaged);
        if (array) GM_TRY(gm_checkpoint_restore(checkpoint, array, state.items[i], err));
    }
    return GM_OK;
}

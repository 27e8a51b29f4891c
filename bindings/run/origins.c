#include "bindings/run/origins.h"

#include <inttypes.h>
#include <string.h>
#include <xxhash.h>

#include "bindings/run/changes.h"
#include "bindings/run/restore.h"
#include "bindings/run/stored.h"
#include "core/base/json.h"
#include "core/parallel/agreement.h"
#include "models/distill.h"

/* The teacher comes first, as it is the one that lends. */
static int describe(const gm_train *train, gm_matching matchings[2]) {
    const gm_distillation *distillation = gm_distillation_of(train->model);
    const gm_warm_start *warm = train->warm_start->self;
    int count = 0;
    if (distillation)
        matchings[count++] =
            (gm_matching){.rules = {distillation->teacher_checkpoint, .strict = true, .averaged = true},
                          .owner = train->model,
                          .field = "teacher_checkpoint",
                          .part = GM_FOR_TEACHER};
    if (warm->from)
        matchings[count++] = (gm_matching){.rules = *warm,
                                           .owner = train->warm_start,
                                           .field = "from",
                                           .part = distillation ? GM_FOR_STUDENT : GM_FOR_ALL};
    return count;
}

static gm_status blame(const gm_matching *m, gm_status status, gm_error *err) {
    return gm_blame(m->owner, m->field, status, err);
}

static const gm_data_spec *stored_spec(const gm_checkpoint *checkpoint) {
    return gm_checkpoint_get_header(checkpoint)->spec;
}

/* Opening. */

typedef struct {
    const char *path;
    const gm_listener *listener;
    gm_checkpoint **checkpoint;
} opening;

/* A path with nothing to start from is a fault of the config. */
static gm_status open_newest(void *context, gm_error *err) {
    const opening *o = context;
    gm_status status = gm_open_newest_checkpoint(o->path, o->listener, o->checkpoint, err);
    return status == GM_E_CHECKPOINT ? GM_E_CONFIG : status;
}

static bool is_renewed(const gm_warm_start *rules, const char *column) {
    for (size_t i = 0; i < rules->new_vocabularies.count; i++)
        if (strcmp(rules->new_vocabularies.items[i], column) == 0) return true;
    return false;
}

static gm_data_spec without_renewed(const gm_data_spec *spec, const gm_warm_start *rules) {
    gm_data_spec kept = *spec;
    kept.count = 0;
    for (int i = 0; i < spec->count; i++)
        if (!is_renewed(rules, spec->columns[i].name)) kept.columns[kept.count++] = spec->columns[i];
    return kept;
}

/* Data of bare numbers takes nothing, and so is free to have other shapes and classes. */
static gm_status lend(gm_origins *origins, const gm_checkpoint *checkpoint, gm_error *err) {
    gm_data_spec spec = without_renewed(stored_spec(checkpoint), &origins->matchings[0].rules);
    bool has_names = false;
    for (int i = 0; i < spec.count; i++)
        has_names |= spec.columns[i].vocabulary || spec.columns[i].features || spec.columns[i].table;
    if (!has_names) return GM_OK;
    origins->lent = gm_pool_copy(&origins->pool, &spec, sizeof spec);
    return origins->lent ? GM_OK : gm_out_of_memory(err);
}

gm_status gm_origins_open(const gm_object *train, gm_world *world, const gm_checkpoint *resumed,
                          const gm_listener *listener, gm_origins *origins, gm_error *err) {
    int count = describe(train->self, origins->matchings);
    if (!count) return GM_OK;
    if (resumed) {
        gm_tell(listener, GM_NOTE, "the run has a checkpoint of its own, so '%s' is not read",
                origins->matchings[0].rules.from);
        return lend(origins, resumed, err);
    }
    origins->count = count;
    for (int i = 0; i < count; i++) {
        opening o = {origins->matchings[i].rules.from, listener, &origins->checkpoints[i]};
        GM_TRY(blame(&origins->matchings[i], gm_work_patiently(world, gm_leads(world) ? open_newest : NULL, &o, err),
                     err));
        GM_TRY(gm_checkpoint_share(world, o.checkpoint, err));
    }
    return lend(origins, origins->checkpoints[0], err);
}

static const char *renewal_advice(const gm_matching *m) {
    return m->part == GM_FOR_TEACHER ? "a student must have its teacher's"
                                     : "a column in train.warm_start.new_vocabularies gets its own from the data";
}

gm_status gm_origins_explain(const gm_origins *origins, gm_status status, gm_error *err) {
    if (!origins->lent || !origins->count || !gm_is_config_fault(status)) return status;
    return gm_fail(err, status, "%s\n  the vocabularies and classes are those of '%s'; %s", err->text,
                   gm_checkpoint_path(origins->checkpoints[0]), renewal_advice(&origins->matchings[0]));
}

/* Matching. */

static gm_status check_vocabularies(const gm_matching *m, const gm_data_spec *spec, const gm_listener *listener,
                                    gm_error *err) {
    const gm_data_spec *stored = stored_spec(m->checkpoint);
    for (size_t i = 0; i < m->rules.new_vocabularies.count; i++) {
        const char *name = m->rules.new_vocabularies.items[i];
        if (gm_find_column(stored, name) < 0 && gm_find_column(spec, name) < 0)
            return gm_blame(
                m->owner, "new_vocabularies",
                gm_fail(err, GM_E_CONFIG, "there is no column '%s'; most data has 'input' and 'target'", name), err);
    }
    for (const gm_column *column = spec->columns; column < spec->columns + spec->count; column++) {
        int index = gm_find_column(stored, column->name);
        if (index < 0 || is_renewed(&m->rules, column->name)) continue;
        const gm_column *before = &stored->columns[index];
        if (gm_fit_preparation(column, before, err) != GM_OK)
            gm_tell(listener, GM_WARNING, "the data is prepared otherwise than for '%s': %s",
                    gm_checkpoint_path(m->checkpoint), err->text);
        if (column->vocabulary && !before->vocabulary)
            gm_tell(listener, GM_WARNING, "'%s' has no names for its %s, so those of the data cannot be checked",
                    gm_checkpoint_path(m->checkpoint), column->name);
        else if (!gm_same_ids(before, column) ||
                 (before->table && column->table && strcmp(before->table, column->table) != 0))
            return blame(m,
                         gm_fail(err, GM_E_SHAPE, "the data's %s has another vocabulary than in '%s'; %s", column->name,
                                 gm_checkpoint_path(m->checkpoint), renewal_advice(m)),
                         err);
    }
    return GM_OK;
}

static bool has_row_for_each_id(const gm_type *type, const gm_column *column) {
    for (const gm_axis *axis = type->axes; axis < type->axes + type->rank; axis++)
        if (axis->size == column->classes && (strstr(axis->name, "vocab") || !strcmp(axis->name, "classes")))
            return true;
    return false;
}

/* A new vocabulary of the old size leaves no trace in the shapes. */
static void warn_of_stale_rows(const gm_matching *m, const gm_data_spec *spec, const gm_listener *listener) {
    const gm_data_spec *stored = stored_spec(m->checkpoint);
    for (const gm_column *before = stored->columns; before < stored->columns + stored->count; before++) {
        bool lives_on = !before->vocabulary;
        for (int i = 0; i < spec->count; i++) lives_on |= gm_same_ids(before, &spec->columns[i]);
        for (size_t i = 0; !lives_on && i < m->transfers.count; i++) {
            const gm_tensor *tensor = m->transfers.items[i].tensor;
            if (gm_parameter_path(tensor->path) && has_row_for_each_id(&tensor->type, before))
                gm_tell(
                    listener, GM_WARNING,
                    "'%s' is taken, but may stand for the checkpoint's %s, whose vocabulary the data does not have; "
                    "train.warm_start.skip leaves it out",
                    gm_parameter_path(tensor->path), before->name);
        }
    }
}

/* Another number of heads, or another activation, leaves no trace in the shapes either. */
static void warn_of_other_config(gm_pool *pool, const gm_matching *m, const gm_object *model,
                                 const gm_listener *listener) {
    gm_experiment *stored;
    gm_error ignored, lines = {{0}};
    if (gm_load_stored_config(m->checkpoint, &stored, &ignored) != GM_OK) return; /* As for want of a plug-in. */
    gm_instance before = *gm_student_of(((const gm_train *)gm_experiment_train(stored)->self)->model)->instance;
    before.path = model->instance->path;
    gm_changes changes;
    bool compared = gm_compare(pool, &before, model->instance, &changes, &ignored) == GM_OK;
    for (size_t i = 0; compared && i < changes.count; i++)
        if (gm_matters_to_outputs(&changes.items[i]) && changes.items[i].before && changes.items[i].after)
            gm_error_set(&lines, "%s\n  %s: %s -> %s", lines.text, changes.items[i].path, changes.items[i].before,
                         changes.items[i].after);
    if (lines.text[0])
        gm_tell(listener, GM_WARNING, "'%s' was trained with other settings, so its weights may mean something else:%s",
                gm_checkpoint_path(m->checkpoint), lines.text);
    gm_experiment_free(stored);
}

int64_t gm_origins_step(const gm_origins *origins) {
    int last = origins->count - 1;
    return last >= 0 && origins->matchings[last].rules.continues
               ? gm_checkpoint_get_header(origins->checkpoints[last])->step
               : 0;
}

static gm_label hash_tensors(const gm_checkpoint *checkpoint) {
    gm_stored_arrays arrays = gm_checkpoint_arrays(checkpoint);
    uint64_t hash = 0;
    for (const gm_stored_array *array = arrays.items; array < arrays.items + arrays.count; array++)
        if (array->is_tensor) hash = XXH3_64bits_withSeed(&array->crc32c, sizeof array->crc32c, hash);
    return gm_format("%016" PRIx64, hash);
}

json_t *gm_origins_json(const gm_origins *origins) {
    json_t *list = json_array();
    for (int i = 0; i < origins->count; i++)
        gm_json_append(&list, json_pack("{so sI ss}", "path", gm_json_string(origins->matchings[i].rules.from), "step",
                                        (json_int_t)gm_checkpoint_get_header(origins->checkpoints[i])->step, "xxh3",
                                        hash_tensors(origins->checkpoints[i]).text));
    return list;
}

gm_status gm_origins_match(gm_origins *origins, const gm_object *train, const gm_data_spec *spec, gm_learner *learner,
                           const gm_listener *listener, gm_error *err) {
    const gm_train *self = train->self;
    if (origins->count) describe(self, origins->matchings); /* A sweep checks many models against the same ones. */
    for (int i = 0; i < origins->count; i++) {
        gm_matching *m = &origins->matchings[i];
        m->checkpoint = origins->checkpoints[i];
        GM_TRY(check_vocabularies(m, spec, listener, err));
        GM_TRY(gm_match(&origins->pool, m, gm_learner_state(learner), listener, err));
        warn_of_stale_rows(m, spec, listener);
        const gm_object *model =
            m->part == GM_FOR_TEACHER ? gm_distillation_of(self->model)->teacher : gm_student_of(self->model);
        if (!m->rules.rename.count) warn_of_other_config(&origins->pool, m, model, listener);
    }
    if (gm_origins_step(origins) < self->steps) return GM_OK;
    gm_error_set(err, "is %" PRId64 ", but the warm start continues from step %" PRId64 ", and those steps count too",
                 self->steps, gm_origins_step(origins));
    return gm_blame(train, "steps", GM_E_CONFIG, err);
}

gm_status gm_origins_load(gm_origins *origins, gm_learner *learner, gm_error *err) {
    GM_TRY(gm_learner_initialize(learner, err));
    for (int i = 0; i < origins->count; i++) {
        const gm_matching *m = &origins->matchings[i];
        for (size_t j = 0; j < m->transfers.count; j++)
            GM_TRY(
                gm_checkpoint_restore(m->checkpoint, m->transfers.items[j].array, m->transfers.items[j].tensor, err));
        gm_checkpoint_let_go(origins->checkpoints[i]);
    }
    return GM_OK;
}

void gm_origins_close(gm_origins *origins) {
    for (int i = 0; i < origins->count; i++) gm_checkpoint_close(origins->checkpoints[i]);
    gm_pool_free(&origins->pool);
    *origins = (gm_origins){0};
}

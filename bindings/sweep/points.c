#include "bindings/sweep/points.h"

#include <inttypes.h>
#include <string.h>

#include "bindings/sweep/hash.h"
#include "core/base/files.h"
#include "core/base/json.h"

/* A sweep hands these out, and a trial may go on with others. */
static bool names_a_trial(const char *path) {
    return strcmp(path, "train.threads") != 0 && strcmp(path, "train.device") != 0;
}

static gm_label name_of(uint64_t hash) { return gm_format("%0*" PRIx64, GM_NAME_DIGITS, hash); }

static uint64_t shorten(uint64_t hash) { return hash >> (64 - 4 * GM_NAME_DIGITS); }

static const gm_train *train_of(const gm_draft *draft) { return gm_experiment_train(draft->experiment)->self; }

static gm_status hash_draft(const gm_draft *draft, uint64_t *hash, gm_error *err) {
    GM_TRY(gm_hash_values(gm_experiment_train(draft->experiment)->instance, names_a_trial, hash, err));
    json_t *modules = gm_experiment_module_hashes(draft->experiment);
    if (!modules) return gm_out_of_memory(err);
    gm_hash_strings(modules, hash);
    json_decref(modules);
    *hash = shorten(*hash);
    return GM_OK;
}

static gm_status new_trial(gm_study *study, const gm_draft *draft, uint64_t hash, gm_trial **made, gm_error *err) {
    gm_pool *pool = &study->pool;
    gm_trial *trial = GM_NEW(pool, gm_trial, 1);
    const char *name = gm_pool_string(pool, name_of(hash).text);
    if (!trial || !name || !GM_PUSH(pool, &study->trials, trial)) return gm_out_of_memory(err);
    *trial = (gm_trial){.hash = hash,
                        .name = name,
                        .folder = gm_absolute_path(pool, study->folder, name),
                        .label = gm_draft_label(pool, draft),
                        .arguments = gm_draft_arguments(pool, draft),
                        .overrides = gm_draft_overrides(draft),
                        .steps = 1,
                        .stale = true};
    gm_json_set(&study->trial_numbers, name, json_integer((json_int_t)study->trials.count - 1));
    *made = trial;
    bool whole = trial->folder && trial->label && trial->arguments.items && trial->overrides && study->trial_numbers;
    return whole ? GM_OK : gm_out_of_memory(err);
}

/* The trial keeps the overrides of its first point, so it may show a value that had no effect on it. */
static gm_status warn_of_twin(gm_study *study, const gm_draft *draft, const gm_trial *trial, gm_error *err) {
    const gm_train *train = train_of(draft);
    if (trial->threads != train->threads || trial->device != train->device) {
        gm_warn_once(study, "trials that differ only in train.threads or train.device are one trial");
        return GM_OK;
    }
    if (study->told_of_twins) return GM_OK;
    const char *label = gm_draft_label(&study->pool, draft);
    if (!label) return gm_out_of_memory(err);
    study->told_of_twins = strcmp(label, trial->label) != 0;
    if (study->told_of_twins)
        gm_tell(study->request->listener, GM_WARNING,
                "'%s' and '%s' give the same values, so what differs between them has no effect; such points are one "
                "trial, shown as the first",
                trial->label, label);
    return GM_OK;
}

/* For a draft that has loaded. */
static gm_status find_or_add_trial(gm_study *study, const gm_draft *draft, gm_trial **trial, gm_error *err) {
    const gm_train *train = train_of(draft);
    uint64_t hash;
    GM_TRY(hash_draft(draft, &hash, err));
    *trial = gm_find_trial(study, name_of(hash).text);
    if (*trial) return warn_of_twin(study, draft, *trial, err);
    GM_TRY(new_trial(study, draft, hash, trial, err));
    (*trial)->steps = train->steps;
    (*trial)->threads = train->threads;
    (*trial)->ranks = train->num_devices;
    (*trial)->device = train->device;
    (*trial)->sources = gm_experiment_sources(draft->experiment);
    return (*trial)->sources ? GM_OK : gm_out_of_memory(err);
}

/* Seeds count on from the config's own, so that the first trial is the one that a sweep without --seeds makes. */
static gm_status add_seeds(gm_study *study, gm_draft *draft, gm_trial **trials, gm_error *err) {
    int64_t seed = train_of(draft)->seed;
    if (seed > INT64_MAX - (int64_t)study->seeds)
        return gm_fail(err, GM_E_CONFIG, "train.seed is too large for --seeds");
    if (!GM_PUSH(&draft->pool, &draft->settings, (gm_setting){.swept = true})) return gm_out_of_memory(err);
    gm_setting *setting = &draft->settings.items[draft->settings.count - 1];
    for (size_t i = 0; i < study->seeds; i++) {
        setting->text = gm_pool_format(&draft->pool, "train.seed=%" PRId64, seed + (int64_t)i);
        if (!setting->text) return gm_out_of_memory(err);
        GM_TRY(gm_draft_load(study, draft, err));
        GM_TRY(find_or_add_trial(study, draft, &trials[i], err));
    }
    draft->settings.count--;
    return GM_OK;
}

/* The point is the study's only once it has been pushed. */
static gm_status start_point(gm_study *study, const double *positions, gm_point *point, gm_error *err) {
    point->positions = gm_pool_copy(&study->pool, positions, study->spaces.count * sizeof *positions);
    point->trials = GM_NEW(&study->pool, gm_trial *, study->seeds);
    return point->positions && point->trials ? GM_OK : gm_out_of_memory(err);
}

static gm_status push_point(gm_study *study, gm_point point, gm_trial **first, gm_error *err) {
    *first = point.trials[0];
    if ((*first)->leads) return GM_OK;
    (*first)->leads = true;
    return GM_PUSH(&study->pool, &study->points, point) ? GM_OK : gm_out_of_memory(err);
}

gm_status gm_add_point(gm_study *study, const double *positions, gm_draft *draft, const char *expected,
                       gm_trial **first, gm_error *err) {
    uint64_t hash;
    gm_point point;
    *first = NULL;
    GM_TRY(gm_draft_load(study, draft, err));
    GM_TRY(hash_draft(draft, &hash, err));
    if (expected && strcmp(expected, name_of(hash).text) != 0) return GM_OK;
    GM_TRY(start_point(study, positions, &point, err));
    GM_TRY(study->seeds > 1 ? add_seeds(study, draft, point.trials, err)
                            : find_or_add_trial(study, draft, point.trials, err));
    return push_point(study, point, first, err);
}

/* It has no resolved values, so its overrides name it. */
static gm_status add_refused_point(gm_study *study, const double *positions, const gm_draft *draft,
                                   const char *expected, gm_trial **first, gm_error *err) {
    const char *failure = gm_pool_string(&study->pool, err->text);
    gm_key key = 0;
    for (size_t i = 0; i < draft->settings.count; i++) key = gm_key_named(key, draft->settings.items[i].text);
    gm_label name = name_of(shorten(key));
    if (expected && strcmp(expected, name.text) != 0) return GM_OK;
    gm_point point;
    GM_TRY(failure ? start_point(study, positions, &point, err) : gm_out_of_memory(err));
    gm_trial *trial = gm_find_trial(study, name.text);
    if (!trial) GM_TRY(new_trial(study, draft, shorten(key), &trial, err));
    trial->failure = failure;
    for (size_t i = 0; i < study->seeds; i++) point.trials[i] = trial;
    return push_point(study, point, first, err);
}

gm_status gm_add_drawn_point(gm_study *study, const double *positions, gm_draft *draft, const char *expected,
                             gm_trial **first, gm_error *err) {
    gm_status status = gm_add_point(study, positions, draft, expected, first, err);
    return status == GM_E_CONFIG ? add_refused_point(study, positions, draft, expected, first, err) : status;
}

#include "bindings/sweep/check.h"

#include <string.h>

#include "bindings/run/data_files.h"
#include "bindings/sweep/hash.h"
#include "bindings/sweep/stale.h"

static void forget(struct gm_kept_data *kept) {
    gm_setup_close(&kept->setup);
    gm_experiment_free(kept->experiment);
    kept->experiment = NULL;
}

void gm_data_cache_free(gm_data_cache *cache) {
    for (size_t i = 0; i < GM_KEPT_DATA; i++) forget(&cache->items[i]);
}

/* The data takes its vocabularies from the checkpoints that a run starts from. */
static bool is_data_path(const char *path) {
    return gm_is_within(path, "train.data") || gm_is_within(path, "train.eval_data") ||
           gm_is_within(path, "train.warm_start") || gm_is_within(path, "train.model.teacher_checkpoint");
}

static void hear(void *context, gm_severity severity, const char *text) {
    if (severity == GM_WARNING) gm_warn_once(context, text);
}

static gm_status check_metric(const gm_study *study, const gm_setup *setup, gm_error *err) {
    static const char *const splits[] = {"eval", "train"};
    const gm_metrics metrics[] = {setup->eval_data ? gm_learner_eval_metrics(setup->learner) : (gm_metrics){0},
                                  gm_learner_train_metrics(setup->learner)};
    gm_label wanted = gm_metric_name(study), nearest = {{0}};
    gm_nearest search = {.wanted = wanted.text};
    gm_error list = {{0}};
    for (size_t split = 0; split < GM_COUNT(splits); split++) {
        for (int i = 0; i < metrics[split].count; i++) {
            gm_label name = gm_format("%s.%s", splits[split], metrics[split].items[i].name);
            if (strcmp(name.text, wanted.text) == 0) return GM_OK;
            gm_nearest_offer(&search, name.text);
            if (search.best == name.text) {
                nearest = name;
                search.best = nearest.text;
            }
            if (gm_is_headline(name.text)) gm_error_set(&list, "%s%s%s", list.text, *list.text ? ", " : "", name.text);
        }
    }
    bool lacks_data = !setup->eval_data && strcmp(study->split, "eval") == 0;
    return gm_fail(err, GM_E_CONFIG, "there is no metric '%s'%s (the metrics are %s)%s", wanted.text,
                   lacks_data ? " without train.eval_data" : "", list.text, gm_nearest_hint(&search).text);
}

/* Gives the kept data with this experiment's learner open on it. */
static gm_status open_on_kept_data(gm_study *study, gm_data_cache *cache, gm_draft *draft, gm_setup **setup,
                                   gm_error *err) {
    const gm_object *train = gm_experiment_train(draft->experiment);
    uint64_t hash;
    GM_TRY(gm_hash_values(train->instance, is_data_path, &hash, err));
    for (size_t i = 0; i < GM_KEPT_DATA; i++) {
        if (!cache->items[i].experiment || cache->items[i].hash != hash) continue;
        *setup = &cache->items[i].setup;
        GM_TRY(gm_check_files(train->instance, NULL, err));
        return gm_setup_open_learner(train, &cache->listener, *setup, err);
    }
    struct gm_kept_data *kept = &cache->items[cache->opened++ % GM_KEPT_DATA];
    forget(kept);
    *kept = (struct gm_kept_data){.hash = hash, .experiment = draft->experiment};
    draft->experiment = NULL;
    *setup = &kept->setup;
    cache->listener = (gm_listener){hear, study};
    gm_status status = gm_setup_open(train, (gm_seat){0}, NULL, &cache->listener, *setup, err);
    if (status == GM_OK) status = gm_note_present_inputs(study, train, *setup, err);
    if (status != GM_OK) forget(kept);
    return status;
}

gm_status gm_check_draft(gm_study *study, gm_data_cache *cache, gm_draft *draft, gm_error *err) {
    gm_setup *setup = NULL;
    gm_train *train = gm_experiment_train(draft->experiment)->self;
    if (study->rungs && !train->save)
        return gm_fail(err, GM_E_CONFIG, "--prune resumes trials from their checkpoints, but train.save is false");
    /* Shapes are the same on any device. A GPU may be only where the trial runs, and its memory is the trials'. */
    bool runs_here = !study->may_find_gpu || (train->device == GM_DEVICE_CPU && !study->request->launcher);
    if (!runs_here) train->device = GM_DEVICE_CPU;
    gm_status status = open_on_kept_data(study, cache, draft, &setup, err);
    if (!setup) return status;
    if (status == GM_OK) status = check_metric(study, setup, err);
    if (status == GM_OK && runs_here && gm_learner_check_memory(setup->learner, err) != GM_OK) {
        const char *label = gm_draft_label(&draft->pool, draft);
        gm_tell(study->request->listener, GM_WARNING, "the trial with %s will fail: %s", label ? label : "", err->text);
    }
    gm_learner_close(setup->learner);
    setup->learner = NULL;
    return status;
}

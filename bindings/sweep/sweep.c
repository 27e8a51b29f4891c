#include "bindings/sweep/sweep.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "bindings/sweep/plan.h"
#include "bindings/sweep/result.h"
#include "bindings/sweep/stale.h"
#include "bindings/sweep/worker.h"
#include "core/base/files.h"

enum { USUAL_RUNGS = 2, SLOW_TO_CHECK = 200 };

static gm_status check_count(const char *flag, int64_t value, int64_t most, gm_error *err) {
    if (value >= 0 && value <= most) return GM_OK;
    return gm_fail(err, GM_E_CONFIG, "--%s is %" PRId64 ", but %s", flag, value,
                   value < 0 ? "cannot be negative" : gm_format("the limit is %s", gm_show_count(most).text).text);
}

static gm_status read_counts(gm_study *study, gm_error *err) {
    const gm_sweep_request *request = study->request;
    GM_TRY(check_count("jobs", request->jobs, GM_MOST_PROCESSES, err));
    GM_TRY(check_count("trials", request->trials, GM_MOST_TRIALS, err));
    GM_TRY(check_count("seeds", request->seeds, GM_MOST_TRIALS, err));
    GM_TRY(check_count("search-seed", request->search_seed, INT64_MAX, err));
    GM_TRY(check_count("rungs", request->rungs, GM_MOST_RUNGS, err));
    if (request->prune && strcmp(request->prune, "asha") != 0)
        return gm_fail(err, GM_E_CONFIG, "--prune is '%s', but must be asha", request->prune);
    if (request->rungs && !request->prune) return gm_fail(err, GM_E_CONFIG, "--rungs needs --prune asha");
    study->rungs = request->rungs ? (int)request->rungs : request->prune ? USUAL_RUNGS : 0;
    study->seeds = (size_t)GM_MAX(request->seeds, 1);
    study->key = gm_key_named((uint64_t)request->search_seed, "sweep");
    for (size_t i = 0; i < study->spaces.count && study->seeds > 1; i++) {
        const gm_space *space = &study->spaces.items[i];
        for (size_t j = 0; j < space->names.count && gm_is_swept(space); j++)
            if (strcmp(space->names.items[j], "train.seed") == 0)
                return gm_fail(err, GM_E_CONFIG, "--seeds sweeps train.seed, and so does '%s'; use one", space->text);
    }
    return GM_OK;
}

/* A name with no split is an evaluation's. Whether it exists is checked with each trial. */
static gm_status read_metric(gm_study *study, gm_error *err) {
    const gm_sweep_request *request = study->request;
    if (request->minimize && request->maximize)
        return gm_fail(err, GM_E_CONFIG, "give --minimize or --maximize, not both");
    const char *name = request->minimize ? request->minimize : request->maximize ? request->maximize : "eval.loss";
    const char *dot = strchr(name, '.');
    study->maximizes = request->maximize != NULL;
    study->split = dot ? gm_pool_copy(&study->pool, name, (size_t)(dot - name)) : "eval";
    study->metric = dot ? dot + 1 : name;
    return study->split ? GM_OK : gm_out_of_memory(err);
}

static gm_status pick_search(gm_study *study, const gm_space *continuous, gm_error *err) {
    static const char *const names[] = {
        [GM_SEARCH_GRID] = "grid", [GM_SEARCH_RANDOM] = "random", [GM_SEARCH_TPE] = "tpe"};
    const gm_sweep_request *request = study->request;
    const char *name = request->search ? request->search : request->trials || continuous ? "random" : "grid";
    size_t search = 0;
    while (search < GM_COUNT(names) && strcmp(name, names[search]) != 0) search++;
    if (search == GM_COUNT(names))
        return gm_fail(err, GM_E_CONFIG, "--search is '%s', but must be grid, random or tpe", name);
    study->search = (gm_search_method)search;
    if (study->search != GM_SEARCH_GRID)
        return request->trials ? GM_OK : gm_fail(err, GM_E_CONFIG, "a %s search needs --trials N", name);
    if (continuous)
        return gm_fail(err, GM_E_CONFIG, "a grid cannot cover '%s'; list its values, use range, or search at random",
                       continuous->text);
    return request->search_seed ? gm_fail(err, GM_E_CONFIG, "--search-seed has no effect on a grid") : GM_OK;
}

static gm_status read_search(gm_study *study, gm_error *err) {
    const gm_space *continuous = NULL;
    double points = 1;
    for (size_t i = 0; i < study->spaces.count; i++) {
        if (!study->spaces.items[i].count) continuous = &study->spaces.items[i];
        points *= (double)study->spaces.items[i].count;
    }
    GM_TRY(pick_search(study, continuous, err));
    double asked = (double)study->request->trials;
    if (study->search != GM_SEARCH_GRID || (asked > 0 && asked < points)) points = asked;
    double trials = points * (double)study->seeds;
    if (trials > GM_MOST_TRIALS)
        return gm_fail(err, GM_E_CONFIG, "the sweep has %s trials, and the limit is %s%s",
                       (trials < 1e15 ? gm_show_count((int64_t)trials) : gm_format("%.2g", trials)).text,
                       gm_show_count(GM_MOST_TRIALS).text, asked > 0 ? "" : "; --trials N draws some of a grid");
    study->draws = (int64_t)points;
    return GM_OK;
}

static gm_status read_folder(gm_study *study, gm_error *err) {
    const char *folder = study->request->folder;
    if (!folder || !*folder) return gm_fail(err, GM_E_CONFIG, "a sweep needs a folder: add -o DIR");
    if (gm_is_url(folder)) return gm_fail(err, GM_E_CONFIG, "cannot use '%s': %s", folder, GM_URL_ADVICE);
    study->folder = gm_absolute_path(&study->pool, NULL, folder);
    const char *record = study->folder ? gm_absolute_path(&study->pool, study->folder, "run.json") : NULL;
    if (!record) return gm_fail(err, GM_E_IO, "cannot find where '%s' is: %s", folder, strerror(errno));
    if (gm_is_file(study->folder)) return gm_fail(err, GM_E_CONFIG, "'%s' is a file, not a folder", study->folder);
    if (gm_is_file(record)) return gm_fail(err, GM_E_CONFIG, "'%s' is a run; name another folder", study->folder);
    return GM_OK;
}

static gm_status carry_out(gm_study *study, gm_error *err) {
    const gm_sweep_request *request = study->request;
    gm_launcher launcher = {0};
    if (!request->files.count) return gm_fail(err, GM_E_CONFIG, "a sweep needs a config");
    GM_TRY(gm_parse_spaces(&study->pool, request->spaces, &study->spaces, err));
    GM_TRY(read_counts(study, err));
    GM_TRY(read_metric(study, err));
    GM_TRY(read_search(study, err));
    GM_TRY(read_folder(study, err));
    GM_TRY(gm_launcher_find(study, &launcher, err));
    if (study->draws >= SLOW_TO_CHECK && study->search != GM_SEARCH_TPE)
        gm_tell(request->listener, GM_NOTE, "checking %s points", gm_show_count(study->draws).text);
    GM_TRY(gm_plan_study(study, err));
    if (study->drawn > (int64_t)study->points.count && !gm_is_stopped(study))
        gm_tell(request->listener, GM_NOTE, "the %" PRId64 " points give %zu distinct config%s", study->drawn,
                study->points.count, study->points.count == 1 ? "" : "s");
    if (request->dry_run || gm_is_stopped(study)) return gm_look(study, err);
    gm_launcher_share_out(study, &launcher);
    return gm_work(study, &launcher, err);
}

gm_status gm_sweep(const gm_sweep_request *request, json_t **result, gm_error *err) {
    gm_study study = {.request = request, .trial_numbers = json_object(), .told = json_object()};
    gm_status status = study.trial_numbers && study.told ? carry_out(&study, err) : gm_out_of_memory(err);
    if (status == GM_OK) gm_warn_of_stale_trials(&study);
    *result = status == GM_OK ? gm_study_json(&study) : NULL;
    gm_study_free(&study);
    return status == GM_OK && !*result ? gm_out_of_memory(err) : status;
}

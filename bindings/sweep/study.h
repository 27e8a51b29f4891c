/* All that one worker knows of a sweep: its options, its points, and their trials. */
#pragma once

#include "bindings/sweep/request.h"
#include "bindings/sweep/space.h"
#include "core/base/text.h"
#include "core/train/progress.h"

enum { GM_MOST_TRIALS = 10000, GM_MOST_RUNGS = 8, GM_NAME_DIGITS = 12 };

typedef enum { GM_SEARCH_GRID, GM_SEARCH_RANDOM, GM_SEARCH_TPE } gm_search_method;

typedef struct {
    uint64_t hash; /* Of its resolved values. */
    const char *name, *folder;
    const char *label;           /* Its swept overrides, for people. */
    gm_strings arguments;        /* All its overrides that act. */
    json_t *overrides, *sources; /* The first as results show them; the second NULL if the config is faulty. */
    int64_t steps, threads, ranks;
    int device;
    bool leads; /* It is the first trial of a point. */

    /* What its folder said when it was last read. A score is the metric, negated if higher is better. */
    json_t *summary; /* NULL before it has begun. */
    json_t *record;  /* Its run.json. */
    gm_outcome outcome;
    int64_t step;
    double score;                      /* Infinity where there is no such value. */
    double rung_scores[GM_MOST_RUNGS]; /* NaN where it has not been measured. */

    bool stale;          /* The folder may have changed since. */
    bool claimed;        /* By this worker or another, to run to `goal`. */
    int64_t goal;        /* A rung, or the last step. */
    const char *failure; /* Why it failed, if it has done so since the sweep last stood still. */
} gm_trial;

/* One value from each space. It has a trial for each seed. */
typedef struct {
    const double *positions;
    gm_trial **trials;
} gm_point;

typedef struct {
    const gm_sweep_request *request;
    gm_pool pool;

    /* The options, checked and with their defaults. */
    const char *folder; /* Absolute. */
    gm_spaces spaces;
    gm_search_method search;
    gm_key key;
    int64_t draws;              /* Points to visit, duplicates included. */
    size_t seeds;               /* Trials in a point. */
    int rungs;                  /* 0 without pruning. */
    const char *split, *metric; /* "eval", "loss" */
    bool maximizes;
    bool may_find_gpu; /* This machine has one, or a launcher may send trials to another. */

    int64_t drawn;
    GM_ARRAY(gm_point) points;
    GM_ARRAY(gm_trial *) trials;
    json_t *trial_numbers; /* By name. */

    json_t *sources;    /* The files as they were at the start, so that editing them changes no later trial. */
    bool told_of_twins; /* Of points whose overrides differ, and whose values do not. */
    json_t *told;       /* The warnings so far, as keys. */
    json_t *data_files, *origins; /* As a trial would record them now, if the folder may hold earlier ones. */
} gm_study;

void gm_study_free(gm_study *study);

static inline bool gm_is_stopped(const gm_study *study) {
    return study->request->stop_signal && study->request->stop_signal();
}
/* "eval.loss" */
static inline gm_label gm_metric_name(const gm_study *study) { return gm_format("%s.%s", study->split, study->metric); }
static inline const char *gm_direction(const gm_study *study) { return study->maximizes ? "maximize" : "minimize"; }

/* NULL if the sweep has no such trial. */
gm_trial *gm_find_trial(const gm_study *study, const char *name);
/* Passes a warning on, unless it has been heard already: most are the same for every trial. */
void gm_warn_once(gm_study *study, const char *text);
/* "trial 3fa2b1c4d5e6 (WIDTH=64)" */
gm_error gm_show_trial(const gm_trial *trial);

/* The step of a rung, from 0. The one after the last rung is the end of the trial. */
int64_t gm_rung_step(const gm_study *study, const gm_trial *trial, int rung);
/* Brings a trial up to date with its folder. One that is absent or damaged has not begun. */
gm_status gm_read_trial(const gm_study *study, gm_trial *trial, gm_error *err);

static inline bool gm_has_finished(const gm_trial *trial) {
    return trial->outcome == GM_FINISHED || trial->outcome == GM_EARLY_STOPPED;
}
static inline bool gm_has_failed(const gm_trial *trial) {
    return !gm_has_finished(trial) && (trial->failure || trial->outcome == GM_DIVERGED);
}

#include "bindings/sweep/schedule.h"

#include <stdlib.h>

/* Promotions from a rung with fewer results than this are often undone by later ones, so new points go first. */
enum { WELL_FILLED = 27 };

/* The rung that a trial rests at or is on its way to. Where two share a step, it is the higher. */
static int trial_rung(const gm_study *study, const gm_trial *trial) {
    int64_t step = trial->claimed ? trial->goal : trial->step;
    int rung = 0;
    for (; rung < study->rungs; rung++) {
        int64_t here = gm_rung_step(study, trial, rung);
        /* One that was killed on arriving looks the same but for its goal. */
        bool set_out = !trial->claimed && trial->goal > here && !isnan(trial->rung_scores[rung]) &&
                       (trial->outcome == GM_RUNNING || trial->outcome == GM_FAILED);
        if (step < here || (step == here && !set_out && here < gm_rung_step(study, trial, rung + 1))) break;
    }
    return rung;
}

bool gm_rests_at_rung(const gm_study *study, const gm_trial *trial) {
    int rung = trial_rung(study, trial);
    return !trial->claimed && trial->outcome == GM_STOPPED && rung < study->rungs &&
           trial->step == gm_rung_step(study, trial, rung) && !isnan(trial->rung_scores[rung]);
}

/* Once one seed of a point has been promoted, the others follow. */
static int point_rung(const gm_study *study, const gm_point *point) {
    int rung = 0;
    for (size_t i = 0; i < study->seeds; i++) rung = GM_MAX(rung, trial_rung(study, point->trials[i]));
    return rung;
}

/* NaN if the trial has no result there. One that ended on the way keeps its last, or the worst if it failed. */
static double trial_score(const gm_study *study, const gm_trial *trial, int rung) {
    if (rung < study->rungs && !isnan(trial->rung_scores[rung])) return trial->rung_scores[rung];
    if (gm_has_failed(trial)) return trial_rung(study, trial) == rung ? INFINITY : NAN;
    return gm_has_finished(trial) && trial->step <= gm_rung_step(study, trial, rung) ? trial->score : NAN;
}

static double point_score(const gm_study *study, const gm_point *point, int rung) {
    double sum = 0;
    for (size_t i = 0; i < study->seeds; i++) sum += trial_score(study, point->trials[i], rung);
    return sum / (double)study->seeds;
}

static bool any_trial(const gm_study *study, const gm_point *point, bool (*holds)(const gm_trial *)) {
    for (size_t i = 0; i < study->seeds; i++)
        if (holds(point->trials[i])) return true;
    return false;
}

static bool is_unfinished(const gm_trial *trial) { return !gm_has_finished(trial); }
static bool is_claimed(const gm_trial *trial) { return trial->claimed; }

/* The first of the point's trials that has yet to get to `rung`. It stops at each rung on the way. */
static gm_task task_towards(const gm_study *study, const gm_point *point, int rung) {
    for (size_t i = 0; i < study->seeds; i++) {
        gm_trial *trial = point->trials[i];
        if (trial->claimed || gm_has_finished(trial) || gm_has_failed(trial)) continue;
        int next = trial_rung(study, trial) + gm_rests_at_rung(study, trial);
        if (next <= rung) return (gm_task){trial, gm_rung_step(study, trial, next)};
    }
    return (gm_task){0};
}

static gm_task outstanding_task(const gm_study *study, int lowest_rung) {
    gm_task task = {0};
    for (size_t i = 0; i < study->points.count && !task.trial; i++) {
        int rung = point_rung(study, &study->points.items[i]);
        if (rung >= lowest_rung) task = task_towards(study, &study->points.items[i], rung);
    }
    return task;
}

static int best_first(const void *left, const void *right) {
    const gm_standing *a = left, *b = right;
    if (a->rung != b->rung) return b->rung - a->rung;
    if (a->score != b->score) return a->score < b->score ? -1 : 1;
    return a->point < b->point ? -1 : 1;
}

typedef enum {
    IF_WELL_FILLED,
    BEST_THIRD,
    AT_LEAST_ONE, /* For when no more results can come. */
    ANY,          /* For when all that were promoted have failed. */
} promotion_rule;

static gm_task promotion(const gm_study *study, int rung, promotion_rule rule, gm_standing *table) {
    size_t count = 0;
    for (size_t i = 0; i < study->points.count; i++) {
        table[count] = (gm_standing){&study->points.items[i], rung, point_score(study, &study->points.items[i], rung)};
        count += !isnan(table[count].score);
    }
    if (rule == IF_WELL_FILLED && count < WELL_FILLED) return (gm_task){0};
    size_t places = rule == ANY ? count : count / 3;
    if (rule == AT_LEAST_ONE && count && !places) places = 1;
    qsort(table, count, sizeof *table, best_first);
    gm_task task = {0};
    for (size_t i = 0; i < places && !task.trial; i++) {
        const gm_point *point = table[i].point;
        if (point_rung(study, point) == rung && !any_trial(study, point, gm_has_failed))
            task = task_towards(study, point, rung + 1);
    }
    return task;
}

/* The lower rungs are filled first, so that the costly promotions rest on as many results as can be. */
static gm_task any_promotion(const gm_study *study, promotion_rule rule, gm_standing *table) {
    bool upward = rule == BEST_THIRD || rule == AT_LEAST_ONE;
    gm_task task = {0};
    for (int i = 0; i < study->rungs && !task.trial; i++)
        task = promotion(study, upward ? i : study->rungs - 1 - i, rule, table);
    return task;
}

static gm_task last_promotion(const gm_study *study, gm_standing *table) {
    bool one_finished = false;
    for (size_t i = 0; i < study->points.count; i++) {
        if (any_trial(study, &study->points.items[i], is_claimed)) return (gm_task){0};
        one_finished |= !any_trial(study, &study->points.items[i], is_unfinished);
    }
    gm_task task = any_promotion(study, AT_LEAST_ONE, table);
    return task.trial || one_finished ? task : any_promotion(study, ANY, table);
}

gm_status gm_next_task(const gm_study *study, bool may_draw, gm_task *task, gm_error *err) {
    *task = outstanding_task(study, study->rungs ? 1 : 0);
    if (task->trial || !study->rungs) return GM_OK;
    gm_standing *table = malloc((study->points.count + 1) * sizeof *table);
    if (!table) return gm_out_of_memory(err);
    *task = any_promotion(study, IF_WELL_FILLED, table);
    if (!task->trial) *task = outstanding_task(study, 0);
    if (!task->trial && !may_draw) *task = any_promotion(study, BEST_THIRD, table);
    if (!task->trial && !may_draw) *task = last_promotion(study, table);
    free(table);
    return GM_OK;
}

static gm_standing highest_standing(const gm_study *study, const gm_point *point) {
    for (int rung = study->rungs; rung >= 0 && !any_trial(study, point, gm_has_failed); rung--) {
        double score = point_score(study, point, rung);
        if (isfinite(score)) return (gm_standing){point, rung, score};
    }
    return (gm_standing){point, -1, 0};
}

gm_standing *gm_standings(gm_pool *pool, const gm_study *study) {
    gm_standing *table = GM_NEW(pool, gm_standing, study->points.count);
    if (!table) return NULL;
    for (size_t i = 0; i < study->points.count; i++) table[i] = highest_standing(study, &study->points.items[i]);
    qsort(table, study->points.count, sizeof *table, best_first);
    return table;
}

gm_status gm_rank_points(gm_pool *pool, const gm_study *study, gm_history *history, gm_error *err) {
    const gm_standing *table = gm_standings(pool, study);
    *history = (gm_history){.points = GM_NEW(pool, const double *, study->points.count), .count = study->points.count};
    if (!table || !history->points) return gm_out_of_memory(err);
    for (size_t i = 0; i < history->count; i++) {
        history->points[i] = table[i].point->positions;
        history->with_result += table[i].rung >= 0;
    }
    return GM_OK;
}

#include "bindings/report/ranking.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/json.h"
#include "core/train/metrics.h"

static const char *const splits[] = {"eval", "train"};
static const char *const plain_metrics[] = {"step", "step_seconds", "parameters"};

static bool is_among(const char *name, const char *const *names, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (strcmp(name, names[i]) == 0) return true;
    return false;
}

static gm_label split_of(const char *metric) { return gm_format("%.*s", (int)strcspn(metric, "."), metric); }

const json_t *gm_metric_of(const json_t *summary, const char *metric) {
    const char *dot = strchr(metric, '.');
    if (dot) return json_object_get(json_object_get(summary, split_of(metric).text), dot + 1);
    return is_among(metric, plain_metrics, GM_COUNT(plain_metrics)) ? json_object_get(summary, metric) : NULL;
}

/* Adds "SPLIT.NAME" as a key, for each metric of the split that any run has. */
static void gather(json_t **names, gm_row_list rows, const char *split) {
    const char *name;
    const json_t *value;
    for (size_t i = 0; i < rows.count; i++)
        json_object_foreach(json_object_get(rows.items[i].summary, split), name, value)
            gm_json_set(names, gm_format("%s.%.200s", split, name).text, json_null());
}

static bool any_has(gm_row_list rows, const char *split) {
    for (size_t i = 0; i < rows.count; i++)
        if (json_object_size(json_object_get(rows.items[i].summary, split))) return true;
    return false;
}

static gm_status refuse(const json_t *names, const char *metric, gm_error *err) {
    gm_nearest search = {.wanted = metric};
    gm_text list = {0};
    const char *name, *meant = NULL, *dot = metric + strcspn(metric, ".");
    const json_t *value;
    json_object_foreach((json_t *)names, name, value) {
        gm_nearest_offer(&search, name);
        gm_text_add(&list, "%s%s", list.size ? ", " : "", name);
        if (!meant && strchr(name, '.') && strcmp(strchr(name, '.'), dot) == 0) meant = name;
    }
    if (meant) search.best = meant;
    gm_error_set(err, "no run has the metric '%s' (they have %s)%s", metric, gm_text_get(&list),
                 gm_nearest_hint(&search).text);
    gm_text_free(&list);
    return GM_E_CONFIG;
}

static gm_status check_metric(gm_row_list rows, const char *metric, gm_error *err) {
    gm_label split = split_of(metric);
    if (is_among(split.text, splits, GM_COUNT(splits)) && !any_has(rows, split.text)) return GM_OK;
    json_t *names = json_object();
    for (size_t i = 0; i < GM_COUNT(splits); i++) gather(&names, rows, splits[i]);
    for (size_t i = 0; i < GM_COUNT(plain_metrics); i++) gm_json_set(&names, plain_metrics[i], json_null());
    if (!names) return gm_out_of_memory(err);
    gm_status status = json_object_get(names, metric) ? GM_OK : refuse(names, metric, err);
    json_decref(names);
    return status;
}

/* Has no metric if there is no sweep, or if two disagree. */
static gm_goal goal_of_sweeps(gm_row_list rows, const gm_listener *listener) {
    gm_goal goal = {0};
    for (size_t i = 0; i < rows.count; i++) {
        const char *metric, *direction;
        if (json_unpack(rows.items[i].sweep, "{ss ss}", "metric", &metric, "direction", &direction) != 0) continue;
        gm_goal own = {metric, strcmp(direction, "maximize") == 0};
        if (goal.metric && (strcmp(goal.metric, metric) != 0 || goal.maximize != own.maximize)) {
            gm_tell(listener, GM_NOTE, "the sweeps have different goals; choose one with --minimize or --maximize");
            return (gm_goal){0};
        }
        goal = own;
    }
    return goal;
}

gm_status gm_settle_goal(gm_pool *pool, gm_row_list rows, const gm_listener *listener, gm_goal *goal, gm_error *err) {
    if (!goal->metric) {
        *goal = goal_of_sweeps(rows, listener);
        if (!goal->metric) goal->metric = any_has(rows, "eval") || !any_has(rows, "train") ? "eval.loss" : "train.loss";
        return GM_OK;
    }
    if (!strchr(goal->metric, '.') && !is_among(goal->metric, plain_metrics, GM_COUNT(plain_metrics)))
        goal->metric = gm_pool_format(pool, "eval.%s", goal->metric);
    return goal->metric ? check_metric(rows, goal->metric, err) : gm_out_of_memory(err);
}

json_t *gm_list_metrics(gm_row_list rows, const char *metric) {
    json_t *names = json_object();
    gather(&names, rows, "eval");
    json_t *list = names ? json_pack("[o]", gm_json_string(metric)) : NULL;
    const char *name;
    const json_t *value;
    json_object_foreach(names, name, value) {
        if (strcmp(name, metric) != 0 && gm_is_headline(name)) gm_json_append(&list, gm_json_string(name));
    }
    json_decref(names);
    return list;
}

/* Lower is better. What a run measured before it broke is shown, but is no result. */
static double score_of(const gm_row *row, gm_goal goal) {
    const json_t *value = gm_metric_of(row->summary, goal.metric);
    if (!json_is_number(value) || gm_row_is(row, "diverged") || gm_row_is(row, "failed") || gm_row_is(row, "damaged"))
        return INFINITY;
    return goal.maximize ? -json_number_value(value) : json_number_value(value);
}

/* Lower is better. Pruned trials were measured early, so they compare only with those that came as far. */
static double tier_of(const gm_row *row, gm_goal goal) {
    if (!isfinite(score_of(row, goal))) return INFINITY;
    return gm_row_is(row, "pruned") ? -json_number_value(json_object_get(row->summary, "step")) : -INFINITY;
}

static int compare(double a, double b) { return (a > b) - (a < b); }

/* While they are sorted, the rows' ranks hold their first order. */
static int by_score(const void *first, const void *second, void *context) {
    const gm_row *a = first, *b = second;
    gm_goal goal = *(const gm_goal *)context;
    int order = compare(tier_of(a, goal), tier_of(b, goal));
    if (!order) order = compare(score_of(a, goal), score_of(b, goal));
    return order ? order : compare((double)a->rank, (double)b->rank);
}

void gm_rank_rows(gm_row_list rows, gm_goal goal) {
    for (size_t i = 0; i < rows.count; i++) rows.items[i].rank = i;
    qsort_r(rows.items, rows.count, sizeof *rows.items, by_score, &goal);
    for (size_t i = 0; i < rows.count; i++) rows.items[i].rank = isfinite(score_of(&rows.items[i], goal)) ? i + 1 : 0;
}

#include "bindings/run/follower.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bindings/run/folder.h"
#include "checkpoints/series.h"
#include "core/base/clock.h"
#include "core/base/files.h"
#include "core/train/progress.h"

/* A script that resumes a run may start its evaluator in the same instant. */
static const double resume_seconds = 1;

/* One look at the folder. */
typedef struct {
    gm_folder folder;
    bool has_writer;
    const char *status; /* Of run.json; NULL without one. */
    gm_series series;
} look;

/* The status comes first: once that tells of an end, the list is complete. */
static gm_status take_look(gm_follower *f, look *l, gm_error *err) {
    GM_TRY(gm_folder_look(f->path, &l->folder, &l->has_writer, err));
    if (gm_is_url(f->path)) return gm_fail(err, GM_E_CONFIG, "cannot read '%s': %s", f->path, GM_URL_ADVICE);
    if (gm_is_file(f->path))
        return gm_fail(err, GM_E_CONFIG, "'%s' is a file, but a range or a watch needs a run's folder", f->path);
    if (!gm_is_folder(f->path) && (!f->watches || f->is_run))
        return f->is_run ? gm_fail(err, GM_E_IO, "the run '%s' has been removed", f->path)
                         : gm_fail(err, GM_E_CONFIG, "there is no run '%s'", f->path);
    l->status = json_string_value(json_object_get(l->folder.record, "status"));
    f->is_run |= l->status != NULL;
    f->saw_writer |= l->has_writer;
    const char *home = gm_is_folder(l->folder.checkpoints) ? l->folder.checkpoints : l->folder.path;
    return gm_series_list(&l->folder.pool, home, &l->series, err);
}

static bool is_wanted(const gm_follower *f, int64_t step) {
    const gm_step_range *r = f->range;
    if (step < f->next_step) return false;
    return r ? step >= r->first && step <= r->last && (step - r->first) % r->interval == 0 : step > 0;
}

static bool was_unusable(const gm_follower *f, gm_sighting now) {
    for (size_t i = 0; i < f->unusable.count; i++)
        if (memcmp(&f->unusable.items[i], &now, sizeof now) == 0) return true;
    return false;
}

static bool choose(gm_follower *f, gm_series series, gm_turn *turn) {
    for (size_t i = 0; i < series.count; i++) {
        gm_series_item item = series.items[f->range ? series.count - 1 - i : i];
        if (!is_wanted(f, item.step)) continue;
        struct stat info = {0};
        stat(item.path, &info); /* If it has gone, opening it will tell. */
        f->offered = (gm_sighting){item.step, info.st_size, info.st_mtim};
        if (was_unusable(f, f->offered)) continue;
        turn->kind = GM_TURN_EVALUATE;
        turn->step = item.step;
        snprintf(turn->path, sizeof turn->path, "%s", item.path);
        return true;
    }
    return false;
}

/* Steps that were asked for one by one must not be passed over in silence. */
static void warn_of_gap(const gm_follower *f, int64_t before) {
    const gm_step_range *r = f->range;
    if (!r || r->interval == 1) return;
    int64_t from = GM_MAX(f->next_step, GM_MAX(r->first, 1));
    if (before <= from) return;
    int64_t last = before - 1 - (before - 1 - r->first) % r->interval;
    if (last < from) return;
    int64_t first = last - (last - from) / r->interval * r->interval;
    gm_tell(f->listener, GM_WARNING, "the range has no usable checkpoint at step %" PRId64 "%s", first,
            first < last ? gm_format(", nor up to step %" PRId64, last).text : "");
}

static bool says(const look *l, gm_outcome outcome) {
    return l->status && !strcmp(l->status, gm_outcome_name(outcome));
}

/* Some file systems keep each host's locks to itself. */
static bool can_see_lock(const gm_follower *f, const look *l) {
    char host[HOST_NAME_MAX + 1] = {0};
    const char *theirs = json_string_value(json_object_get(l->folder.record, "host"));
    return f->saw_writer || (gethostname(host, HOST_NAME_MAX) == 0 && theirs && !strcmp(host, theirs));
}

/* NULL while more may come. */
static const char *find_ending(const gm_follower *f, const look *l, double idle) {
    if (l->has_writer) return NULL;
    if (!l->status) return l->series.count ? "unknown" : NULL;
    if (says(l, GM_FINISHED) || says(l, GM_EARLY_STOPPED)) return l->status;
    if (!f->saw_writer && idle < resume_seconds) return NULL;
    if (!says(l, GM_RUNNING)) return l->status;
    return can_see_lock(f, l) ? "killed" : NULL;
}

static gm_status explain_emptiness(const gm_follower *f, gm_series series, gm_error *err) {
    if (!series.count || !f->range || f->unusable.count)
        return gm_fail(err, GM_E_CHECKPOINT, "'%s' has no usable checkpoint%s", f->path,
                       f->range ? " in the range" : "");
    return gm_fail(err, GM_E_CONFIG,
                   "'%s' has no checkpoint in the range; it has %zu, from step %" PRId64 " to step %" PRId64
                   " (train.keep=0 keeps all)",
                   f->path, series.count, series.items[series.count - 1].step, series.items[0].step);
}

static gm_status end(gm_follower *f, const look *l, const char *ending, gm_turn *turn, gm_error *err) {
    turn->kind = GM_TURN_END;
    f->ending = gm_format("%s", ending);
    const char *cause = json_string_value(json_object_get(json_object_get(l->folder.record, "summary"), "error"));
    if (!strcmp(ending, "killed")) return gm_fail(err, GM_E_IO, "the run in '%s' was killed before its end", f->path);
    if (*ending && (says(l, GM_FAILED) || says(l, GM_DIVERGED)))
        return gm_fail(err, GM_E_IO, "the run in '%s' has %s: %s", f->path, ending, cause ? cause : "see its run.json");
    if (!f->found_any) return explain_emptiness(f, l->series, err);
    if (f->range && f->range->last < INT64_MAX) warn_of_gap(f, f->range->last + 1);
    return GM_OK;
}

static gm_status decide(gm_follower *f, const look *l, gm_turn *turn, gm_error *err) {
    if (choose(f, l->series, turn)) return GM_OK;
    bool is_past_range = f->range && l->series.count && l->series.items[0].step >= f->range->last &&
                         (l->series.items[0].step > f->range->last || !is_wanted(f, f->range->last));
    if (!f->watches || is_past_range) return end(f, l, "", turn, err);
    bool just_idle = !f->idle_since;
    if (just_idle) f->idle_since = gm_seconds();
    double idle = gm_seconds() - f->idle_since;
    const char *ending = find_ending(f, l, idle);
    if (ending) return end(f, l, ending, turn, err);
    if (f->timeout && idle >= f->timeout) {
        f->ending = gm_format("timed_out");
        return gm_fail(err, GM_E_IO, "%s '%s' for %g s", l->status ? "no new checkpoint came to" : "no run started in",
                       f->path, f->timeout);
    }
    if (just_idle && !f->found_any)
        gm_tell(f->listener, GM_NOTE, "waiting for %s in %s", l->status ? "a checkpoint" : "a run to start", f->path);
    turn->kind = GM_TURN_WAIT;
    turn->pause = fmin(0.02 + idle / 20, 1);
    return GM_OK;
}

gm_status gm_follower_next(gm_follower *follower, gm_turn *turn, gm_error *err) {
    look l = {0};
    gm_status status = take_look(follower, &l, err);
    if (status == GM_OK) status = decide(follower, &l, turn, err);
    gm_folder_close(&l.folder);
    return status;
}

gm_status gm_follower_settle(gm_follower *follower, bool usable, gm_error *err) {
    if (!usable)
        return GM_PUSH(&follower->pool, &follower->unusable, follower->offered) ? GM_OK : gm_out_of_memory(err);
    int64_t step = follower->offered.step;
    warn_of_gap(follower, step);
    follower->next_step = step + (step < INT64_MAX);
    follower->found_any = true;
    follower->idle_since = 0;
    return GM_OK;
}

void gm_follower_free(gm_follower *follower) { gm_pool_free(&follower->pool); }

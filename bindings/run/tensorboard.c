#include "bindings/run/tensorboard.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "bindings/run/events.h"
#include "bindings/run/metrics_log.h"
#include "core/base/files.h"
#include "core/base/json.h"

/* TensorBoard reads every file with "tfevents" in its name, in the order of their names. */
#define PREFIX "events.out.tfevents."
#define SUFFIX ".gimlet"
enum { STAMP_DIGITS = 10, WRITE_BYTES = 1 << 16 };

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

/* Frees `records`. */
static gm_status write_records(const gm_tensorboard *board, gm_text *records, gm_error *err) {
    gm_status status = records->failed
                           ? gm_out_of_memory(err)
                           : gm_write_all(board->file, board->path, gm_text_get(records), records->size, err);
    gm_text_free(records);
    return status;
}

static const char *file_path(gm_pool *pool, const char *home, long long stamp) {
    return gm_pool_format(pool, "%s/" PREFIX "%0*lld" SUFFIX, home, STAMP_DIGITS, stamp);
}

/* The time in the name of the earlier start's file, or -1. Other programs' files are left alone. */
static gm_status find_earlier(const char *home, long long *stamp, gm_error *err) {
    DIR *listing = opendir(home);
    if (!listing) return gm_fail_on("read the folder", home, err);
    *stamp = -1;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        if (strncmp(entry->d_name, PREFIX, strlen(PREFIX)) != 0) continue;
        const char *digits = entry->d_name + strlen(PREFIX);
        if (strspn(digits, "0123456789") == STAMP_DIGITS && strcmp(digits + STAMP_DIGITS, SUFFIX) == 0)
            *stamp = GM_MAX(*stamp, strtoll(digits, NULL, 10));
    }
    closedir(listing);
    return GM_OK;
}

/* Copying the log. It holds no times, so those, and the speeds, come from the earlier file for as long as that is
 * whole. */
typedef struct {
    const gm_tensorboard *board;
    gm_text records;
    FILE *earlier;
    double time;  /* Of the last event that was read from it. */
    int64_t step; /* The same; INT64_MAX once it has no more. */
} replay;

static void read_until(replay *r, int64_t step) {
    while (r->step < step)
        if (!r->earlier || !gm_events_next(r->earlier, &r->time, &r->step, step, &r->records)) r->step = INT64_MAX;
}

static gm_status replay_line(void *context, const gm_log_line *line, gm_error *err) {
    replay *r = context;
    if (!line->metrics) return GM_OK;
    read_until(r, line->step);
    gm_events_scalars(&r->records, r->time, line->step, line->split, line->metrics);
    return r->records.size < WRITE_BYTES ? GM_OK : write_records(r->board, &r->records, err);
}

static void add_hyperparameters(gm_text *records, double time, const gm_experiment *experiment) {
    json_t *values = gm_experiment_settings(experiment);
    records->failed |= !values;
    gm_events_hyperparameters(records, time, values);
    json_decref(values);
}

static gm_status write_history(const gm_tensorboard *board, const gm_experiment *experiment, const char *log,
                               const char *earlier, gm_error *err) {
    replay r = {.board = board, .earlier = earlier ? fopen(earlier, "re") : NULL, .time = now(), .step = -1};
    read_until(&r, 0);
    gm_events_begin(&r.records, r.time);
    add_hyperparameters(&r.records, r.time, experiment);
    gm_status status = gm_log_read(log, replay_line, &r, err);
    if (status == GM_OK) status = write_records(board, &r.records, err);
    gm_text_free(&r.records);
    if (r.earlier) fclose(r.earlier);
    return status;
}

/* A TensorBoard that is watching reads the new file from its start, as it has a later name. The earlier one is only
 * emptied: TensorBoard's Python loader never gets past a file that has gone. */
static gm_status publish(const char *temporary, const char *earlier, const char *path, gm_error *err) {
    if (earlier && truncate(earlier, 0) != 0) return gm_fail_on("write", earlier, err);
    return rename(temporary, path) == 0 ? GM_OK : gm_fail_on("write", path, err);
}

gm_status gm_tensorboard_open(gm_folder *folder, const gm_experiment *experiment, gm_tensorboard *board,
                              gm_error *err) {
    gm_pool *pool = &folder->pool;
    *board = (gm_tensorboard){0};
    const char *home = gm_pool_format(pool, "%s/tensorboard", folder->path);
    if (!home) return gm_out_of_memory(err);
    long long stamp;
    GM_TRY(gm_make_folders(home, err));
    GM_TRY(find_earlier(home, &stamp, err));
    const char *earlier = stamp < 0 ? NULL : file_path(pool, home, stamp);
    const char *path = file_path(pool, home, GM_MAX((long long)now(), stamp + 1));
    const char *temporary = gm_pool_format(pool, "%s/events.tmp", home);
    if (!path || !temporary || (stamp >= 0 && !earlier)) return gm_out_of_memory(err);
    int file = open(temporary, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (file < 0) return gm_fail_on("write", temporary, err);
    *board = (gm_tensorboard){path, file};
    gm_status status = write_history(board, experiment, folder->metrics, earlier, err);
    if (status == GM_OK) status = publish(temporary, earlier, path, err);
    if (status != GM_OK) unlink(temporary);
    return status;
}

gm_status gm_tensorboard_open_beside(gm_pool *pool, const char *run, const char *name, gm_tensorboard *board,
                                     gm_error *err) {
    const char *parent = gm_pool_format(pool, "%s/tensorboard", run), *home;
    GM_TRY(parent ? gm_make_dated_folder(pool, parent, name, &home, err) : gm_out_of_memory(err));
    const char *path = file_path(pool, home, (long long)now());
    if (!path) return gm_out_of_memory(err);
    int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    if (file < 0) return gm_fail_on("write", path, err);
    *board = (gm_tensorboard){path, file};
    gm_text records = {0};
    gm_events_begin(&records, now());
    return write_records(board, &records, err);
}

gm_status gm_tensorboard_add(const gm_tensorboard *board, const char *split, int64_t step, json_t *scalars,
                             gm_error *err) {
    gm_text records = {.failed = !scalars};
    gm_events_scalars(&records, now(), step, split, scalars);
    json_decref(scalars);
    return write_records(board, &records, err);
}

gm_status gm_tensorboard_append(const gm_tensorboard *board, const char *split, const gm_record *record,
                                gm_error *err) {
    return gm_tensorboard_add(board, split, record->step, gm_metrics_to_json(&record->metrics), err);
}

gm_status gm_tensorboard_add_speed(const gm_tensorboard *board, int64_t step, gm_speed speed, gm_error *err) {
    if (!speed.steps) return GM_OK;
    json_t *scalars = json_pack("{sf}", GM_STEPS_PER_SECOND, speed.steps);
    if (speed.source_tokens) gm_json_set(&scalars, "words_per_sec/source", json_real(speed.source_tokens));
    if (speed.target_tokens) gm_json_set(&scalars, "words_per_sec/target", json_real(speed.target_tokens));
    return gm_tensorboard_add(board, NULL, step, scalars, err);
}

gm_status gm_tensorboard_end(const gm_tensorboard *board, gm_outcome outcome, gm_error *err) {
    if (outcome == GM_STOPPED) return GM_OK;
    gm_text records = {0};
    gm_events_end(&records, now(), outcome == GM_FINISHED || outcome == GM_EARLY_STOPPED);
    return write_records(board, &records, err);
}

void gm_tensorboard_close(gm_tensorboard *board) {
    if (board->path) close(board->file);
    *board = (gm_tensorboard){0};
}

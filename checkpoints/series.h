/* A folder of checkpoints, each named by its step. */
#pragma once

#include "checkpoints/checkpoint.h"

typedef struct {
    int64_t step;
    const char *path;
} gm_series_item;

typedef GM_ARRAY(gm_series_item) gm_series;

/* A live run may remove a checkpoint between listing and opening, but only once there is a newer one. So a reader that
 * is left with none lists them again, up to this many times. */
enum { GM_MOST_LISTINGS = 100 };

/* "FOLDER/step-00001000.h5"; NULL when memory runs out. */
const char *gm_series_path(gm_pool *pool, const char *folder, int64_t step);
/* Newest first. A folder that does not exist is empty. */
gm_status gm_series_list(gm_pool *pool, const char *folder, gm_series *series, gm_error *err);

/* Whether an unbroken run that saves at that cadence has this one too, if it ends where the series does. */
static inline bool gm_series_is_regular(gm_series series, size_t index, int64_t every) {
    return index == 0 || (every && series.items[index].step % every == 0);
}

/* Opens and verifies one of them. It must hold the item's step, unless that is negative. */
gm_status gm_series_open(gm_series_item item, gm_checkpoint **checkpoint, gm_error *err);
/* Whether it has been removed since it was listed, as a live run does with old ones. */
bool gm_series_has_lost(gm_series_item item);
/* Opens the newest that is whole, or gives NULL. Warns of each damaged one that it passes, and changes nothing. */
gm_status gm_series_open_newest(const char *folder, const gm_listener *listener, gm_checkpoint **checkpoint,
                                gm_error *err);

/* The checkpoints that a path stands for, newest first: a file itself, or all those of a run or of a folder of
 * checkpoints. Having none is a failure. A file's step is given as -1. */
gm_status gm_list_checkpoints(gm_pool *pool, const char *path, gm_series *series, gm_error *err);
/* The newest of them that is whole, verified. */
gm_status gm_open_newest_checkpoint(const char *path, const gm_listener *listener, gm_checkpoint **checkpoint,
                                    gm_error *err);

/* These are for the folder's one writer. */
/* Renames each checkpoint past `step` to NAME.LABEL, such as "damaged", and removes what interrupted saves left. */
gm_status gm_series_set_aside_after(const char *folder, int64_t step, const char *label, const gm_listener *listener,
                                    gm_error *err);
/* The same, but removes them. */
gm_status gm_series_remove_after(const char *folder, int64_t step, gm_error *err);

/* Which checkpoints stay. */
typedef struct {
    int64_t newest;         /* This many; 0: all. */
    int64_t up_to;          /* Also the newest that is not past this step; -1: none. */
    int64_t regular, every; /* Also this many of those that are regular at that cadence. */
} gm_retention;

gm_status gm_series_prune(const char *folder, gm_retention retention, gm_error *err);

/* Chooses one checkpoint of a run after another: those of a range, or those that a live run saves. It changes nothing
 * on disk, and never waits by itself. */
#pragma once

#include <limits.h>
#include <time.h>

#include "core/base/error.h"
#include "core/base/pool.h"
#include "core/base/text.h"

/* The steps `first`, `first + interval`, ... up to `last`. */
typedef struct {
    int64_t first, last, interval;
} gm_step_range;

typedef struct {
    enum { GM_TURN_EVALUATE, GM_TURN_WAIT, GM_TURN_END } kind;
    double pause; /* The seconds to wait. */
    int64_t step;
    char path[PATH_MAX];
} gm_turn;

/* A file as it was at one time. */
typedef struct {
    int64_t step, bytes;
    struct timespec changed;
} gm_sighting;

typedef struct {
    const char *path;           /* A run, or a folder of checkpoints. With `watches` it need not exist yet. */
    const gm_step_range *range; /* Taken in order. NULL: always the newest. */
    bool watches;
    double timeout; /* The longest wait for a checkpoint, in seconds; 0: none. */
    const gm_listener *listener;

    /* The rest starts zeroed. */
    bool is_run;     /* The folder has its run.json, so files may be added to it. */
    gm_label ending; /* Once a watch is over: the run's status, "killed" or "timed_out". */
    gm_pool pool;
    int64_t next_step; /* All those before it are dealt with. */
    gm_sighting offered;
    GM_ARRAY(gm_sighting) unusable;
    bool saw_writer, found_any;
    double idle_since;
} gm_follower;

/* At the end it fails if there was nothing to take, if the time ran out, or if the run came to a bad end. */
gm_status gm_follower_next(gm_follower *follower, gm_turn *turn, gm_error *err);
/* Says what became of that turn's checkpoint. One that was not usable is offered again if it changes. */
gm_status gm_follower_settle(gm_follower *follower, bool usable, gm_error *err);
void gm_follower_free(gm_follower *follower);

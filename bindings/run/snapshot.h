/* A copy of a run's state in the host's memory, and the thread that writes it while training goes on. */
#pragma once

#include <locale.h>
#include <pthread.h>
#include <stdatomic.h>

#include "checkpoints/checkpoint.h"
#include "core/parallel/agreement.h"

/* Ready when zeroed. */
typedef struct {
    gm_tensors tensors;
    char *bytes; /* Theirs, end to end. */
    size_t size;

    gm_slow_work *work;
    void *context;
    pthread_t thread;
    locale_t locale; /* Of the thread that started it, so that both write numbers alike. */
    bool has_thread;
    atomic_bool has_ended;
    gm_status status;
    gm_error err;
} gm_snapshot;

/* Where to copy the tensors. NULL if they are to be saved in place: they are small, or split over ranks, or memory is
 * short. No work may be under way. */
char *gm_snapshot_room(gm_snapshot *snapshot, gm_tensors tensors);
/* Starts the work of touching that room, as a page's first use costs more than copying it. */
void gm_snapshot_warm_up(gm_snapshot *snapshot);

/* Runs `work` on the thread, or at once if there is none to be had. The copy is gone after it. */
void gm_snapshot_start(gm_snapshot *snapshot, gm_slow_work *work, void *context);
/* For that work. */
gm_status gm_snapshot_write(const gm_snapshot *snapshot, const char *path, const gm_checkpoint_header *header,
                            gm_error *err);
/* Whether some work has ended, and nothing has waited for it yet. */
bool gm_snapshot_has_ended(gm_snapshot *snapshot);
/* Gives the status of the work, once. */
gm_status gm_snapshot_wait(gm_snapshot *snapshot, gm_error *err);
/* No work may be under way. */
void gm_snapshot_free(gm_snapshot *snapshot);

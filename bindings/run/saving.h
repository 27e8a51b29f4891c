/* The checkpoints that a run writes: its own, the exports of its best weights, their average, and a student. */
#pragma once

#include "bindings/run/derived.h"
#include "bindings/run/folder.h"
#include "bindings/run/setup.h"
#include "bindings/run/snapshot.h"
#include "core/train/progress.h"

/* All ranks make each call together, unless it says otherwise. Only rank 0 has the folder, the descriptions and the
 * snapshot. */
typedef struct {
    const gm_object *train;
    const gm_setup *setup;
    const gm_folder *folder;
    const gm_listener *listener;
    gm_description description, student; /* The second is empty unless the run distils. */
    int64_t step;                        /* Of the newest checkpoint; 0: there is none. */
    gm_snapshot snapshot;
    bool has_sought_room;
    /* What the snapshot is being written with. It becomes the newest checkpoint once that is known to be done. */
    json_t *pending_state;
    int64_t pending_step;
} gm_saver;

/* On rank 0, before the first step: the step of the newest file among the checkpoints, even a damaged one. */
gm_status gm_saver_newest_file(const gm_saver *saver, int64_t *step, gm_error *err);
/* Likewise: clears away what lies past the newest usable checkpoint. */
gm_status gm_saver_rewind(const gm_saver *saver, bool keeps_exports, gm_error *err);
/* On rank 0, after that: tells now of what would stop a save, which may be days away. */
gm_status gm_saver_check_room(const gm_saver *saver, gm_error *err);
/* Likewise, if the run now keeps fewer checkpoints than it did `before`. */
void gm_saver_warn_of_pruning(const gm_saver *saver, const gm_train *before);
/* These three are those of gm_recorder. */
gm_status gm_saver_offer_room(gm_saver *saver, char **room, gm_error *err);
gm_status gm_save(gm_saver *saver, const gm_progress *progress, bool copied, gm_error *err);
gm_status gm_saver_tend(gm_saver *saver, bool saves_ahead, gm_error *err);
/* Waits for a save that is still being written, and gives its failure. Whatever else writes does that first. */
gm_status gm_saver_wait(gm_saver *saver, gm_error *err);
/* The same on this rank alone, for a run that has already failed. */
void gm_saver_drain(gm_saver *saver);
/* Removes the checkpoints and exports that are no longer to be kept. Saving does that too. */
gm_status gm_saver_prune(gm_saver *saver, gm_error *err);
/* Follows an evaluation. The progress remembers the best value. */
gm_status gm_export_if_best(gm_saver *saver, gm_progress *progress, gm_error *err);
/* Once no step is left, and the last is saved: writes avg/ and student/, if the run has those. */
gm_status gm_saver_finish(gm_saver *saver, gm_error *err);
void gm_saver_close(gm_saver *saver);

/* The checkpoints that a new run takes weights and vocabularies from: a teacher's, and a warm start's. */
#pragma once

#include "bindings/run/matching.h"
#include "core/train/train.h"

/* Ready when zeroed. All ranks make each call together. */
typedef struct {
    gm_pool pool;
    gm_checkpoint *checkpoints[2];
    gm_matching matchings[2];
    int count;
    const gm_data_spec *lent; /* What the training data takes its vocabularies from, or NULL. */
} gm_origins;

/* With `resumed`, the run's own checkpoint, it opens nothing and lends from that. */
gm_status gm_origins_open(const gm_object *train, gm_world *world, const gm_checkpoint *resumed,
                          const gm_listener *listener, gm_origins *origins, gm_error *err);
/* Adds advice to a failure of opening the training data. */
gm_status gm_origins_explain(const gm_origins *origins, gm_status status, gm_error *err);
/* Checks them against the training data and the model, and reports what does not match. Reads no tensor. */
gm_status gm_origins_match(gm_origins *origins, const gm_object *train, const gm_data_spec *spec, gm_learner *learner,
                           const gm_listener *listener, gm_error *err);
/* The number of updates that a new run counts as made. */
int64_t gm_origins_step(const gm_origins *origins);
/* A new array, [{"path", "step", "xxh3"}, ...], whose members compare as those of data_files.h do. The path is the one
 * that the config gives, and the hash that of the tensors' checksums. */
json_t *gm_origins_json(const gm_origins *origins);
/* Initialises the learner that was matched, and fills in what they have for it. */
gm_status gm_origins_load(gm_origins *origins, gm_learner *learner, gm_error *err);
/* The streams that they lent to must be closed first. */
void gm_origins_close(gm_origins *origins);

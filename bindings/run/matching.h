/* Pairs a learner's tensors with those of a checkpoint that another model may have written. */
#pragma once

#include "checkpoints/checkpoint.h"
#include "core/train/warm_start.h"

typedef struct {
    gm_tensor *tensor;
    const gm_stored_array *array;
} gm_transfer_in;

typedef struct {
    const gm_checkpoint *checkpoint;
    gm_warm_start rules;
    const gm_object *owner; /* To blame: its field `field`, or one of the rules. */
    const char *field;
    /* Which parameters it is for: a teacher's, those beside a teacher's, or all. */
    enum { GM_FOR_ALL, GM_FOR_STUDENT, GM_FOR_TEACHER } part;

    /* The result. */
    GM_ARRAY(gm_transfer_in) transfers;
} gm_matching;

/* Reads no tensor. Tells the listener what is taken and what is not, and refuses what the rules do not allow. */
gm_status gm_match(gm_pool *pool, gm_matching *matching, gm_tensors state, const gm_listener *listener, gm_error *err);

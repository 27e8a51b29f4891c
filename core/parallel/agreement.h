/* How ranks stay in step, and fail together.
 *
 * Every exchange starts with a vote, with nothing between the two that can fail. So a rank that fails anywhere simply
 * returns, up to a gm_agree: that vote meets the others' next one, wherever they are, and they all return its failure.
 * Without a world, each function does what a single rank would. */
#pragma once

#include <jansson.h>

#include "core/parallel/world.h"

/* Rank 0 alone prints, and touches a run's folder. */
static inline bool gm_leads(const gm_world *world) { return !world || world->rank == 0; }
static inline int gm_rank_count(const gm_world *world) { return world ? world->size : 1; }

/* Gives every rank the union of all their `flags`, which may be NULL. */
gm_status gm_vote(gm_world *world, uint32_t *flags, gm_error *err);

/* Gives every rank the failure of the lowest that has one. It names that rank and its host, unless all have the same.
 * Once there is such a verdict, a rank that fails gets it again with no exchange, until a vote succeeds. */
gm_status gm_agree(gm_world *world, gm_status status, gm_error *err);

/* Runs `work`, which may be NULL on some ranks, and agrees on its status. It may outlast the world's timeout, as it
 * gets a thread of its own while the ranks go on voting. So it must use neither the world nor a device. */
typedef gm_status gm_slow_work(void *context, gm_error *err);
gm_status gm_work_patiently(gm_world *world, gm_slow_work *work, void *context, gm_error *err);

/* From rank 0 to all. */
gm_status gm_share_bytes(gm_world *world, void *bytes, size_t size, gm_error *err);
/* The other ranks release what they had, and get a copy. On rank 0, NULL counts as memory having run out. */
gm_status gm_share_json(gm_world *world, json_t **json, gm_error *err);

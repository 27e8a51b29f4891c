/* trace.json: a timeline in Chrome's Trace Event Format, and a table of where its time went. */
#pragma once

#include "core/graph/timeline.h"
#include "core/parallel/world.h"

/* All ranks call it together. Rank 0 writes the file in `folder`, and tells the listener of its own times. */
gm_status gm_write_trace(const gm_timeline *timeline, gm_world *world, const char *folder, const gm_listener *listener,
                         gm_error *err);

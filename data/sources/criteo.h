/* What a criteo source would make of one row, for prediction. */
#pragma once

#include "data/files/criteo_record.h"

extern const gm_component gm_criteo;

gm_status gm_criteo_layout_of(gm_pool *pool, const gm_object *source, gm_criteo_layout *layout, gm_error *err);
/* Whether rows are raw, by the source's format, or if that is open, by this many ids of which `raw` look so. */
bool gm_criteo_reads_raw(const gm_object *source, int64_t raw, int64_t all);

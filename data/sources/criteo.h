/* What a criteo source would make of one row, for prediction. */
#pragma once

#include "data/files/criteo_record.h"

extern const gm_component gm_criteo;

gm_status gm_criteo_layout_of(gm_pool *pool, const gm_object *source, gm_criteo_layout *layout, gm_error *err);
/* Whether rows are raw, of whose ids `raw` in `all` look so. The source's format decides; failing that, the one that
 * the model's column of ids was trained on, and rows that look otherwise are refused; failing that, the rows. */
gm_status gm_criteo_reads_raw(const gm_object *source, const gm_column *ids, int64_t raw, int64_t all, bool *is_raw,
                              gm_error *err);

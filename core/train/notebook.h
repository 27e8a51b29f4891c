/* Takes a scorer through an evaluation. */
#pragma once

#include "core/parallel/world.h"
#include "core/train/data.h"
#include "core/train/metrics.h"
#include "core/train/scorer.h"

/* What one rank has noted for one scoring; ready when zeroed. */
typedef struct {
    gm_text entries;
    int64_t examples; /* So far, on all ranks. */
} gm_notebook;

/* `outputs` are whole, and `batch` is as `spec` describes it. */
gm_status gm_take_notes(gm_notebook *book, const gm_scoring *scoring, const gm_array *outputs, const gm_data_spec *spec,
                        const gm_batch *batch, const gm_mesh *mesh, gm_error *err);
/* Sets the scoring's own among the metrics. All ranks call it together, and get the same values. */
gm_status gm_score_notes(const gm_notebook *book, const gm_scoring *scoring, gm_world *world, gm_metrics metrics,
                         gm_error *err);

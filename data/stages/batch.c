#include <inttypes.h>

#include "core/config/tree.h"
#include "core/train/stage.h"

typedef struct {
    int64_t size;
} batch;

static const gm_field batch_fields[] = {
    {GM_INT(batch, size), .required = true, .range = "[1, 2147483647]", .doc = "Examples in a batch."},
    {0},
};

/* Where checkpoints have the position in a cursor. */
enum { CURSOR_PASS, CURSOR_INDEX };

typedef struct {
    gm_pick position; /* Of the next example. */
    gm_pick *picks;
    gm_batch room;
} batch_state;

static int64_t batch_size(const void *self) { return ((const batch *)self)->size; }

static gm_status batch_open(gm_stage *stage, gm_error *err) {
    (void)err;
    const batch *self = stage->object->self;
    stage->spec.batch_size = stage->options->training ? self->size : GM_MIN(self->size, stage->spec.examples);
    return GM_OK;
}

static gm_status batch_load(gm_stage *stage, gm_error *err) {
    batch_state *state = stage->state;
    GM_TRY(gm_blame(stage->object, "size", gm_allocate_batch(stage, &state->room, err), err));
    state->picks = GM_NEW(stage->pool, gm_pick, (size_t)stage->spec.batch_size);
    return state->picks ? GM_OK : gm_blame(stage->object, "size", gm_out_of_memory(err), err);
}

static gm_status batch_seek(gm_stage *stage, const gm_cursor *cursor, gm_error *err) {
    gm_pick position = {cursor->at[CURSOR_PASS], cursor->at[CURSOR_INDEX]};
    if (position.pass < 0 || position.pass > INT64_MAX / 2 || position.index < 0)
        return gm_fail(err, GM_E_DATA, "pass %" PRId64 ", example %" PRId64 " is no position in the data",
                       position.pass, position.index);
    ((batch_state *)stage->state)->position = position;
    return GM_OK;
}

static gm_status batch_next(gm_stage *stage, gm_batch *out, gm_error *err) {
    batch_state *state = stage->state;
    gm_pick at = state->position;
    int64_t size = 0;
    for (; size < stage->spec.batch_size; size++, at.index++) {
        if (at.index >= stage->spec.examples) {
            if (!stage->options->training) break;
            at = (gm_pick){at.pass + 1, 0};
        }
        state->picks[size] = at;
    }
    *out = state->room;
    out->size = size;
    for (int i = 0; i < stage->spec.count; i++) out->columns[i].type.axes[0].size = size;
    out->next = (gm_cursor){.at = {[CURSOR_PASS] = at.pass, [CURSOR_INDEX] = at.index}};
    gm_array rows[GM_MAX_COLUMNS];
    gm_range own = gm_own_rows(stage, out, rows);
    if (size > 0)
        GM_TRY(gm_methods_of(stage->before)->read(stage->before, state->picks + own.first, own.count, rows, err));
    state->position = at;
    return GM_OK;
}

const gm_component gm_batch_stage = {
    .name = "batch",
    .doc = "Groups examples. Training batches are always full; evaluation ends with a short one.",
    .kind = &gm_kind_data,
    .size = sizeof(batch),
    .fields = batch_fields,
    .methods = &(const gm_stage_methods){GM_STAGE_BATCHER, sizeof(batch_state), .open = batch_open, .load = batch_load,
                                         .seek = batch_seek, .next = batch_next, .batch_size = batch_size},
};

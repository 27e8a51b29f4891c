#include <string.h>

#include "core/backends/cpu/kernel.h"
#include "core/ops/embedding/sort.h"

static void embed_share(const gm_call *call, void *context, gm_share share) {
    (void)context;
    gm_operand table = call->in[0];
    const int32_t *ids = call->in[1].data;
    int64_t rows = gm_rows(table.type), width = gm_columns(table.type);
    for (int64_t i = share.begin; i < share.end; i++) {
        float *y = gm_floats_at(call->out[0], i * width);
        if (ids[i] >= 0 && ids[i] < rows) {
            memcpy(y, gm_floats_at(table, ids[i] * width), (size_t)width * sizeof *y);
        } else {
            gm_fill_floats(y, 0, width);
        }
    }
}

bool GM_CPU(embed)(const gm_call *call) {
    gm_parallel(call, gm_elements(call->in[1].type), (double)gm_columns(call->in[0].type), embed_share, NULL);
    return true;
}

typedef struct {
    const gm_id_use *uses;
    int32_t *starts; /* Touched row i has the uses from starts[i] up to starts[i + 1]. */
} grouping;

static grouping group_ids(const gm_call *call) {
    const int32_t *ids = call->in[1].data;
    int64_t id_count = gm_elements(call->in[1].type),
            table_rows = gm_rows(&((const gm_embed_back_attrs *)call->attrs)->table);
    gm_id_use *uses = call->scratch;
    int32_t count = 0, touched = 0, *rows = call->out[1].data;
    for (int32_t i = 0; i < id_count; i++)
        if (ids[i] >= 0 && ids[i] < table_rows) uses[count++] = (gm_id_use){ids[i], i};

    grouping groups = {gm_sort_by_id(uses, uses + id_count, count, table_rows), (int32_t *)(uses + 2 * id_count)};
    for (int32_t i = 0; i < count; i++) {
        if (i > 0 && groups.uses[i].id == groups.uses[i - 1].id) continue;
        groups.starts[touched] = i;
        rows[touched++] = groups.uses[i].id;
    }
    for (groups.starts[touched] = count; touched < gm_elements(call->out[1].type); groups.starts[++touched] = count)
        rows[touched] = -1;
    return groups;
}

static void sum_uses(const gm_call *call, void *context, gm_share share) {
    const grouping *groups = context;
    int64_t width = gm_columns(call->out[0].type);
    for (int64_t row = share.begin; row < share.end; row++) {
        float *sum = gm_floats_at(call->out[0], row * width);
        gm_fill_floats(sum, 0, width);
        for (int32_t i = groups->starts[row]; i < groups->starts[row + 1]; i++)
            gm_add_floats(sum, gm_floats_at(call->in[0], groups->uses[i].place * width), width);
    }
}

bool GM_CPU(embed_back)(const gm_call *call) {
    grouping groups = group_ids(call);
    int64_t touched = gm_rows(call->out[0].type);
    gm_parallel(call, touched, (double)gm_elements(call->in[0].type) / (double)touched, sum_uses, &groups);
    return true;
}

bool GM_CPU(positions)(const gm_call *call) {
    int32_t first = call->in[1].data ? *(const int32_t *)call->in[1].data : 0, *positions = call->out[0].data;
    int64_t rows = gm_rows(call->out[0].type), length = gm_columns(call->out[0].type);
    for (int64_t row = 0; row < rows; row++)
        for (int32_t i = 0; i < length; i++) positions[row * length + i] = first + i;
    return true;
}

static void scatter_share(const gm_call *call, void *context, gm_share share) {
    (void)context;
    const int32_t *rows = call->in[0].data;
    int64_t touched = gm_elements(call->in[0].type), width = gm_columns(call->out[0].type);
    gm_fill_floats(gm_floats_at(call->out[0], share.begin * width), 0, (share.end - share.begin) * width);
    for (int64_t i = 0; i < touched; i++)
        if (rows[i] >= share.begin && rows[i] < share.end)
            gm_add_floats(gm_floats_at(call->out[0], rows[i] * width), gm_floats_at(call->in[1], i * width), width);
}

bool GM_CPU(scatter_rows)(const gm_call *call) {
    gm_parallel(call, gm_rows(call->out[0].type), (double)gm_columns(call->out[0].type), scatter_share, NULL);
    return true;
}

bool GM_CPU(keep_rows)(const gm_call *call) {
    gm_operand values = call->in[GM_KEEP_VALUES];
    int64_t places = *(const int64_t *)call->attrs, listed = gm_rows(values.type);
    int64_t first = ((int64_t) * (const float *)call->in[GM_KEEP_NUMBER].data - 1) * places;
    int32_t *rows = (int32_t *)call->in[GM_KEEP_ALL_ROWS].data + first;
    if (first == 0) memset(rows, 0xFF, (size_t)gm_bytes(call->in[GM_KEEP_ALL_ROWS].type));
    memcpy(rows, call->in[GM_KEEP_ROWS].data, (size_t)listed * sizeof *rows);
    memcpy(gm_floats_at(call->in[GM_KEEP_ALL_VALUES], first * gm_columns(values.type)), values.data,
           (size_t)gm_bytes(values.type));
    return true;
}

bool GM_CPU(own_ids)(const gm_call *call) {
    const gm_part *part = call->attrs;
    const int32_t *ids = call->in[0].data;
    int32_t *own = call->out[0].data;
    for (int64_t i = 0, count = gm_elements(call->in[0].type); i < count; i++)
        own[i] = gm_own_id(ids[i], part->first, part->count);
    return true;
}

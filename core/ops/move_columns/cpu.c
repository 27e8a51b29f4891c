#include <string.h>

#include "core/backends/cpu/kernel.h"
#include "core/ops/move_columns/op.h"

static void move_share(const gm_call *call, void *context, gm_share share) {
    (void)context;
    const gm_move_columns_attrs *a = call->attrs;
    gm_operand x = call->in[0], base = call->in[1], y = call->out[0];
    int64_t rows = gm_rows(y.type), from_columns = gm_columns(x.type), columns = a->columns.size;
    for (int64_t row = share.begin; row < share.end; row++) {
        if (!base.data && !a->packs) gm_fill_floats(gm_floats_at(y, row * columns), 0, columns);
        if (base.data && base.data != y.data)
            memcpy(gm_floats_at(y, row * columns), gm_floats_at(base, row * columns), (size_t)columns * sizeof(float));
        for (const gm_column_block *b = a->blocks; b < a->blocks + a->count; b++) {
            const float *from = gm_floats_at(x, gm_block_row(a->unpacks, rows, from_columns, b->from, b->width, row));
            float *to = gm_floats_at(y, gm_block_row(a->packs, rows, columns, b->to, b->width, row));
            if (a->packs) {
                memcpy(to, from, (size_t)b->width * sizeof *to);
            } else {
                gm_add_floats(to, from, b->width);
            }
        }
    }
}

bool GM_CPU(move_columns)(const gm_call *call) {
    gm_parallel(call, gm_rows(call->out[0].type), (double)gm_columns(call->out[0].type), move_share, NULL);
    return true;
}

#include "core/backends/cuda/kernel.cuh"
#include "core/ops/move_columns/op.h"

/* The blocks of one launch, which do not meet in the result. */
typedef struct {
    int32_t count, width;
    gm_column_block blocks[64];
} group;

typedef struct {
    int64_t rows, from_columns, to_columns;
    bool packs, unpacks;
} shapes;

/* One thread for each element of the group's blocks. Integers travel as the bits of floats. */
static __global__ void move_group(shapes s, group g, const float *x, float *y) {
    int64_t index = gm_thread_index(), row = index / g.width, column = index % g.width;
    if (row >= s.rows) return;
    int i = 0;
    while (column >= g.blocks[i].width) column -= g.blocks[i++].width;
    gm_column_block b = g.blocks[i];
    float value = x[gm_block_row(s.unpacks, s.rows, s.from_columns, b.from, b.width, row) + column];
    float *to = y + gm_block_row(s.packs, s.rows, s.to_columns, b.to, b.width, row) + column;
    *to = s.packs ? value : *to + value;
}

static bool can_join(const group *g, gm_column_block next) {
    for (const gm_column_block *b = g->blocks; b < g->blocks + g->count; b++)
        if (b->to < next.to + next.width && next.to < b->to + b->width) return false;
    return g->count < (int)GM_COUNT(g->blocks);
}

static void launch(gm_queue *queue, const gm_call *call) {
    const gm_move_columns_attrs *a = (const gm_move_columns_attrs *)call->attrs;
    gm_operand x = call->in[0], base = call->in[1], y = call->out[0];
    size_t bytes = (size_t)gm_bytes(y.type);
    if (!base.data && !a->packs) GM_CUDA(queue, cudaMemsetAsync, y.data, 0, bytes, queue->stream);
    if (base.data && base.data != y.data)
        GM_CUDA(queue, cudaMemcpyAsync, y.data, base.data, bytes, cudaMemcpyDeviceToDevice, queue->stream);
    shapes s = {gm_rows(y.type), gm_columns(x.type), a->columns.size, a->packs, a->unpacks};
    for (int64_t next = 0; next < a->count;) {
        group g = {};
        for (; next < a->count && can_join(&g, a->blocks[next]); next++) {
            g.blocks[g.count++] = a->blocks[next];
            g.width += a->blocks[next].width;
        }
        GM_LAUNCH(queue, move_group, GM_CEIL_DIV(s.rows * g.width, GM_THREADS), GM_THREADS, s, g, gm_floats(x),
                  gm_floats(y));
    }
}

GM_CUDA_OP(move_columns, launch, NULL);

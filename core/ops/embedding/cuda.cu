#include "core/backends/cuda/kernel.cuh"
#include "core/ops/embedding/op.h"
#include "core/ops/embedding/sort.cuh"

static __global__ void embed(gm_extent extent, int64_t table_rows, const float *table, const int32_t *ids, float *y) {
    gm_spot spot = gm_spot_in(extent);
    if (spot.left <= 0) return;
    int64_t id = ids[spot.row];
    gm_store(y + spot.at, spot.left,
             id >= 0 && id < table_rows ? gm_load(table + id * extent.width + spot.column, spot.left) : gm_quad{});
}

static void launch_embed(gm_queue *queue, const gm_call *call) {
    GM_LAUNCH_QUADS(queue, embed, gm_as_matrix(call->out[0].type), gm_rows(call->in[0].type), gm_floats(call->in[0]),
                    gm_ints(call->in[1]), gm_floats(call->out[0]));
}

GM_CUDA_OP(embed, launch_embed, NULL);

/* One block. Each thread counts the rows that start in its span, and so learns where to list them. */
static __global__ void list_rows(int64_t count, int64_t most_rows, const gm_use *uses, int32_t *rows, int32_t *starts) {
    __shared__ int32_t found[GM_THREADS];
    int64_t first = count * threadIdx.x / GM_THREADS, end = count * (threadIdx.x + 1) / GM_THREADS;
    int32_t mine = 0, next = 0, total = 0;
    for (int64_t i = first; i < end; i++) mine += gm_starts_row(uses, i);
    found[threadIdx.x] = mine;
    __syncthreads();
    for (unsigned t = 0; t < GM_THREADS; t++) {
        if (t == threadIdx.x) next = total;
        total += found[t];
    }
    for (int64_t i = first; i < end; i++) {
        if (!gm_starts_row(uses, i)) continue;
        starts[next] = (int32_t)i;
        rows[next++] = (int32_t)gm_id_of(uses[i]);
    }
    for (int64_t i = (int64_t)total + threadIdx.x; i < most_rows; i += GM_THREADS) rows[i] = -1;
}

static __global__ void sum_uses(gm_extent extent, int64_t count, const gm_use *uses, const int32_t *rows,
                                const int32_t *starts, const float *dy, float *values) {
    gm_spot spot = gm_spot_in(extent);
    if (spot.left <= 0) return;
    int32_t id = rows[spot.row];
    gm_quad sum = {};
    for (int64_t i = id < 0 ? count : starts[spot.row]; i < count && gm_id_of(uses[i]) == (uint32_t)id; i++)
        sum = gm_add_quads(sum, gm_load(dy + (uint32_t)uses[i] * extent.width + spot.column, spot.left));
    gm_store(values + spot.at, spot.left, sum);
}

static void launch_embed_back(gm_queue *queue, const gm_call *call) {
    int64_t count = gm_elements(call->in[1].type),
            table_rows = gm_rows(&((const gm_embed_back_attrs *)call->attrs)->table);
    gm_use *lists = (gm_use *)call->scratch;
    int32_t *starts = (int32_t *)(lists + 2 * count), *rows = gm_ints(call->out[1]);
    const gm_use *uses = gm_sort_uses(queue, gm_ints(call->in[1]), count, table_rows, lists);
    gm_extent values = gm_as_matrix(call->out[0].type);
    GM_LAUNCH(queue, list_rows, 1, GM_THREADS, count, values.rows, uses, rows, starts);
    GM_LAUNCH_QUADS(queue, sum_uses, values, count, uses, rows, starts, gm_floats(call->in[0]),
                    gm_floats(call->out[0]));
}

static int64_t embed_back_scratch(const gm_call *call) {
    return gm_elements(call->in[1].type) * (int64_t)(2 * sizeof(gm_use) + sizeof(int32_t));
}

GM_CUDA_OP(embed_back, launch_embed_back, embed_back_scratch);

static __global__ void number(gm_extent extent, const int32_t *first, int32_t *positions) {
    gm_spot spot = gm_spot_in(extent);
    GM_EACH(i) if (i < spot.left) positions[spot.at + i] = (first ? *first : 0) + (int32_t)spot.column + i;
}

static void launch_positions(gm_queue *queue, const gm_call *call) {
    GM_LAUNCH_QUADS(queue, number, gm_as_matrix(call->out[0].type), gm_ints(call->in[1]), gm_ints(call->out[0]));
}

GM_CUDA_OP(positions, launch_positions, NULL);

static __global__ void scatter(gm_extent extent, const int32_t *rows, const float *values, float *y) {
    gm_spot spot = gm_spot_in(extent);
    if (spot.left > 0 && rows[spot.row] >= 0)
        gm_store(y + rows[spot.row] * extent.width + spot.column, spot.left, gm_load(values + spot.at, spot.left));
}

static void launch_scatter_rows(gm_queue *queue, const gm_call *call) {
    gm_operand y = call->out[0];
    GM_CUDA(queue, cudaMemsetAsync, y.data, 0, (size_t)gm_bytes(y.type), queue->stream);
    GM_LAUNCH_QUADS(queue, scatter, gm_as_matrix(call->in[1].type), gm_ints(call->in[0]), gm_floats(call->in[1]),
                    gm_floats(y));
}

GM_CUDA_OP(scatter_rows, launch_scatter_rows, NULL);

static __global__ void empty_lists(int64_t places, const float *number, int32_t *all_rows) {
    if (gm_thread_index() < places && *number == 1) all_rows[gm_thread_index()] = -1;
}

static __global__ void keep(gm_extent extent, int64_t places, const float *number, const int32_t *rows,
                            const float *values, int32_t *all_rows, float *all_values) {
    gm_spot spot = gm_spot_in(extent);
    if (spot.left <= 0) return;
    int64_t first = ((int64_t)*number - 1) * places;
    if (spot.column == 0) all_rows[first + spot.row] = rows[spot.row];
    gm_store(all_values + first * extent.width + spot.at, spot.left, gm_load(values + spot.at, spot.left));
}

static void launch_keep_rows(gm_queue *queue, const gm_call *call) {
    const gm_operand *in = call->in, *all_rows = &in[GM_KEEP_ALL_ROWS];
    const float *number = gm_floats(in[GM_KEEP_NUMBER]);
    int64_t all = gm_elements(all_rows->type);
    GM_LAUNCH(queue, empty_lists, GM_CEIL_DIV(all, GM_THREADS), GM_THREADS, all, number, gm_ints(*all_rows));
    GM_LAUNCH_QUADS(queue, keep, gm_as_matrix(in[GM_KEEP_VALUES].type), *(const int64_t *)call->attrs, number,
                    gm_ints(in[GM_KEEP_ROWS]), gm_floats(in[GM_KEEP_VALUES]), gm_ints(*all_rows),
                    gm_floats(in[GM_KEEP_ALL_VALUES]));
}

GM_CUDA_OP(keep_rows, launch_keep_rows, NULL);

static __global__ void renumber(gm_extent extent, gm_part part, const int32_t *ids, int32_t *own) {
    gm_spot spot = gm_spot_in(extent);
    GM_EACH(i) if (i < spot.left) own[spot.at + i] = gm_own_id(ids[spot.at + i], part.first, part.count);
}

static void launch_own_ids(gm_queue *queue, const gm_call *call) {
    GM_LAUNCH_QUADS(queue, renumber, gm_as_flat(call->in[0].type), *(const gm_part *)call->attrs, gm_ints(call->in[0]),
                    gm_ints(call->out[0]));
}

GM_CUDA_OP(own_ids, launch_own_ids, NULL);

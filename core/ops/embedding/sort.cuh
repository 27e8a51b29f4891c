/* For the CUDA kernels of sparse gradients. */
#pragma once

#include "core/backends/cuda/kernel.cuh"

/* A gradient sorts the uses of ids, and sums each row's in order. A use is its id above its place, so no two are
 * equal, and each finds where it belongs by counting those below it. Padding sorts last. */
typedef uint64_t gm_use;
static const uint32_t padding = UINT32_MAX;

GM_DEVICE uint32_t gm_id_of(gm_use u) { return (uint32_t)(u >> 32); }

static __global__ void sort_runs(int64_t count, int64_t table_rows, const int32_t *ids, gm_use *sorted) {
    __shared__ gm_use run[GM_THREADS];
    int64_t place = gm_thread_index();
    bool real = place < count && ids[place] >= 0 && ids[place] < table_rows;
    gm_use mine = run[threadIdx.x] = (gm_use)(real ? (uint32_t)ids[place] : padding) << 32 | (gm_use)place;
    __syncthreads();
    int below = 0;
    for (int i = 0; i < GM_THREADS; i++) below += run[i] < mine;
    if (place < count) sorted[place - threadIdx.x + below] = mine;
}

/* The first place from `low` up to `high` whose use is not below this one. */
GM_DEVICE int64_t gm_uses_below(const gm_use *uses, int64_t low, int64_t high, gm_use u) {
    while (low < high) {
        int64_t middle = (low + high) / 2;
        if (uses[middle] < u) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

static __global__ void merge_runs(int64_t count, int64_t run, const gm_use *uses, gm_use *merged) {
    int64_t place = gm_thread_index();
    if (place >= count) return;
    int64_t other = GM_MIN(((place / run) ^ 1) * run, count);
    int64_t below = gm_uses_below(uses, other, GM_MIN(other + run, count), uses[place]) - other;
    merged[place / (2 * run) * 2 * run + place % run + below] = uses[place];
}

GM_DEVICE bool gm_starts_row(const gm_use *uses, int64_t i) {
    return gm_id_of(uses[i]) != padding && (i == 0 || gm_id_of(uses[i]) != gm_id_of(uses[i - 1]));
}

/* `lists` has room for two of `count`. Gives the one that holds the result. */
static inline const gm_use *gm_sort_uses(gm_queue *queue, const int32_t *ids, int64_t count, int64_t table_rows,
                                         gm_use *lists) {
    int64_t blocks = GM_CEIL_DIV(count, GM_THREADS);
    gm_use *uses = lists, *spare = lists + count;
    GM_LAUNCH(queue, sort_runs, blocks, GM_THREADS, count, table_rows, ids, uses);
    for (int64_t run = GM_THREADS; run < count; run *= 2) {
        GM_LAUNCH(queue, merge_runs, blocks, GM_THREADS, count, run, uses, spare);
        gm_use *merged = spare;
        spare = uses;
        uses = merged;
    }
    return uses;
}

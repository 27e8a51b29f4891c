/* The two products that attention is made of, on tiles in shared memory. A block owns ROWS vectors (queries, or for
 * the gradients of keys and values, keys) and walks past the other kind COLUMNS at a time. Each warp has OWN of the
 * rows. Vectors pass through in chunks, so a head may be of any depth. Every thread of the block must make each call.
 */
#pragma once

#include "core/backends/cuda/kernel.cuh"

enum {
    OWN = 4,
    WARPS = 4,
    ROWS = OWN * WARPS,
    COLUMNS = GM_WARP,
    CHUNK = GM_WARP * GM_QUAD,
    THREADS = WARPS * GM_WARP
};

/* NOLINTNEXTLINE(bugprone-macro-parentheses): a variable's name. */
#define EACH_OWN(r) _Pragma("unroll") for (int r = 0; (r) < OWN; (r)++)

typedef struct {
    float4 rows[ROWS][GM_WARP + 1], columns[COLUMNS][GM_WARP + 1]; /* The spare quad spreads a column over the banks. */
    float weights[ROWS][COLUMNS];
} tiles;

/* `count` vectors of `depth` floats, `stride` apart. Those past the count read as zeros. */
typedef struct {
    const float *first;
    int64_t count, depth, stride;
} vectors;

GM_DEVICE int lane(void) { return (int)(threadIdx.x % GM_WARP); }
GM_DEVICE int own_row(int r) { return (int)(threadIdx.x / GM_WARP) * OWN + r; }
GM_DEVICE int quads_in_chunk(vectors v, int64_t chunk) {
    return (int)GM_CEIL_DIV(GM_MIN(v.depth - chunk, (int64_t)CHUNK), GM_QUAD);
}

GM_DEVICE void stage(float4 (*tile)[GM_WARP + 1], int capacity, vectors v, int64_t chunk) {
    int quads = quads_in_chunk(v, chunk);
    for (int i = (int)threadIdx.x; i < capacity * quads; i += THREADS) {
        int64_t vector = i / quads, column = chunk + i % quads * GM_QUAD;
        gm_quad q = vector < v.count ? gm_load(v.first + vector * v.stride + column, v.depth - column) : gm_quad{};
        tile[vector][i % quads] = {q.at[0], q.at[1], q.at[2], q.at[3]};
    }
}

/* products[r] = the warp's row r . the lane's column. */
GM_DEVICE void multiply_pairs(tiles *t, vectors rows, vectors columns, float products[OWN]) {
    EACH_OWN(r) products[r] = 0;
    for (int64_t chunk = 0; chunk < rows.depth; chunk += CHUNK) {
        __syncthreads();
        stage(t->rows, ROWS, rows, chunk);
        stage(t->columns, COLUMNS, columns, chunk);
        __syncthreads();
        for (int q = 0; q < quads_in_chunk(rows, chunk); q++) {
            float4 b = t->columns[lane()][q];
            EACH_OWN(r) {
                float4 a = t->rows[own_row(r)][q];
                products[r] += a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w;
            }
        }
    }
}

/* sums[r] += the sum over columns of the weight that the column's lane gives row r, times the column. Each lane has one
 * quad of the chunk. */
GM_DEVICE void add_columns(tiles *t, const float weights[OWN], vectors columns, int64_t chunk, gm_quad sums[OWN]) {
    __syncthreads();
    EACH_OWN(r) t->weights[own_row(r)][lane()] = weights[r];
    stage(t->columns, COLUMNS, columns, chunk);
    __syncthreads();
    for (int column = 0; column < COLUMNS && lane() < quads_in_chunk(columns, chunk); column++) {
        float4 v = t->columns[column][lane()];
        EACH_OWN(r) {
            float w = t->weights[own_row(r)][column];
            sums[r] = gm_add_quads(sums[r], {{w * v.x, w * v.y, w * v.z, w * v.w}});
        }
    }
}

/* Stores such sums in a tensor whose vectors lie as `like`'s do. */
GM_DEVICE void store_rows(float *first, vectors like, int64_t chunk, const gm_quad sums[OWN]) {
    int64_t column = chunk + lane() * GM_QUAD;
    EACH_OWN(r)
    if (own_row(r) < like.count && column < like.depth)
        gm_store(first + own_row(r) * like.stride + column, like.depth - column, sums[r]);
}

/* The two products that attention is made of, on tensor cores. A block owns ROWS vectors (queries, or for the gradients
 * of keys and values, keys), which its warps hold in registers, and walks past the other kind COLUMNS at a time,
 * through shared memory. Vectors go in chunks, so a head may be of any depth.
 *
 * Four neighbouring lanes, a team, share two rows. The order of a sum's terms is free, and so is that of a result's
 * columns; they are chosen so that every access moves a quad, and so that one product's result feeds the next where it
 * lies. */
#pragma once

#include "core/backends/cuda/tensor_cores.cuh"

enum {
    WARPS = 4,
    THREADS = WARPS * GM_WARP,
    WARP_ROWS = 16,
    ROWS = WARPS * WARP_ROWS,
    COLUMNS = 32,
    OWN_COLUMNS = COLUMNS / 4,
    SIDE = 32,
    CHUNK = 2 * SIDE,
    CHUNK_QUADS = CHUNK / GM_QUAD,
};

/* NOLINTNEXTLINE(bugprone-macro-parentheses): a variable's name. */
#define EACH(i, count) _Pragma("unroll") for (int i = 0; (i) < (count); (i)++)

/* `count` vectors of `depth` floats, `stride` apart. What lies past either reads as zeros. */
typedef struct {
    const float *first;
    int64_t stride;
    int count, depth;
} vectors;

/* One chunk of the columns. The spare quad spreads both ways of reading it over the banks. */
typedef struct {
    float4 at[COLUMNS][CHUNK_QUADS + 1];
} tile;

/* A thread's share of one chunk of its two rows: two quads on each side of its middle. */
typedef struct {
    gm_quad at[2][2][2];
} row_chunks;

/* A number for each of a thread's rows and columns. */
typedef struct {
    float at[2][OWN_COLUMNS];
} pairs;

GM_DEVICE int team(void) { return (int)(threadIdx.x % GM_WARP / 4); }
GM_DEVICE int member(void) { return (int)(threadIdx.x % 4); }
GM_DEVICE int warp_row(void) { return (int)(threadIdx.x / GM_WARP) * WARP_ROWS; }
GM_DEVICE int own_row(int r) { return warp_row() + team() + 8 * r; }
GM_DEVICE int own_column(int c) { return c / 2 * 8 + 2 * member() + c % 2; }
GM_DEVICE int own_quad(int side, int q) { return side * SIDE / GM_QUAD + 2 * member() + q; }

GM_DEVICE float reduce_team(gm_reduction how, float x) {
    x = gm_combine(how, x, __shfl_xor_sync(~0U, x, 1));
    return gm_combine(how, x, __shfl_xor_sync(~0U, x, 2));
}

template <bool exact> GM_DEVICE gm_quad load_factors(vectors v, int vector, int from) {
    gm_quad q = {};
    if (vector < v.count && from < v.depth) q = gm_load(v.first + vector * v.stride + from, v.depth - from);
    GM_EACH(i) q.at[i] = gm_as_factor<exact>(q.at[i]);
    return q;
}

template <bool exact> GM_DEVICE void load_rows(row_chunks *rows, vectors v, int chunk) {
    EACH(r, 2) EACH(side, 2) EACH(q, 2) {
        rows->at[r][side][q] = load_factors<exact>(v, own_row(r), chunk + own_quad(side, q) * GM_QUAD);
    }
}

/* Into a tensor whose vectors lie as `like`'s do. */
GM_DEVICE void store_rows(float *first, vectors like, int chunk, const row_chunks &rows) {
    EACH(r, 2) EACH(side, 2) EACH(q, 2) {
        int from = chunk + own_quad(side, q) * GM_QUAD;
        if (own_row(r) < like.count && from < like.depth)
            gm_store(first + own_row(r) * like.stride + from, like.depth - from, rows.at[r][side][q]);
    }
}

/* By the whole block. All the loads start before the barrier, so that they overlap the other warps' last products. */
template <bool exact> GM_DEVICE void stage(tile tiles[2], vectors a, vectors b, int chunk) {
    enum { STEP = THREADS / CHUNK_QUADS, TURNS = COLUMNS / STEP };
    int first = (int)threadIdx.x / CHUNK_QUADS, quad = (int)threadIdx.x % CHUNK_QUADS;
    gm_quad loaded[2][TURNS];
    EACH(t, 2) EACH(i, TURNS) loaded[t][i] = load_factors<exact>(t ? b : a, first + i * STEP, chunk + quad * GM_QUAD);
    __syncthreads();
    EACH(t, 2) EACH(i, TURNS) {
        const float *x = loaded[t][i].at;
        tiles[t].at[first + i * STEP][quad] = {x[0], x[1], x[2], x[3]};
    }
    __syncthreads();
}

/* Adds each row's products with each column. `left` is the depth from the start of the chunk on. */
template <bool exact>
GM_DEVICE void multiply_pairs(pairs *sums, const row_chunks &rows, const tile &columns, int left) {
    EACH(side, 2) {
        if (side * SIDE >= left) break;
        EACH(q, 2) EACH(c, OWN_COLUMNS / 2) {
            const float *upper = rows.at[0][side][q].at, *lower = rows.at[1][side][q].at;
            float4 b = columns.at[8 * c + team()][own_quad(side, q)];
            gm_tile_sums to = {&sums->at[0][2 * c], &sums->at[0][2 * c + 1], &sums->at[1][2 * c],
                               &sums->at[1][2 * c + 1]};
            gm_multiply_tiles<exact>(to, {upper[0], lower[0], upper[1], lower[1], b.x, b.y});
            gm_multiply_tiles<exact>(to, {upper[2], lower[2], upper[3], lower[3], b.z, b.w});
        }
    }
}

/* Adds to each row the columns, each times its weight for that row. */
template <bool exact> GM_DEVICE void add_columns(row_chunks *sums, pairs weights, const tile &columns, int left) {
    EACH(r, 2) EACH(c, OWN_COLUMNS) weights.at[r][c] = gm_as_factor<exact>(weights.at[r][c]);
    EACH(side, 2) {
        if (side * SIDE >= left) break;
        gm_quad *upper = sums->at[0][side], *lower = sums->at[1][side];
        EACH(c, OWN_COLUMNS / 2) {
            const float *above = &weights.at[0][2 * c], *below = &weights.at[1][2 * c];
            float4 x = columns.at[own_column(2 * c)][side * SIDE / GM_QUAD + team()];
            float4 y = columns.at[own_column(2 * c + 1)][side * SIDE / GM_QUAD + team()];
            gm_quad even = {{x.x, x.y, x.z, x.w}}, odd = {{y.x, y.y, y.z, y.w}};
            GM_EACH(i) {
                gm_multiply_tiles<exact>({&upper[0].at[i], &upper[1].at[i], &lower[0].at[i], &lower[1].at[i]},
                                         {above[0], below[0], above[1], below[1], even.at[i], odd.at[i]});
            }
        }
    }
}

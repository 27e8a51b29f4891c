/* What plain C cannot say about vectors. Like kernel.h, for code that is compiled once for each instruction set. */
#pragma once

#if GM_LANES > 4
#include <immintrin.h>
#endif

#include "core/backends/cpu/kernel.h"

#define GM_UNROLLED GM_PRAGMA(GCC unroll 16)

/* Keeps the arithmetic that made `x` where it is written. GCC would move all the loads of an unrolled loop ahead of it,
 * and run out of registers. */
#if GM_LANES > 4
#define GM_SETTLE(x) __asm__ volatile("" : "+v"(x))
#else
#define GM_SETTLE(x) (void)0
#endif

/* The first `count` floats, from 1 to GM_LANES, and zeros. Neither touches the memory past them. */
#if GM_LANES == 16
GM_INLINE gm_vector gm_load_part(const float *from, int count) {
    return _mm512_maskz_loadu_ps((__mmask16)((1U << count) - 1), from);
}
GM_INLINE void gm_store_part(float *to, gm_vector x, int count) {
    _mm512_mask_storeu_ps(to, (__mmask16)((1U << count) - 1), x);
}
#elif GM_LANES == 8
GM_INLINE __m256i gm_first_lanes(int count) {
    return _mm256_cmpgt_epi32(_mm256_set1_epi32(count), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}
GM_INLINE gm_vector gm_load_part(const float *from, int count) {
    return _mm256_maskload_ps(from, gm_first_lanes(count));
}
GM_INLINE void gm_store_part(float *to, gm_vector x, int count) { _mm256_maskstore_ps(to, gm_first_lanes(count), x); }
#else
GM_INLINE gm_vector gm_load_part(const float *from, int count) {
    return (gm_vector){from[0], count > 1 ? from[1] : 0, count > 2 ? from[2] : 0, count > 3 ? from[3] : 0};
}
GM_INLINE void gm_store_part(float *to, gm_vector x, int count) {
    for (int i = 0; i < count; i++) to[i] = x[i];
}
#endif

#if GM_LANES > 4
enum { GM_SQUARE = 8 };

/* to[j, i] = from[i, j] for a square of GM_SQUARE floats a side. The loads do the first exchange of halves. */
GM_INLINE void gm_transpose_square(float *to, int64_t to_row, const float *from, int64_t from_row) {
    for (int half = 0; half < 2; half++) {
        __m256 r[4];
        for (int i = 0; i < 4; i++)
            r[i] = _mm256_loadu2_m128(from + (i + 4) * from_row + 4 * half, from + i * from_row + 4 * half);
        __m256 low01 = _mm256_unpacklo_ps(r[0], r[1]), high01 = _mm256_unpackhi_ps(r[0], r[1]);
        __m256 low23 = _mm256_unpacklo_ps(r[2], r[3]), high23 = _mm256_unpackhi_ps(r[2], r[3]);
        float *rows = to + 4 * half * to_row;
        _mm256_storeu_ps(rows, _mm256_shuffle_ps(low01, low23, 0x44));
        _mm256_storeu_ps(rows + to_row, _mm256_shuffle_ps(low01, low23, 0xEE));
        _mm256_storeu_ps(rows + 2 * to_row, _mm256_shuffle_ps(high01, high23, 0x44));
        _mm256_storeu_ps(rows + 3 * to_row, _mm256_shuffle_ps(high01, high23, 0xEE));
    }
}
#else
enum { GM_SQUARE = 4 };

GM_INLINE void gm_transpose_square(float *restrict to, int64_t to_row, const float *restrict from, int64_t from_row) {
    for (int i = 0; i < GM_SQUARE; i++)
        for (int j = 0; j < GM_SQUARE; j++) to[j * to_row + i] = from[i * from_row + j];
}
#endif

/* to[j, i] = from[i, j], where `from` has so many rows and columns. */
GM_INLINE void gm_transpose_floats(float *to, int64_t to_row, const float *from, int64_t from_row, int64_t rows,
                                   int64_t columns) {
    if (rows < GM_SQUARE || columns < GM_SQUARE) {
        for (int64_t i = 0; i < rows; i++)
            for (int64_t j = 0; j < columns; j++) to[j * to_row + i] = from[i * from_row + j];
        return;
    }
    for (int64_t down = 0; down < rows; down += GM_SQUARE) {
        for (int64_t across = 0; across < columns; across += GM_SQUARE) {
            /* The last squares overlap those before them. */
            int64_t i = GM_MIN(down, rows - GM_SQUARE), j = GM_MIN(across, columns - GM_SQUARE);
            gm_transpose_square(to + j * to_row + i, to_row, from + i * from_row + j, from_row);
        }
    }
}

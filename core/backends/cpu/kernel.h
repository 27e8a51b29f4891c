/* For the cpu.c of an op, which is compiled once for each instruction set with GM_ISA and GM_LANES set. */
#pragma once

#include "core/backends/cpu/parallel.h"

#define GM_PASTE_(name, isa) gm_##name##_##isa
#define GM_PASTE(name, isa) GM_PASTE_(name, isa)
/* The name of this compilation's copy of a function. */
#define GM_CPU(name) GM_PASTE(name, GM_ISA)

/* The loop's turns are independent, though an output may be the same array as an input. */
#define GM_PRAGMA(text) _Pragma(#text)
#define GM_SIMD GM_PRAGMA(omp simd)
#define GM_SIMD_REDUCE(...) GM_PRAGMA(omp simd reduction(__VA_ARGS__))

/* GM_SIMD's loop over a row, for rows that may be short: `i` runs up to `count`. GCC would do the turns after the last
 * whole vector one by one, which for 60 floats takes longer than all the others. With AVX-512 they make one masked
 * turn; elsewhere masks are too slow. The table keeps GCC from seeing that the mask is a bound. */
#define GM_ALONG_ROW(i, count, ...) GM_ALONG_ROW_WITH(, i, count, __VA_ARGS__)
#define GM_ALONG_ROW_WITH(clause, i, count, ...)                                                                       \
    do {                                                                                                               \
        static const int32_t lanes[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};                         \
        const int32_t masked = GM_LANES == 16 ? (int32_t)((count)&15) : 0;                                             \
        const int64_t unmasked = (count)-masked;                                                                       \
        GM_PRAGMA(omp simd clause) for (int64_t i = 0; (i) < unmasked; (i)++) { __VA_ARGS__; }                         \
        if (!masked) break;                                                                                            \
        GM_PRAGMA(omp simd clause) for (int64_t lane = 0; lane < 16; lane++) {                                         \
            const int64_t i = unmasked + lane;                                                                         \
            if (lanes[lane] < masked) {                                                                                \
                __VA_ARGS__;                                                                                           \
            }                                                                                                          \
        }                                                                                                              \
    } while (0)

#define GM_INLINE static inline __attribute__((always_inline))

/* One register of floats, at any address. */
typedef float gm_vector __attribute__((vector_size(GM_LANES * sizeof(float)), aligned(sizeof(float)), may_alias));

GM_INLINE void gm_fill_floats(float *to, float value, int64_t count) {
    GM_SIMD for (int64_t i = 0; i < count; i++) to[i] = value;
}

GM_INLINE void gm_add_floats(float *to, const float *from, int64_t count) { GM_ALONG_ROW(i, count, to[i] += from[i]); }

/* Starts to load floats that will soon be needed. */
GM_INLINE void gm_prefetch_floats(const float *floats, int64_t count) {
    for (int64_t i = 0; i < count; i += GM_CACHE_LINE / (int64_t)sizeof *floats) __builtin_prefetch(floats + i);
}

/* The floats of an operand from `offset` on. */
GM_INLINE float *gm_floats_at(gm_operand operand, int64_t offset) { return (float *)operand.data + offset; }

GM_INLINE float *gm_optional_floats_at(gm_operand operand, int64_t offset) {
    return operand.data ? gm_floats_at(operand, offset) : NULL;
}

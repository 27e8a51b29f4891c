/* A warp's product of a 16 x 8 tile A and an 8 x 8 tile B, added to a 16 x 8 tile C. Tensor cores read a float's first
 * 11 significant bits, and sum in float32. With g = lane / 4 and t = lane % 4, a lane has the elements named below. */
#pragma once

#include <string.h>

#include "core/backends/cuda/kernel.cuh"

/* A[g][t], A[g + 8][t], A[g][t + 4], A[g + 8][t + 4], then B[t][g] and B[t + 4][g]. */
typedef struct {
    float a0, a1, a2, a3, b0, b1;
} gm_tile_factors;

/* C[g][2t], C[g][2t + 1], C[g + 8][2t] and C[g + 8][2t + 1]. */
typedef struct {
    float *c0, *c1, *c2, *c3;
} gm_tile_sums;

GM_DEVICE uint32_t gm_bits_of(float x) {
    uint32_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

GM_DEVICE float gm_float_of(uint32_t bits) {
    float x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

GM_DEVICE void gm_multiply_leading_bits(gm_tile_sums c, gm_tile_factors f) {
#ifdef __CUDACC__
    asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
        : "+f"(*c.c0), "+f"(*c.c1), "+f"(*c.c2), "+f"(*c.c3)
        : "r"(gm_bits_of(f.a0)), "r"(gm_bits_of(f.a1)), "r"(gm_bits_of(f.a2)), "r"(gm_bits_of(f.a3)),
          "r"(gm_bits_of(f.b0)), "r"(gm_bits_of(f.b1)));
#else
    emulator::multiply_tiles({c.c0, c.c1, c.c2, c.c3}, {f.a0, f.a1, f.a2, f.a3, f.b0, f.b1});
#endif
}

enum { GM_UNREAD_BITS = 0x1FFF };

/* For a product that is not exact: makes the leading bits the nearest, where the core would cut the others off. */
template <bool exact> GM_DEVICE float gm_as_factor(float x) {
    return exact || !(fabsf(x) < INFINITY) ? x : gm_float_of(gm_bits_of(x) + GM_UNREAD_BITS / 2 + 1);
}

GM_DEVICE float gm_unread_part(float x) { return x - gm_float_of(gm_bits_of(x) & ~(uint32_t)GM_UNREAD_BITS); }

/* An exact one takes two more products, with what the first leaves unread, and is good to about one part in 10^6. */
template <bool exact> GM_DEVICE void gm_multiply_tiles(gm_tile_sums c, gm_tile_factors f) {
    if (exact) {
        gm_multiply_leading_bits(
            c, {gm_unread_part(f.a0), gm_unread_part(f.a1), gm_unread_part(f.a2), gm_unread_part(f.a3), f.b0, f.b1});
        gm_multiply_leading_bits(c, {f.a0, f.a1, f.a2, f.a3, gm_unread_part(f.b0), gm_unread_part(f.b1)});
    }
    gm_multiply_leading_bits(c, f);
}

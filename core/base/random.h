/* Random numbers are a pure function of a key and an index, so they have no state to save and are the same on any
 * thread, rank or device. Keys derive from the seed: gm_key_with(gm_key_named(seed, "shuffle"), epoch).
 * Stored runs resume through these functions: their results must never change. */
#pragma once

#include <math.h>
#include <stdint.h>

#include "core/base/macros.h"

typedef uint64_t gm_key;

/* SplitMix64's finaliser. */
GM_HD uint64_t gm_mix64(uint64_t x) {
    x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9U;
    x = (x ^ (x >> 27)) * 0x94D049BB133111EBU;
    return x ^ (x >> 31);
}

GM_HD gm_key gm_key_with(gm_key key, uint64_t number) {
    return gm_mix64(gm_mix64(key + 0x9E3779B97F4A7C15U) + number * 0x9E3779B97F4A7C15U);
}

GM_HD gm_key gm_key_named(gm_key key, const char *name) {
    for (; *name; name++) key = gm_key_with(key, (unsigned char)*name);
    return key;
}

/* 32 bits for each of 2^32 indices, in 32-bit arithmetic, which vectorises on every processor.
 * For a longer run, derive a key for each row or block. */
GM_HD uint32_t gm_random_bits(gm_key key, uint32_t index) {
    uint32_t x = (index + (uint32_t)key) * 0x9E3779B1U;
    x = ((x ^ (x >> 16)) + (uint32_t)(key >> 32)) * 0x21F0AAADU;
    x = (x ^ (x >> 15)) * 0x735A2D97U;
    return x ^ (x >> 15);
}

/* In [0, 1). */
GM_HD float gm_random_uniform(gm_key key, uint32_t index) {
    return (float)(int32_t)(gm_random_bits(key, index) >> 8) * 0x1p-24F;
}

/* In [0, 1), with 53 bits and a 64-bit index. */
GM_HD double gm_random_real(gm_key key, uint64_t index) { return (double)(gm_key_with(key, index) >> 11) * 0x1p-53; }

/* Mean 0 and deviation 1, by Box and Muller's method. */
GM_HD float gm_random_normal(gm_key key, uint32_t index) {
    float radius = sqrtf(-2.0F * logf(1.0F - gm_random_uniform(key, index)));
    float turns = gm_random_uniform(gm_mix64(~key), index);
#ifdef __CUDA_ARCH__
    return radius * cospif(2 * turns); /* cosf would take local memory, for huge angles. */
#else
    return radius * cosf(6.28318531F * turns);
#endif
}

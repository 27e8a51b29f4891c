/* Stored runs resume through this permutation: it must never change. */
#include "data/stages/permutation.h"

/* A network over very few bits reaches some orders far more often than others, so small sets walk in a larger one. */
enum { ROUNDS = 8, LEAST_HALF_BITS = 3 };

/* A Feistel network permutes the numbers of 2 * half_bits bits. Applying it again until the result is below `count`
 * leaves a permutation of those. */
uint64_t gm_permute(gm_key key, uint64_t index, uint64_t count) {
    int half_bits = LEAST_HALF_BITS;
    while (half_bits < 32 && (count - 1) >> (2 * half_bits)) half_bits++;
    uint64_t mask = ((uint64_t)1 << half_bits) - 1;
    do {
        uint64_t left = index >> half_bits, right = index & mask;
        for (uint64_t round = 0; round < ROUNDS; round++) {
            uint64_t mixed = (left + gm_key_with(key, round << 32 | right)) & mask;
            left = right;
            right = mixed;
        }
        index = left << half_bits | right;
    } while (index >= count);
    return index;
}

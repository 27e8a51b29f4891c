/* Stored runs resume through this permutation: it must never change. */
#include "data/stages/permutation.h"

/* A network over very few bits reaches some orders far more often than others, so small sets walk in a larger one. */
enum { ROUNDS = 8, LEAST_HALF_BITS = 3 };

/* A Feistel network permutes the numbers of 2 * half_bits bits. Applying it again until the result is below `count`
 * leaves a permutation of those. */
void gm_permute_each(gm_key key, uint64_t *indices, int size, uint64_t count) {
    int half_bits = LEAST_HALF_BITS, walking[GM_MOST_PERMUTED];
    while (half_bits < 32 && (count - 1) >> (2 * half_bits)) half_bits++;
    uint64_t mask = ((uint64_t)1 << half_bits) - 1, left[GM_MOST_PERMUTED], right[GM_MOST_PERMUTED];
    for (int i = 0; i < size; i++) walking[i] = i;
    for (int outside; size; size = outside) {
        for (int i = 0; i < size; i++)
            left[i] = indices[walking[i]] >> half_bits, right[i] = indices[walking[i]] & mask;
        for (uint64_t round = 0; round < ROUNDS; round++) {
            for (int i = 0; i < size; i++) {
                uint64_t mixed = (left[i] + gm_key_with(key, round << 32 | right[i])) & mask;
                left[i] = right[i];
                right[i] = mixed;
            }
        }
        outside = 0;
        for (int i = 0; i < size; i++) {
            int which = walking[outside] = walking[i];
            indices[which] = left[i] << half_bits | right[i];
            outside += indices[which] >= count;
        }
    }
}

uint64_t gm_permute(gm_key key, uint64_t index, uint64_t count) {
    gm_permute_each(key, &index, 1, count);
    return index;
}

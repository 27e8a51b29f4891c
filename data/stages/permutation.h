#pragma once

#include "core/base/random.h"

/* Where `index` goes in the permutation of 0 to `count` - 1 that the key decides. It needs no table. */
uint64_t gm_permute(gm_key key, uint64_t index, uint64_t count);
/* The same for up to GM_MOST_PERMUTED indices, in place. It is several times quicker, as their rounds overlap. */
enum { GM_MOST_PERMUTED = 64 };
void gm_permute_each(gm_key key, uint64_t *indices, int size, uint64_t count);

#pragma once

#include "core/base/random.h"

/* Where `index` goes in the permutation of 0 to `count` - 1 that the key decides. It needs no table. */
uint64_t gm_permute(gm_key key, uint64_t index, uint64_t count);

/* GPT-2's first cut, into the words that merges never cross. It is the pattern
 *     's|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+ */
#pragma once

#include "data/files/span.h"

/* Takes the first word off a text that is not empty. */
gm_span gm_take_gpt2_word(gm_span *text);

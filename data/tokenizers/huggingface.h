/* The tokenizer in a Hugging Face model folder. */
#pragma once

#include "data/tokenizers/tokenizer.h"

/* Makes the vocabulary in the pool, as the component huggingface_tokenizer does. It has config.json's first and last
 * token of a sequence, and is padded to its vocab_size. */
gm_status gm_read_huggingface_vocabulary(gm_pool *pool, const char *folder, const gm_vocabulary **vocabulary,
                                         gm_error *err);

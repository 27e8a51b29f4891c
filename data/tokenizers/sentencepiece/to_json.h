/* A SentencePiece model as the parts of a tokenizer.json. */
#pragma once

#include <jansson.h>

#include "core/train/data.h"

/* Whether that format can cut text as the vocabulary's model does: a unigram model that treats spaces as T5's. */
bool gm_is_plain_unigram(const gm_vocabulary *vocabulary);
/* A new object with the normalizer, pre_tokenizer, decoder and model of such a one. NULL when memory runs out. */
json_t *gm_unigram_json(const gm_vocabulary *vocabulary);

/* Newer folders hold their SentencePiece model only as a tokenizer.json. */
#pragma once

#include <jansson.h>

#include "data/tokenizers/sentencepiece/pieces.h"

/* Fills an empty set from the content of one whose model is a Unigram, without its added tokens. */
gm_status gm_read_unigram_json(gm_pool *pool, const json_t *tokenizer, gm_token_set *set, gm_vocabulary *vocabulary,
                               gm_error *err);

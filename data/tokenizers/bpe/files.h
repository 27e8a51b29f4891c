/* The files of a byte-level BPE model. These fill an empty set, and give the vocabulary its `rules`. */
#pragma once

#include <jansson.h>

#include "data/tokenizers/bpe/merges.h"

#define GM_END_OF_TEXT "<|endoftext|>"

/* From vocab.json and merges.txt. */
gm_status gm_read_bpe_files(gm_pool *pool, const char *vocab, const char *merges, gm_token_set *set,
                            gm_vocabulary *vocabulary, gm_error *err);
/* From the content of a tokenizer.json, with its added tokens. Refuses one that cuts text otherwise than GPT-2. */
gm_status gm_read_bpe_json(gm_pool *pool, const json_t *tokenizer, gm_token_set *set, gm_vocabulary *vocabulary,
                           gm_error *err);

/* Appends a token as those files spell it. */
void gm_spell_bytes(gm_span bytes, gm_text *text);

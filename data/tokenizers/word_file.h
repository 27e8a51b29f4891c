/* Vocabularies of words in OpenNMT's format: one token on each line, starting with <blank>, <s> and </s>. Unknown words
 * get the id after the last line's. */
#pragma once

#include "data/tokenizers/tokenizer.h"

/* Starts an empty set with the format's first three tokens. False when memory runs out. */
bool gm_start_word_list(gm_token_set *set, gm_vocabulary *vocabulary);

/* Fills an empty set with the file's tokens, but not the one for unknown words. A file with a tab in its first line is
 * SentencePiece's list of pieces and scores, and is converted. */
gm_status gm_read_word_file(const char *path, const gm_listener *listener, gm_token_set *set, gm_vocabulary *vocabulary,
                            gm_error *err);

/* Appends the file that would give this vocabulary. Fails for one of another layout. */
gm_status gm_format_word_file(const gm_vocabulary *vocabulary, gm_text *text, gm_error *err);

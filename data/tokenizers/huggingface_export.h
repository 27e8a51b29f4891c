/* Writing a vocabulary as the tokenizer of a Hugging Face model folder. */
#pragma once

#include "core/train/data.h"

/* Writes tokenizer.json and tokenizer_config.json, which put the column's markers around a text, and for SentencePiece
 * spiece.model. Warns of a tokenizer that transformers would not get from those. */
gm_status gm_write_huggingface_tokenizer(const gm_column *column, const char *folder, const gm_listener *listener,
                                         gm_error *err);

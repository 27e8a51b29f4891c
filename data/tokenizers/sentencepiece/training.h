/* Training a SentencePiece model. It takes seconds or minutes, so each is kept in the user's cache. */
#pragma once

#include "data/tokenizers/sentencepiece/pieces.h"

/* Trains on at most `max_lines` of the request's files, and fills an empty set as gm_read_piece_model does. */
gm_status gm_train_piece_model(gm_pool *pool, const gm_piece_training *training, int64_t max_lines,
                               const gm_vocabulary_request *request, gm_token_set *set, gm_vocabulary *vocabulary,
                               gm_error *err);

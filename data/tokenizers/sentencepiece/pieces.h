/* Vocabularies whose `rules` are a SentencePiece model. */
#pragma once

#include "data/tokenizers/sentencepiece/module.h"
#include "data/tokenizers/tokenizer.h"

extern const gm_component gm_sentencepiece;

gm_status gm_load_piece_library(const gm_piece_library **library, gm_error *err);

/* Fills an empty set with the pieces of the vocabulary's `rules`, and sets its ids. */
gm_status gm_list_pieces(gm_token_set *set, gm_vocabulary *vocabulary, gm_error *err);
/* Reads the `rules` from a .model file first. */
gm_status gm_read_piece_model(gm_pool *pool, const char *path, gm_token_set *set, gm_vocabulary *vocabulary,
                              gm_error *err);

/* The tokenizer's methods. */
gm_status gm_open_pieces(gm_codec *codec, gm_error *err);
void gm_close_pieces(gm_codec *codec);
gm_status gm_encode_pieces(const gm_codec *codec, gm_span text, gm_encoded *encoded, gm_error *err);
void gm_spell_piece(gm_span token, gm_text *text);

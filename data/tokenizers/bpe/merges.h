/* Byte-level BPE. Tokens are the bytes that they stand for. The vocabulary's `rules` list the merges from first to
 * last, each as three little-endian 32-bit ids: left, right, and the two joined. */
#pragma once

#include "data/tokenizers/tokenizer.h"

extern const gm_component gm_byte_bpe;

typedef struct {
    int32_t left, right, joined;
} gm_merge;

/* The tokenizer's methods. */
gm_status gm_open_merges(gm_codec *codec, gm_error *err);
void gm_close_merges(gm_codec *codec);
gm_status gm_encode_merging(const gm_codec *codec, gm_span text, gm_encoded *encoded, gm_error *err);

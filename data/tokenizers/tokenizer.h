/* The tokenizer kind, and turning text into ids and back by a vocabulary. */
#pragma once

#include "core/train/data.h"
#include "data/tokenizers/token_set.h"

extern const gm_kind gm_kind_tokenizer;

/* In every vocabulary, the end of a line is the token "\n". */
typedef struct {
    bool any_bytes;        /* The text need not be UTF-8. */
    const char *unknown;   /* The token for text outside the vocabulary; NULL if there is no such text. */
    const char *separator; /* What stands between two tokens of one line. */
    /* Takes the first token off `text`, or gives nothing if none is left. It has no `self`: a checkpoint's
     * vocabulary and the tokenizer's name are all that encoding has. */
    gm_span (*split)(gm_span *text);
    /* Adds the vocabulary's tokens to `chosen`, in order. May reorder `seen`. False when memory runs out. */
    bool (*choose)(const void *self, gm_token *seen, size_t count, gm_token_set *chosen);
} gm_tokenizer_methods;

/* Corpora such as WikiText spell their rare words this way already, and so share the token. */
#define GM_UNKNOWN_WORD "<unk>"

static inline gm_span gm_token_of(const gm_vocabulary *vocabulary, int64_t id) {
    const int64_t *offsets = vocabulary->offsets;
    return (gm_span){vocabulary->bytes + offsets[id], (size_t)(offsets[id + 1] - offsets[id])};
}

/* Gives the vocabulary the tokens of the set, in its order. */
gm_status gm_pack_tokens(gm_pool *pool, const gm_token_set *set, gm_vocabulary *vocabulary, gm_error *err);

/* Makes the vocabulary of a text from the tokens in it. Afterwards `seen` is good only for freeing. */
gm_status gm_make_vocabulary(gm_pool *pool, const gm_object *tokenizer, gm_token_set *seen, gm_vocabulary *vocabulary,
                             gm_error *err);

/* A vocabulary, ready for use. */
typedef struct {
    const gm_vocabulary *vocabulary;
    const gm_tokenizer_methods *methods;
    gm_token_set tokens;
} gm_codec;

/* The caller closes it, on failure too. A zeroed one may be closed. */
gm_status gm_codec_open(gm_codec *codec, const gm_vocabulary *vocabulary, gm_error *err);
void gm_codec_close(gm_codec *codec);

/* The text that fell outside a vocabulary. */
typedef struct {
    int64_t count;
    gm_label first;
} gm_unknowns;

/* The id of one token from `split`. One outside the vocabulary is counted, and gets the unknown id. */
int32_t gm_encode(const gm_codec *codec, gm_span token, gm_unknowns *unknowns);
/* Appends the tokens to `text`, which they continue. */
void gm_decode(const gm_codec *codec, const int32_t *ids, int64_t count, gm_text *text);

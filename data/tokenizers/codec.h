/* Turning text into ids and back, by any vocabulary. */
#pragma once

#include "core/train/data.h"
#include "data/tokenizers/token_set.h"

static inline gm_span gm_token_of(const gm_vocabulary *vocabulary, int64_t id) {
    const int64_t *offsets = vocabulary->offsets;
    return (gm_span){vocabulary->bytes + offsets[id], (size_t)(offsets[id + 1] - offsets[id])};
}

/* A vocabulary, ready for use by one thread at a time. */
typedef struct {
    const gm_vocabulary *vocabulary;
    const struct gm_tokenizer_methods *methods;
    gm_token_set tokens;
    int64_t line_end;          /* What ends a line of running text: the token "\n", or else `end`, or -1. */
    const char *line_end_word; /* May be set after opening: a word that is read as `line_end`. */
    bool starts_special[256];
    void *state; /* The tokenizer's. */
} gm_codec;

/* The caller closes it, on failure too. A zeroed one may be closed. */
gm_status gm_codec_open(gm_codec *codec, const gm_vocabulary *vocabulary, gm_error *err);
void gm_codec_close(gm_codec *codec);

enum { GM_MOST_TALLIED = 1 << 15 };

/* The text that fell outside a vocabulary. */
typedef struct {
    int64_t count;
    gm_label first;
    gm_token_set *tally; /* May be set: counts the uses of each, as far as GM_MOST_TALLIED different ones. */
} gm_unknowns;

/* Empty when zeroed. To use it again, set ids.count to 0. Its owner frees the pool. */
typedef struct {
    gm_pool pool;
    GM_ARRAY(int32_t) ids;
    gm_unknowns unknowns;
} gm_encoded;

/* Appends the ids of the text, with no `start` or `end`. Give a sentence without its "\n". The text must be UTF-8,
 * unless the tokenizer takes any bytes. What the vocabulary lacks is counted, and gets the unknown id. */
gm_status gm_encode(const gm_codec *codec, gm_span text, gm_encoded *encoded, gm_error *err);
/* Appends the tokens to `text`, which they continue. `line_end` becomes "\n", so give a sentence without its `end`.
 * Tokens may hold parts of a character. Those that stay parts become U+FFFD, so decode all the ids at once. */
void gm_decode(const gm_codec *codec, const int32_t *ids, int64_t count, gm_text *text);

/* For tokenizers: appends the id of `text`, or the unknown id in place of -1. False when memory runs out. */
bool gm_add_id(const gm_codec *codec, int32_t id, gm_span text, gm_encoded *encoded);
